"""What other distributions register. Only the entry that is asked for is imported."""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.metadata import EntryPoint, entry_points
from typing import Any, NamedTuple

from arena.errors import InputError

FAULTS, FAMILIES = "netfault_arena.faults", "netfault_arena.families"


class Plugin(NamedTuple):
    entry: EntryPoint

    @property
    def origin(self) -> str:
        return f"{self.entry.dist.name} {self.entry.dist.version}" if self.entry.dist else self.entry.module

    def broken(self, why: str) -> InputError:
        return InputError(f"the plug-in {self.entry.name} of {self.origin} {why}")

    @contextmanager
    def blamed(self, doing: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            raise self.broken(f"{doing}: {type(error).__name__}: {error!s:.200}") from None

    def load(self) -> Callable[..., Any]:
        with self.blamed("cannot be loaded"), redirect_stdout(sys.stderr):
            function: Callable[..., Any] = self.entry.load()
        if not callable(function):
            raise self.broken("must name a function, as MODULE:FUNCTION")
        return function


def installed(group: str) -> dict[str, list[Plugin]]:
    found = defaultdict(list)
    try:
        for entry in entry_points(group=group):
            found[entry.name].append(Plugin(entry))
    except (TypeError, ValueError) as error:
        raise InputError(f"an installed package has a damaged entry_points.txt ({error!s:.100})") from None
    return dict(sorted(found.items()))


def find(group: str, name: str, built_in: Container[str]) -> Plugin | None:
    if not (claims := installed(group).get(name)):
        return None
    first, *others = sorted(claims, key=lambda plugin: plugin.origin)
    if name in built_in or others:
        rival = "a built-in one" if name in built_in else f"one of {others[0].origin}"
        raise first.broken(f"has the same name as {rival}; rename or uninstall it")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,59}", name):
        raise first.broken("needs a name of letters, digits, - and _")
    return first


def summary_of(function: object) -> str:
    return " ".join((function.__doc__ or "").split())
