"""Options that several commands take. None means "not given"."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from arena.settings import Settings

DEFAULT_TASKS = 20


def option(help: str, metavar: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False, **limits)


Tasks = Annotated[int | None, option(f"How many tasks to draw (default {DEFAULT_TASKS}).", "N", min=1)]
Seed = Annotated[str | None, option("A number or any text (default: a fresh one, printed).", "S")]
Suite = Annotated[
    list[str] | None, option("One of `arena list suites` (default: static). Repeat it for a mix.", "NAME")
]
Network = Annotated[
    list[str] | None,
    option("One of `arena list networks` (default: the suite's). Repeat it for a mix.", "NAME"),
]
Topology = Annotated[
    str | None,
    option(
        "One of `arena list topologies` (default: any), a topology file, or a Kathará or containerlab lab.",
        "FAMILY|FILE",
    ),
]
Size = Annotated[
    str | None,
    option(
        "About 10 (the default), 30 or 100 (the default in `hard`) nodes, or any number up to 500.",
        "small|medium|large|N",
    ),
]
Faults = Annotated[
    str | None,
    option("Faults in each task, or a range such as 1-3 (default: from 1 to 5, by the seed).", "N|N-M"),
]
Kinds = Annotated[
    list[str] | None,
    option(
        "Draw only this one of `arena list faults`, this request, or FILE.py:function. Repeatable.",
        "FAULT",
        "--kind",
    ),
]
Without = Annotated[
    list[str] | None,
    option("Never draw this one of `arena list faults`, or this request. Repeatable.", "FAULT"),
]
Weights = Annotated[
    str | None,
    option("The share of each --suite in a mix, such as 3,1 (default: they take turns).", "W,W..."),
]
Workers = Annotated[
    int | None,
    option(
        "Networks at once (default: two a core, and 32 for agents that wait on a service).",
        "N",
        min=1,
        max=256,
    ),
]
TaskFile = Annotated[
    Path | None,
    option("Use stored tasks, ours or NetArena's, or an incident; with --tasks, the first N.", "FILE"),
]
MaxSteps = Annotated[
    int | None, option("Steps in each stage (default: the tasks' own, or 30); 0 for no limit.", "N", min=0)
]
Observe = Annotated[
    str | None,
    option("Show every failing flow, or only a complaint (default: by the suite).", "matrix|complaint"),
]
StopOnFix = Annotated[bool, typer.Option("--stop-on-fix", help="End a stage once its job is done.")]
Isolated = Annotated[
    bool, typer.Option("--isolated", help="Start each stage of a chain from the reference's state.")
]
Out = Annotated[Path | None, option("The run folder (default: a new one in runs/).", "DIR")]
Run = Annotated[Path, typer.Argument(help="A run folder.", metavar="DIR")]
Runs = Annotated[list[Path], typer.Argument(help="Run folders.", metavar="DIR...")]
Labels = Annotated[
    list[str] | None,
    option(
        "Rename an agent, in every run or in one. Agents that are given one name count as one. Repeatable.",
        "[DIR:]OLD=NEW",
        "--label",
    ),
]
OneSet = Annotated[
    bool, typer.Option("--one-set", help="Add up runs on different tasks, such as the parts of a task file.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]


def given(settings: "type[Settings]", parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a command's `parameters`, its `locals()`, that the user gave and that `settings` takes."""
    named = {name: parameters.get(name) for name in settings.model_fields}
    return {name: value for name, value in named.items() if value is not None and value is not False}
