"""An incident that a user has written down: a lab, what broke it, what mended it, and the complaint."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from arena.errors import InputError, unknown
from arena.faults.model import Fault
from arena.generation.learning.learn import learn
from arena.lab.limits import COMMAND_BYTES
from arena.protocol import Command
from arena.task import RULES, Stage, Task
from arena.topologies.files.document import Part, Text, parsed, place
from arena.topologies.files.yamltree import Steps
from arena.topologies.labs.reading import LabFile, naming

SUITE = "incident"
_MOST_STEPS = 100


def _a_list(steps: object) -> object:
    steps = [{machine: command} for machine, command in steps.items()] if isinstance(steps, dict) else steps
    for step in steps if isinstance(steps, list) else [None]:
        if not (isinstance(step, dict) and len(step) == 1 and all(isinstance(v, str) for v in step.values())):
            raise ValueError("each step is one machine with its command, as in `- r1: ip link set eth0 down`")
    return steps


_Step = dict[Text, Annotated[str, Field(min_length=1, max_length=COMMAND_BYTES // 4, pattern=r"^[^\x00]*$")]]
_Steps = Annotated[
    list[_Step],
    Field(min_length=1, max_length=_MOST_STEPS),
    BeforeValidator(_a_list, json_schema_input_type=list[_Step] | _Step),
]


class Incident(Part):
    """An incident for netfault-arena's `--task-file FILE`."""

    schema_: str | None = Field(None, alias="$schema", description="For editors.")
    format: Literal[1, "1"] = 1
    network: Annotated[str, Field(min_length=1, max_length=2000)] = Field(
        description="The path from this file to a lab, to what `arena learn` wrote, or to a YAML topology."
    )
    complaint: Annotated[str, Field(min_length=1, max_length=5000)] = Field(
        description="All that the agent is told."
    )
    caused_by: _Steps = Field(
        description="Commands, each under its machine's name, run on the healthy network."
    )
    repaired_by: _Steps = Field(description="Those that end the incident, and do no harm.")
    cause: Annotated[str, Field(max_length=1000)] = Field("", description="The root cause, for reports.")
    max_steps: Annotated[int, Field(ge=1, le=10_000)] | None = Field(
        None, description="For the agent; 30 without it."
    )


def task_of(value: object, path: Path, lines: Mapping[Steps, int]) -> tuple[Task, list[str]]:
    """With the remarks on its lab. It boots that, to learn the intent."""
    if isinstance(value, dict) and not value.keys().isdisjoint(("nodes", "topology", "lab")):
        raise InputError(f"{path} holds no tasks; for a topology file, give --topology {path}")
    incident = parsed(Incident, value, str(path), lines)
    with naming(path):
        file = LabFile.require(str(path.parent / incident.network))
    known = file.lab.network.by_name

    def commands(key: str) -> tuple[Command, ...]:
        steps = [each for step in getattr(incident, key) for each in step.items()]
        for at, (machine, _) in enumerate(steps):
            if machine not in known:
                error = unknown("machine", machine, known, listed=True)
                raise InputError(f"{place(str(path), lines, key, at)}: {error!s:.400}")
        return tuple(Command(*step) for step in steps)

    inject, repair = commands("caused_by"), commands("repaired_by")
    cause = incident.cause or "; ".join(f"{each.machine} ran `{each.command:.200}`" for each in inject[:3])
    # Late, since the commands were typed into running machines.
    fault = Fault(
        kind=SUITE,
        place=inject[0].machine,
        cause=" ".join(cause.split()),
        inject=inject,
        repair=repair,
        is_late=True,
    )
    network, intent, _, remarks = learn(file)
    stage = Stage(intent=intent, faults=(fault,), reference=repair, words=incident.complaint)
    about = {"rules": RULES, "observe": "complaint", "max_steps": incident.max_steps}
    return Task.new(0, SUITE, "full", network, stage, **about), [f"{file.name}: {each}" for each in remarks]
