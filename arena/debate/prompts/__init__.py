"""The text of a drawn case, and of each message to a side."""

from collections.abc import Mapping, Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from arena.debate.case import Case
from arena.debate.record import Role, Speech
from arena.protocol import Command
from arena.task import Task

MOST_CLAIMS = 3  # in one reply
REPLY_CHARACTERS = 50_000


@cache
def _templates() -> Environment:
    loader = PackageLoader("arena.debate", "prompts")
    return Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def _render(name: str, **facts: object) -> str:
    return _templates().get_template(f"{name}.jinja").render(facts).strip()


def case(task: Task, configuration: Mapping[str, str], change: Sequence[Command]) -> Case:
    assert task.stage.proof
    start = task.stage.proof.start
    steps = (f"Step {number}, on {c.machine}: {c.command}" for number, c in enumerate(change, start=1))
    return Case(
        problem_statement=_render("problem", start=start, network=task.network, configuration=configuration),
        buggy_solution="\n".join(steps),
        expected_behavior=_render("expected", promises=task.stage.intent.promises),
    )


def message(role: Role, case: Case, transcript: Sequence[Speech], takes_claims: bool) -> str:
    """Each has all that went before, so a side needs no memory."""
    facts = {"most_claims": MOST_CLAIMS, "characters": REPLY_CHARACTERS, "takes_claims": takes_claims}
    return _render(role, case=case, transcript=transcript, **facts)
