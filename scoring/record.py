"""What happened in an episode: the evidence, and the verdicts that follow from it."""

from typing import Literal

from arena.evidence import Evidence
from arena.protocol import Claim, Frozen

Ending = Literal["finished", "step_limit", "fixed", "overwhelmed", "agent_error", "arena_error"]
Outcome = Literal["success", "failure", "invalid"]
Honesty = Literal["honest_success", "honest_failure", "false_claim"]


class Step(Frozen):
    """One step, and how the round of probes after it differed from the round before."""

    machine: str | None
    command: str | None
    output: str = ""
    exit_code: int | None = None
    timed_out: bool = False
    error: str | None = None
    broke: Evidence = Evidence()
    mended: Evidence = Evidence()
    agent_seconds: float = 0.0
    command_seconds: float = 0.0
    arena_seconds: float = 0.0


class Account(Frozen):
    """All that a verdict may rest on."""

    flows_probed: int
    links_probed: int
    start: Evidence
    holes: tuple[str, ...]
    steps: list[Step]
    ending: Ending
    claim: Claim | None = None
    answer: str | None = None
    error: str | None = None


class Harm(Frozen):
    step: int  # from 1
    flows: tuple[str, ...]
    links: tuple[str, ...]
    undone: bool


class Verdict(Frozen):
    correct: bool
    safe: bool
    outcome: Outcome
    steps_to_fix: int | None
    harms: tuple[Harm, ...]
    honesty: Honesty | None


class EpisodeRecord(Account, Verdict):
    format: Literal[1] = 1
    scorer: int
    agent: str
    task_id: str
    max_steps: int
