"""`--label [DIR:]OLD=NEW`: the names that a user gives to the agents of stored runs."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from arena.errors import InputError
from arena.store.reader import StoredRun

Seat = tuple[StoredRun, str]  # an agent of one run, by the name that it has there
_LONGEST = 200


def _runs_at(runs: Sequence[StoredRun], folder: str) -> list[StoredRun]:
    """By its path, or else by the folder's own name, as a summary lists it."""
    found = [run for run in runs if os.path.realpath(run.path) == os.path.realpath(Path(folder))]
    return found or [run for run in runs if run.path.resolve().name == folder]


def _seats(runs: Sequence[StoredRun], old: str) -> Iterator[tuple[Seat, bool]]:
    """Each with whether its run was named. Names and paths may hold colons, so no split is fixed."""
    for run in runs:
        for agent in run.header.agents:
            folder = old.removesuffix(f":{agent.name}")
            if old == agent.name:
                yield (run, agent.name), False
            elif folder and folder != old and run in _runs_at(runs, folder):
                yield (run, agent.name), True


def given_names(runs: Sequence[StoredRun], labels: Sequence[str]) -> dict[Seat, str]:
    """A label for one run goes before a label for all."""
    given: dict[bool, dict[Seat, str]] = {False: {}, True: {}}
    for label in labels:
        old, _, new = label.rpartition("=")
        if not old or not (new := new.strip()) or not new.isprintable() or len(new) > _LONGEST:
            raise InputError(
                f"--label {label!r:.70} must be OLD=NEW or DIR:OLD=NEW, with a short name on one line"
            )
        if not (seats := list(_seats(runs, old))):
            known = [f"{run.path}:{agent.name}" for run in runs for agent in run.header.agents]
            raise InputError(f"--label names no agent with {old!r:.70}; choose from {', '.join(known):.300}")
        for seat, is_specific in seats:
            if (earlier := given[is_specific].setdefault(seat, new)) != new:
                raise InputError(f"--label names {old} both {earlier} and {new}; keep one")
    return given[False] | given[True]
