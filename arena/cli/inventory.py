"""`arena list` and `arena doctor`: what the arena has, and what this machine has."""

import json
from typing import Annotated

import typer

from arena.cli import options
from arena.errors import ArenaError, unknown

Rows = list[dict[str, str]]


def _faults() -> Rows:
    from arena.faults.catalogue import kinds

    return [
        {"name": k.name, "suite": k.suite, "theme": k.theme, "summary": k.summary} for k in kinds().values()
    ]


def _topologies() -> Rows:
    from arena.topologies.families import FAMILIES

    return [{"name": name, "summary": str(shape.__doc__)} for name, shape in FAMILIES.items()]


def _suites() -> Rows:
    from arena.suites import SUITES

    return [{"name": name, "summary": suite.summary} for name, suite in SUITES.items()]


def _agents() -> Rows:
    from arena.specs import BUILT_IN, LOADERS

    return [{"name": name, "summary": entry[0]} for name, entry in (*BUILT_IN.items(), *LOADERS.items())]


_LISTS = {"faults": _faults, "topologies": _topologies, "suites": _suites, "agents": _agents}


def list_(
    what: Annotated[str, typer.Argument(metavar="|".join(_LISTS))], as_json: options.Json = False
) -> None:
    """List the faults, topologies, suites or agents."""
    from arena.cli.console import table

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
    for finding in examine():
        print(f"{finding.status:<8} {finding.name}: {finding.detail}")
        if finding.status == "missing":
            missing.append(finding.name)
    if missing:
        raise ArenaError(f"no episode can run until this is mended: {', '.join(missing)}")
