"""Looks for faults on the standby paths, where no traffic goes until a cable is lost."""

from collections.abc import Iterator, Sequence
from random import Random

from arena.evidence import Evidence
from arena.faults.mutation.lines import Line
from arena.faults.mutation.mutation import Mutation
from arena.jobs.search.deck import Where, all_of, bearing_on, is_subtle, leaves_sessions_alone
from arena.jobs.search.faults import WIDEST, Found, Search
from arena.topologies.model.network import End
from arena.topologies.model.trials import Trial
from arena.trials.protection import cuts_worth_trying, is_preferred, without

_MOST_CUTS = 8


def trials_without(search: Search, cut: End) -> list[Trial]:
    """Where each takes many tries, only those of the hosts that hang on its machine, if it has any."""
    trials = without(cut, search.intent)
    near = {far.node for end, far in search.far.items() if end.node == cut.node}
    own = [trial for trial in trials if near.intersection(trial[:2])]
    return own if own and search.survey.network.ports_tried > 1 else trials


class Latent:
    def __init__(self, search: Search, rng: Random) -> None:
        self._search, self._network = search, search.survey.network
        self._failing: dict[End, set[Trial]] = {}  # without each cable, before anything is tried
        cuts = cuts_worth_trying(self._network, search.intent, search.state.busy, rng)
        self._paths = dict(self._idle_paths(cuts))  # the lines that bear on the way round each cable
        if self._network.ports_tried > 1:
            self._paths = dict(self._equal_paths(cuts)) | self._paths
        self._woken = search.unmatched - search.bench.unmatched(search.survey)  # the rules of those ways

    def _without(self, cut: End) -> tuple[set[Trial], frozenset[End]]:
        return self._search.bench.failing(trials_without(self._search, cut))

    def _idle_paths(self, cuts: Sequence[End]) -> Iterator[tuple[End, Where]]:
        """Round the cables of a preferred way. Only the network can show where they lead."""
        search, seen = self._search, set[End]()
        for cut in [cut for cut in cuts if is_preferred(cut, self._network, search.intent)][:_MOST_CUTS]:
            self._failing[cut], busy = self._without(cut)
            if not seen >= (standby := (busy - search.state.busy) & search.far.keys()):
                seen |= standby
                yield cut, search.region(frozenset(standby), search.state.busy)

    def _equal_paths(self, cuts: Sequence[End]) -> Iterator[tuple[End, Where]]:
        """A router with two uplinks depends on one neighbour once it has lost the other."""
        far = self._search.far
        routed = [end for end in far if self._network[far[end].node].kind == "router"]
        for cut in (end for each in cuts for end in (each, far[each])):
            others = [end for end in routed if end.node == cut.node and end != cut]
            if len(others) == 1:
                neighbour = far[others[0]].node
                if (
                    any(line.language.is_ordered for line in self._search.survey.lines[neighbour])
                    and cut in self._search.state.busy
                ):
                    self._failing[cut] = self._without(cut)[0]  # which shows the rules that it then needs
                yield cut, bearing_on(self._search.survey, others, [neighbour])

    def _could_be_latent(self, line: Line) -> bool:
        is_awake = line in self._woken or not line.shape.startswith("rule")
        return is_awake and any(bears(line) for bears in self._paths.values())

    def _cuts_for(self, mutation: Mutation) -> list[End]:
        return [cut for cut, bears in self._paths.items() if any(map(bears, mutation.lines))]

    def _exposed(self, mutation: Mutation) -> list[Trial]:
        for cut in self._cuts_for(mutation)[:1]:
            trials, failing = trials_without(self._search, cut), self._without(cut)[0]
            if failing and cut not in self._failing:
                self._search.bench.undo(mutation)
                self._failing[cut] = self._without(cut)[0]
                self._search.bench.make_again(mutation)
            exposed = [trial for trial in trials if trial in failing and trial not in self._failing[cut]]
            if len(exposed) < len(self._search.flows) * 2 * WIDEST:  # nearly all fail if it never settles
                return exposed
        return []

    def find(self) -> bool:
        search = self._search
        where = all_of(leaves_sessions_alone, self._could_be_latent)
        for mutation in search.made("latent", where, is_subtle):
            seen, effect = search.state, Evidence()
            if exposed := self._exposed(mutation):
                seen, effect = search.look()
                if seen.evidence.same_as(search.state.evidence):
                    for cut in self._cuts_for(mutation):  # or it would pass for the next one's doing
                        del self._paths[cut]
                    self._failing = {}
                    return search.keep(seen, Found(mutation, "latent", effect, exposed))
            search.put_aside(mutation, seen, effect)
        return False
