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
Seed = Annotated[
    str | None,
    option("A number or any text. The same seed draws the same tasks (default: a fresh one, printed).", "S"),
]
Suite = Annotated[
    list[str] | None,
    option(
        "The type of task: one of `arena list suites` (default: static). Repeat it for a mix.",
        "NAME",
    ),
]
Network = Annotated[
    list[str] | None,
    option(
        "The type of network: one of `arena list networks` (default: the suite's own). Repeat it for a mix.",
        "NAME",
    ),
]
Topology = Annotated[
    str | None,
    option(
        "The shape of the network: one of `arena list topologies` (default: any), a topology file, "
        "or a Kathará or containerlab lab.",
        "FAMILY|FILE",
    ),
]
Size = Annotated[
    str | None,
    option(
        "The size of the network: about 10, 30 or 100 nodes, or a number from 10 to 500 "
        "(default: the suite's own, which is small for most).",
        "small|medium|large|N",
    ),
]
Faults = Annotated[
    str | None,
    option(
        "How many faults each task has, or a range such as 1-3 (default: from 1 to 5, by the seed).", "N|N-M"
    ),
]
Kinds = Annotated[
    list[str] | None,
    option(
        "Draw only this kind: one of `arena list faults`, a kind of change request, or your own fault as "
        "FILE.py:function. Repeatable.",
        "FAULT",
        "--kind",
    ),
]
Without = Annotated[
    list[str] | None,
    option(
        "Never draw this kind: one of `arena list faults`, or a kind of change request. `optional-features` "
        "stands for every kind that needs a feature which some kernels lack. Repeatable.",
        "FAULT",
    ),
]
Weights = Annotated[
    str | None,
    option("The share of the tasks for each --suite, such as 3,1 (default: they take turns).", "W,W..."),
]
Set = Annotated[
    str | None,
    option("Use the frozen tasks of a public set, and draw none: one of `arena list sets`.", "NAME", "--set"),
]
Twin = Annotated[
    str | None,
    option("Draw fresh tasks with the options that this public set was drawn with.", "SET"),
]
TaskFile = Annotated[
    Path | None,
    option(
        "Use the tasks of a file, and draw none: one from `arena generate`, an incident in YAML, or "
        "NetArena's error_config.json. With --tasks, only its first N.",
        "FILE",
    ),
]
Workers = Annotated[
    int | None,
    option(
        "How many networks run at once (default: two a core, or 32 for agents that wait on a service).",
        "N",
        min=1,
        max=256,
    ),
]
MaxSteps = Annotated[
    int | None,
    option(
        "How many steps an agent may take in a task, or in each stage of a chain; 0 for no limit "
        "(default: the tasks' own limit, or 30).",
        "N",
        min=0,
    ),
]
Observe = Annotated[
    str | None,
    option(
        "What the agent is told: `matrix` lists every failing flow after each step, and `complaint` gives "
        "only a user's complaint (default: the suite's own).",
        "matrix|complaint",
    ),
]
StopOnFix = Annotated[
    bool,
    typer.Option(
        "--stop-on-fix", help="End a task or stage as soon as its job is done, without waiting for a finish."
    ),
]
Isolated = Annotated[
    bool,
    typer.Option(
        "--isolated",
        help="Start each stage of a chain from where the reference solution leaves the network.",
    ),
]
Out = Annotated[Path | None, option("The run folder to write (default: a new one in runs/).", "DIR")]
Run = Annotated[Path, typer.Argument(help="A run folder, as `arena run` writes it.", metavar="DIR")]
Runs = Annotated[
    list[Path], typer.Argument(help="One or more run folders, as `arena run` writes them.", metavar="DIR...")
]
Labels = Annotated[
    list[str] | None,
    option(
        "Rename an agent, in every run or only in DIR. Agents that are given one name count as one. "
        "Repeatable.",
        "[DIR:]OLD=NEW",
        "--label",
    ),
]
OneSet = Annotated[
    bool,
    typer.Option(
        "--one-set", help="Score runs on different tasks as one set, such as the parts of a task file."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]


def given(settings: "type[Settings]", parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a command's `parameters`, its `locals()`, that the user gave and that `settings` takes."""
    named = {name: parameters.get(name) for name in settings.model_fields}
    return {name: value for name, value in named.items() if value is not None and value is not False}
