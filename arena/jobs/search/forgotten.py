"""Puts a leftover where traffic is, where it will be once a cable is lost, or where a detour has left."""

from collections.abc import Iterable, Iterator
from random import Random

from arena.faults.mutation.leftovers import Passage, leftovers
from arena.faults.mutation.mutation import Mutation
from arena.jobs.search.bench import Seen
from arena.jobs.search.census import census
from arena.jobs.search.deck import all_of, steers
from arena.jobs.search.faults import Found, Search, is_a_detour
from arena.jobs.search.hazards import could_be_sheltered
from arena.jobs.search.latent import trials_without
from arena.trials.protection import cuts_worth_trying

_TRIES, _MOST_CUTS, _DETOUR_GOES = 3, 4, 3


class Forgotten:
    """Each method says whether it has kept one. All expect the network as it was when this was made."""

    def __init__(self, search: Search, kind: str, rng: Random) -> None:
        self._search, self._kind, self._rng = search, kind, rng
        self._bench, self._network = search.bench, search.survey.network
        self._usual = self._passing()

    def _passing(self) -> set[Passage]:
        with census(self._bench.lab, self._network) as found:
            self._bench.look()
        return found

    def _fitting(self, hit: Iterable[Passage], spared: Iterable[Passage] = ()) -> list[Mutation]:
        cabled = {(end.node, end.interface) for end in self._search.far}
        hit = (e for e in hit if cabled >= {(e.machine, e.arrives), (e.machine, e.leaves)})
        found = leftovers(self._search.survey, self._kind, hit, spared)
        found = [each for each in found if all(map(each.goes_with, self._bench.made))]
        return self._rng.sample(found, min(len(found), _TRIES))

    def _made(self, mutations: Iterable[Mutation]) -> Iterator[Mutation]:
        return filter(self._bench.make, mutations)

    def outage(self) -> bool:
        search = self._search
        for leftover in self._made(self._fitting(self._usual)):
            seen, effect = search.look()
            if search.is_an_outage(effect):
                return search.keep(seen, Found(leftover, "outage", effect))
            search.drop(leftover, seen)
        return False

    def latent(self) -> bool:
        search, bench = self._search, self._bench
        for cut in cuts_worth_trying(self._network, search.intent, search.state.busy, self._rng)[:_MOST_CUTS]:
            trials = trials_without(search, cut)
            with census(bench.lab, self._network) as then:
                before = bench.failing(trials)[0]
            for leftover in self._made(self._fitting(then, self._usual)[:2]):
                seen, failing = search.state, bench.failing(trials)[0] - before
                if exposed := [each for each in trials if each in failing and each.expected == "reachable"]:
                    seen, effect = search.look()
                    if seen.evidence.same_as(search.state.evidence):
                        return search.keep(seen, Found(leftover, "latent", effect, exposed))
                search.drop(leftover, seen)
        return False

    def sheltered(self) -> bool:
        """Together with the detour that shelters it."""
        search = self._search
        for _ in range(_DETOUR_GOES):
            for detour in search.made("detour", all_of(steers, search.in_service())):
                seen, effect = search.look()
                if not is_a_detour(effect):
                    search.put_aside(detour, seen, effect)
                    continue
                idle = self._fitting(self._usual, self._passing())
                if search.drop(detour, seen) and self._beneath(Found(detour, "detour", effect), seen, idle):
                    return True
        return False

    def _beneath(self, detour: Found, sheltering: Seen, idle: Iterable[Mutation]) -> bool:
        search = self._search
        for leftover in self._made(idle):
            broken, effect = search.look()
            if could_be_sheltered(search, leftover, effect) and self._bench.make(detour.mutation):
                both, _ = search.look()
                if both.evidence.same_as(sheltering.evidence):
                    search.at_stake.append(effect.lost)
                    return search.keep(both, detour, Found(leftover, "sheltered", effect))
                search.drop(detour.mutation, both, broken)
            search.drop(leftover, broken)
        return False
