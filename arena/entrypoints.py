"""What other distributions register. Only the entry that is asked for is imported."""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, NamedTuple

from arena.errors import InputError
from arena.usercode.crashes import crash_place, crash_reason, definition_place

FAULTS, FAMILIES = "netfault_arena.faults", "netfault_arena.families"


class Plugin(NamedTuple):
    name: str
    owner: str  # a distribution or a file, as a message calls it
    origin: str  # the same, as run.json keeps it
    module: str
    folder: Path | None = None  # of a file
    entry: EntryPoint | None = None  # of a distribution

    @classmethod
    def of(cls, entry: EntryPoint) -> "Plugin":
        module = entry.value.partition(":")[0].strip()
        owner = f"{entry.dist.name} {entry.dist.version}" if entry.dist else module
        return cls(entry.name, owner, owner, module, entry=entry)

    def broken(self, why: str) -> InputError:
        return InputError(f"the plug-in {self.name} of {self.owner} {why}")

    def check_name(self, built_in: Container[str]) -> None:
        if self.name in built_in:
            raise self.broken(
                f"has the same name as a built-in one; rename {'or uninstall ' * bool(self.entry)}it"
            )
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,59}", self.name):
            raise self.broken("needs a name of letters, digits, - and _ that starts with a letter")

    @contextmanager
    def blamed(self, doing: str, function: object = None) -> Iterator[None]:
        """An error that arose outside its code, as from what it returned, is put where `function` starts."""
        try:
            yield
        except (Exception, SystemExit) as error:
            place = crash_place(error, self.module, self.folder) or definition_place(function)
            raise self.broken(f"{doing}: {crash_reason(error)}" + f" ({place})" * bool(place)) from None

    def load(self) -> Callable[..., Any]:
        assert self.entry
        with self.blamed("cannot be loaded"), redirect_stdout(sys.stderr):
            function: Callable[..., Any] = self.entry.load()
        if not callable(function):
            raise self.broken("must name a function, as MODULE:FUNCTION")
        return function


def installed(group: str) -> dict[str, list[Plugin]]:
    found = defaultdict(list)
    try:
        for entry in entry_points(group=group):
            found[entry.name].append(Plugin.of(entry))
    except (TypeError, ValueError) as error:
        raise InputError(f"an installed package has a damaged entry_points.txt ({error!s:.100})") from None
    return dict(sorted(found.items()))


def find(group: str, name: str, built_in: Container[str]) -> Plugin | None:
    if not (claims := installed(group).get(name)):
        return None
    first, *others = sorted(claims, key=lambda plugin: plugin.origin)
    first.check_name(built_in)
    if others:
        raise first.broken(f"has the same name as one of {others[0].origin}; rename or uninstall it")
    return first


def summary_of(function: object) -> str:
    return " ".join((function.__doc__ or "").split())
