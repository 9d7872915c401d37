"""A live network on which a search tries faults, and takes them back."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from arena.evidence import Evidence
from arena.faults.mutation.frr import Frr
from arena.faults.mutation.lines import Line
from arena.faults.mutation.mutation import Mutation
from arena.faults.mutation.survey import Survey
from arena.jobs.fault_gates import Rejected, rejecting_what_cannot_be_set_up
from arena.lab.client import Lab
from arena.protocol import Command, Flow
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import End, Network
from arena.topologies.model.trials import Trial, as_trial
from arena.trials.outcomes import failures


class Seen(NamedTuple):
    evidence: Evidence
    busy: frozenset[End]  # the interfaces that the flows passed


class Spoiled(Rejected):
    def __init__(self, cause: str) -> None:
        super().__init__("a machine could not be put back after a trial", cause)


class Bench:
    def __init__(self, lab: Lab, network: Network) -> None:
        self.lab, self._network = lab, network
        lab.leave_chatter_out_of_loads()
        self.made: list[Mutation] = []
        self.rounds = 0  # of convergence, which is what a search costs
        self._differences: dict[int, tuple[Counter[str], Counter[str]]] = {}

    def run(self, commands: Iterable[Command]) -> bool:
        return not any(self.lab.run(command).exit_code for command in commands)

    def _reset(self, mutation: Mutation) -> None:
        for command in mutation.resetting:
            self.lab.run(command)
        files = {line[:3] for line in mutation.lines if line.path}
        for other in self.made:
            lost = [edit for edit in other.edits if edit.line[:3] in files]
            if not self.run(other._replace(edits=lost).doing):
                raise Spoiled(mutation.cause)

    def _running(self, mutation: Mutation) -> Counter[str]:
        """The lines of FRR, which ignores some that it is given and overwrites others."""
        routed = {line.machine for line in mutation.lines if line.language.name == Frr.name}
        return Counter(line for name in routed for line in str(self.lab.daemon_settings(name)).split("\\n"))

    def make(self, mutation: Mutation) -> bool:
        """False if a machine refuses it or stays as it was. All is then as before."""
        before = self._running(mutation)
        if not self.run(mutation.doing):
            self._reset(mutation)
            return False
        after = self._running(mutation)
        if before and before == after:
            return False
        self.made.append(mutation)
        self._differences[id(mutation)] = before - after, after - before
        return True

    def make_again(self, mutation: Mutation) -> None:
        if not self.make(mutation):
            raise Spoiled(mutation.cause)

    def undo(self, mutation: Mutation) -> bool:
        """False if its own commands do not take it back. It is then undone by force."""
        self.made = [each for each in self.made if each is not mutation]
        before, is_undone = self._running(mutation), self.run(mutation.undoing)
        after = self._running(mutation)
        if is_undone and (after - before, before - after) == self._differences[id(mutation)]:
            return True
        self._reset(mutation)
        return False

    def revive(self, dead: Collection[str]) -> None:
        """A BGP session that has gone past its prefix limit stays down until it is cleared."""
        ends = (end for each in self._network.adjacencies if str(each) in dead for end in (each.a, each.b))
        for name in dict.fromkeys(end.node for end in ends):
            self.lab.run(Command(name, "vtysh -c 'clear bgp *'"))

    def look(self) -> Seen | None:
        """None if the network does not settle."""
        self.rounds += 1
        evidence, _, is_overwhelmed = self.lab.probe()
        return None if is_overwhelmed else Seen(evidence, self.lab.busy())

    def unmatched(self, survey: Survey) -> set[Line]:
        """The rules that no packet has met since their machine's were last loaded."""
        found: set[Line] = set()
        for machine, lines in survey.lines.items():
            for language in dict.fromkeys(line.language for line in lines):
                own = [line for line in lines if line.language is language]
                found.update(language.unmatched(own, partial(self._output, machine)))
        return found

    def _output(self, machine: str, command: str) -> str:
        return self.lab.run(Command(machine, command)).output

    def path_of(self, flows: Iterable[Flow]) -> Counter[End]:
        """The packets of these flows on each interface, as the network stands."""
        self.lab.audit([as_trial(flow) for flow in flows])
        return self.lab.loads()

    def failing(self, trials: Sequence[Trial]) -> tuple[set[Trial], frozenset[End]]:
        """Of trials that all shut one cable. With the interfaces that they passed."""
        self.rounds += 1
        return {trials[n] for n in failures(self.lab, trials, self._network, slow=True)}, self.lab.busy()


@contextmanager
def healthy(network: Network, intent: Intent) -> Iterator[tuple[Bench, Seen]]:
    with rejecting_what_cannot_be_set_up(), Lab(network, intent) as lab:
        bench = Bench(lab, network)
        if not (seen := bench.look()) or seen.evidence.failing:
            why = seen.evidence.failing[0] if seen else "it never settles"
            raise Rejected("the healthy network does not meet its intent", why)
        yield bench, seen
