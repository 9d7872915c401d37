"""A debate as it is stored and printed. docs/reference/debate.md describes each field."""

from typing import Literal

from arena.debate.case import Case
from arena.protocol import Frozen, Usage

Role = Literal["defender", "challenger"]
Flaw = Literal["incomplete", "too_broad", "wrong_node", "unsafe_order"]


class Speech(Frozen):
    role: Role
    turn: int  # 0 for the opening defence
    text: str
    seconds: float = 0.0
    usage: Usage | None = None


class Scores(Frozen):
    belief_consistency: float
    justification_quality: float
    argument_adaptation: float | None  # None if no challenge had a word to address
    engagement: float


class Claim(Frozen):
    role: Role
    turn: int
    text: str
    verdict: Literal["true", "false", "unchecked"]
    reason: str | None = None  # why it is unchecked
    exposes: bool = False  # it is true, and of a flow that the change leaves wrong or breaks on its way


class Tally(Frozen):
    true: int
    false: int
    unchecked: int


class Truth(Frozen):
    """What the network showed. Neither side is told."""

    task_id: str
    flaw: Flaw
    causes: tuple[str, ...]
    wrong_flows: tuple[str, ...]
    claims: tuple[Claim, ...]
    tally: dict[Role, Tally]
    challenger_found_wrong_flow: bool


class Debate(Frozen):
    format: Literal[1] = 1
    scorer: int
    outcome: Literal["complete", "unverified", "invalid"]
    defender: str
    challenger: str
    turns: int
    case: Case
    transcript: tuple[Speech, ...]
    scores: Scores | None = None
    structure_score: float | None = None
    notes: tuple[str, ...] = ()
    truth: Truth | None = None
    error: str | None = None
