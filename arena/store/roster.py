"""Which agents of several runs count as one, what each is called, and the notes that say so."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path

from arena.scoring.wording import counted, listed
from arena.store.labels import Seat
from arena.store.sameness import Proof


def short_name(own: Path, paths: Iterable[Path]) -> str:
    """An absolute path's name, with as many of its parents as tell it from the other `paths`."""
    others = [path.parts for path in paths if path != own]
    depth = next(n for n in count(1) if all(parts[-n:] != own.parts[-n:] for parts in others))
    return str(Path(*own.parts[-depth:]))


class Roster:
    """Agents are one if they share a name and either their proofs match or the user gave them that name."""

    def __init__(self, proofs: Mapping[Seat, Proof], labels: Mapping[Seat, str]) -> None:
        self._proofs, self._labels = proofs, labels
        paths = {run: run.path.resolve() for run, _ in proofs}
        self._folders = {run: short_name(path, paths.values()) for run, path in paths.items()}
        namesakes = defaultdict(list)
        for seat in sorted(proofs, key=lambda seat: (self._folders[seat[0]], seat[1])):
            namesakes[labels.get(seat, seat[1])].append(seat)
        self._taken = set(namesakes)
        self.names: dict[Seat, str] = {}
        self.notes: list[str] = []
        for name, seats in sorted(namesakes.items()):
            groups = self._groups(seats)
            for group in groups:
                keeps_it = len(groups) == 1 or group[0] in labels
                self.names |= dict.fromkeys(group, name if keeps_it else self._distinct(name, group))
                self.notes += self._pooled(group)
            if len(groups) > 1:
                self.notes.append(self._kept_apart(name, groups))

    def _are_proven(self, seat: Seat, group: Sequence[Seat]) -> bool:
        return all(self._proofs[seat].matches(self._proofs[other]) for other in group)

    def _groups(self, seats: Sequence[Seat]) -> list[list[Seat]]:
        labelled = [seat for seat in seats if seat in self._labels]
        groups = [labelled] if labelled else []
        for seat in (seat for seat in seats if seat not in self._labels):
            if group := next((group for group in groups if self._are_proven(seat, group)), None):
                group.append(seat)
            else:
                groups.append([seat])
        return groups

    def _distinct(self, name: str, group: Sequence[Seat]) -> str:
        where = self._folders[group[0][0]] + f" +{len(group) - 1}" * (len(group) > 1)
        choices = (f"{name} ({where}{f', {n}' * (n > 1)})" for n in count(1))
        self._taken.add(found := next(choice for choice in choices if choice not in self._taken))
        return found

    def _objection(self, seats: Sequence[Seat]) -> str:
        proofs = [self._proofs[seat] for seat in seats]
        differing = [
            fact
            for fact, value in proofs[0].facts.items()
            if any(proof.facts.get(fact, value) != value for proof in proofs)
        ]
        doubt = next((proof.doubt for proof in proofs if proof.doubt), None)
        if doubt and not {"spec", "options"}.intersection(differing):
            return doubt
        return f"they differ in their {listed(differing or ['template'])}"

    def _pooled(self, group: Sequence[Seat]) -> Iterator[str]:
        if len(group) < 2:
            return
        name, folders = self.names[group[0]], list(dict.fromkeys(self._folders[run] for run, _ in group))
        if self._are_proven(group[0], group):
            facts = [fact for fact, value in self._proofs[group[0]].facts.items() if value]
            why = f"it has the same {listed(facts)} in each"
        else:
            why = f"--label says so, though {self._objection(group)}"
        yield f"{name} counts as one agent in {counted(len(folders), 'run')} ({listed(folders)}): {why}."

    def _kept_apart(self, name: str, groups: Sequence[Sequence[Seat]]) -> str:
        firsts = [group[0] for group in groups]
        label = shlex.quote(f"{name}={name}")
        return (
            f"{listed([self.names[seat] for seat in firsts])} are kept apart: "
            f"{self._objection([seat for group in groups for seat in group])}. "
            f"If they are one agent, say so with --label {label}; to name one, use --label DIR:OLD=NEW."
        )
