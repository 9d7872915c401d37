"""Options that several commands take. None means "not given"."""

from typing import Annotated, Any

import typer

DEFAULT_TASKS = 20


def _option(help: str, metavar: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False, **limits)


Tasks = Annotated[int | None, _option(f"How many tasks to draw (default {DEFAULT_TASKS}).", "N", min=1)]
Seed = Annotated[str | None, _option("A number or any text (default: a fresh one, printed).", "S")]
Suite = Annotated[str | None, _option("static (the default) or netarena.", "NAME")]
Topology = Annotated[str | None, _option("One of `arena list topologies` (default: any).", "FAMILY")]
Size = Annotated[str | None, _option("About 10 (the default), 30 or 100 nodes.", "small|medium|large")]
Faults = Annotated[int | None, _option("Faults in each task (default: from 1 to 5, by the seed).", "N")]
Kinds = Annotated[
    list[str] | None, _option("Draw only this one of `arena list faults`. Repeatable.", "FAULT", "--kind")
]
Workers = Annotated[
    int | None, _option("Networks at once (default: two a core, up to 16).", "N", min=1, max=256)
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]


def given(**options: object) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
