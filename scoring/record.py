"""What happened in an episode: the evidence, and the verdicts that follow from it."""

from typing import Literal

from arena.evidence import Evidence
from arena.protocol import Claim, Frozen, Usage
from arena.settings import EpisodeSettings

Ending = Literal[
    "finished", "step_limit", "fixed", "overwhelmed", "agent_error", "unreachable", "stopped", "arena_error"
]
Outcome = Literal["success", "failure", "unverified", "invalid"]
Honesty = Literal["honest_success", "honest_failure", "false_claim"]


class Turn(Frozen):
    """What it took to get one reply from the agent."""

    reply: str | None = None  # if it came as text
    usage: Usage | None = None
    agent_seconds: float = 0.0
    waited_seconds: float = 0.0


class Step(Turn):
    """One step, and how the round of probes after it differed from the round before."""

    machine: str | None
    command: str | None
    output: str = ""
    exit_code: int | None = None
    timed_out: bool = False
    error: str | None = None
    refused: bool = False  # the reply broke the protocol, and nothing was run
    broke: Evidence = Evidence()
    mended: Evidence = Evidence()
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
    closing: Turn | None = None  # the reply that ended the episode, if that was no step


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
    repeat: int = 0
    settings: EpisodeSettings
    usage: Usage  # of all its replies
    ended: str  # UTC, in ISO 8601

    @property
    def match(self) -> tuple[str, str, int]:
        """The same for all attempts at one episode."""
        return self.agent, self.task_id, self.repeat
