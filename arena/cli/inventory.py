"""`arena list` and `arena doctor`: what the arena has, and what this machine has."""

import json
from collections.abc import Callable, Container
from typing import Annotated, TypeVar

import typer

from arena.cli import options
from arena.cli.console import remark, table
from arena.errors import ArenaError, InputError, unknown

T = TypeVar("T")
Rows = list[dict[str, str]]


def _plugged(group: str, built_in: Container[str], load: Callable[[str], T]) -> dict[str, T]:
    """One that is broken is named, and hides no other."""
    from arena import entrypoints

    found = {}
    for name in entrypoints.installed(group):
        try:
            entrypoints.find(group, name, built_in)
            found[name] = load(name)
        except InputError as error:
            remark(f"left out: {error}")
    return found


def _faults() -> Rows:
    from arena import entrypoints
    from arena.faults.catalogue import kinds
    from arena.generation.plugin_faults import find_kind

    every = [*kinds().values(), *_plugged(entrypoints.FAULTS, kinds(), find_kind).values()]
    return [{"name": k.name, "suite": k.suite, "theme": k.theme, "summary": k.summary} for k in every if k]


def _topologies() -> Rows:
    from arena import entrypoints
    from arena.topologies.site.families import FAMILIES

    every = FAMILIES | _plugged(entrypoints.FAMILIES, FAMILIES, FAMILIES.__getitem__)
    return [{"name": name, "summary": str(shape.__doc__)} for name, shape in every.items()]


def _suites() -> Rows:
    from arena.suites import SUITES

    return [{"name": name, "summary": suite.summary} for name, suite in SUITES.items()]


def _networks() -> Rows:
    from arena.topologies.designs.base import DESIGNS

    return [{"name": name, "summary": str(each.__doc__)} for name, each in DESIGNS.items() if each.is_offered]


def _agents() -> Rows:
    from arena.runner.agent_specs import BUILT_IN, LOADERS

    return [
        {"name": name, "summary": summary} for name, (summary, _) in (*BUILT_IN.items(), *LOADERS.items())
    ]


def _sets() -> Rows:
    from arena.sets import catalogue

    return [
        {
            "name": each.name,
            "summary": f"{each.size} frozen tasks of {len(each.manifest.recipe.suite)} suites.",
        }
        for each in map(catalogue.public_set, catalogue.names())
    ]


_LISTS = {
    "faults": _faults,
    "topologies": _topologies,
    "suites": _suites,
    "networks": _networks,
    "agents": _agents,
    "sets": _sets,
}


def list_(
    what: Annotated[str, typer.Argument(help="What to list.", metavar="|".join(_LISTS))],
    as_json: options.Json = False,
) -> None:
    """List the faults, topologies, suites, networks, agents or public sets."""
    if what not in _LISTS:
        raise unknown("list", what, _LISTS)
    rows = _LISTS[what]()
    if as_json:
        print(json.dumps(rows, indent=2))
    else:
        table(list(rows[0]), [list(row.values()) for row in rows])


def doctor() -> None:
    """Start a tiny network, and name what this machine lacks."""
    from arena.doctor import examine

    missing = []
    for result in examine():
        print(f"{result.status:<8} {result.name}: {result.detail}")
        if result.status == "missing":
            missing.append(result.name)
    if missing:
        raise ArenaError(f"no episode can run until this is mended: {', '.join(missing)}")
