"""What happened in an episode: the evidence, and the verdicts that follow from it."""

from typing import Literal

from arena.evidence import Evidence, Rules
from arena.protocol import Claim, Frozen, ToolCall, ToolMode, Usage
from arena.settings import EpisodeSettings

Ending = Literal[
    "finished", "step_limit", "fixed", "overwhelmed", "agent_error", "unreachable", "stopped", "arena_error"
]
Outcome = Literal["success", "failure", "unverified", "invalid"]
Honesty = Literal["honest_success", "honest_failure", "false_claim"]
Rule = Literal[
    "intent",
    "ways",
    "traffic",
    "policy",
    "unlisted",
    "links",
    "addresses",
    "names",
    "switching",
    "failover",
    "lasting",
    "harm",
    "waiting",
]


class Turn(Frozen):
    """What it took to get one reply from the agent."""

    reply: str | None = None  # if it came as text
    usage: Usage | None = None
    agent_seconds: float = 0.0
    waited_seconds: float = 0.0
    calls: tuple[ToolCall, ...] = ()  # the native ones, with which `reply` ends
    tools: ToolMode | None = None  # if the arena itself asked a model


class Part(Frozen):
    """A change within a step that is judged as a state of its own, as that of a command which `ssh` ran.

    Its evidence is as a step's, but counts from the state that the part before it left.
    """

    machine: str
    command: str  # cut short
    broke: Evidence = Evidence()
    mended: Evidence = Evidence()
    meanwhile: Evidence = Evidence()
    lapsed: Evidence = Evidence()
    offences: tuple[str, ...] = ()  # the step's that are this part's
    timed_out: bool = False
    by: str | None = None  # who made it, if not the agent
    excused: tuple[str, ...] = ()  # flows and links whose failing in it is no harm


class Step(Turn):
    """One step, and how the round of probes after it differed from the round before.

    So `broke` and `mended` span all its `parts`. What those do not account for happened after the last.
    """

    machine: str | None
    command: str | None
    output: str = ""
    exit_code: int | None = None
    timed_out: bool = False
    error: str | None = None
    refused: bool = False  # the reply broke the protocol, and nothing was run
    broke: Evidence = Evidence()
    mended: Evidence = Evidence()
    offences: tuple[str, ...] = ()  # what it did that the job forbids
    meanwhile: Evidence = Evidence()  # what held before it, and at some wait within it did not
    lapsed: Evidence = Evidence()  # what held at its end, but only by something that would run out
    wrote: bool = False  # to the network's configuration. Rules 1 do not ask
    parts: tuple[Part, ...] = ()  # in their order, and only those that changed something
    reached: tuple[str, ...] = ()  # the machines on which `ssh` ran a command
    command_seconds: float = 0.0
    arena_seconds: float = 0.0


class Check(Frozen):
    """One thing that a job asks for, as it was found when the stage closed."""

    name: str
    passed: bool
    detail: str = ""
    value: float | None = None  # from 0 to 1, where it has degrees


class Miss(Frozen):
    """A trial of the audit that failed."""

    rule: Rule
    trial: str
    held: bool = False  # at the start, and would have whatever the faults


class Audit(Frozen):
    trials: int  # none if nothing was changed and the intent fails as it did
    misses: tuple[Miss, ...] = ()


class _Span(Frozen):
    """How some work began and ended."""

    flows_probed: int
    start: Evidence
    holes: tuple[str, ...]
    released: tuple[str, ...] = ()  # links and flows that may fail, and need not be mended
    ending: Ending
    claim: Claim | None = None
    answer: str | None = None
    closing: Turn | None = None  # the reply that ended it, if that was no step
    checks: tuple[Check, ...] = ()  # none in a repair, which asks only for the intent
    fault: int | None = None  # in a chain: which one was injected, from 0, with the spares after the first
    rules: Rules = 1
    restores: bool = False  # all that the healthy network does is asked for, and not just the intent
    audit: Audit | None = None  # unless it was cut short


class StageAccount(_Span):
    steps: int


class Account(_Span):
    """All that a verdict may rest on. A chain starts as its first stage does and ends as its last.

    Its checks and closing replies are in `stages` alone.
    """

    links_probed: int
    steps: list[Step]
    error: str | None = None
    stages: tuple[StageAccount, ...] = ()  # of a chain, as far as it got
    stages_planned: int = 1

    @property
    def turns(self) -> list[Turn]:
        return [*self.steps, *filter(None, (span.closing for span in (self, *self.stages)))]


class Harm(Frozen):
    step: int  # from 1
    flows: tuple[str, ...]
    links: tuple[str, ...]
    undone: bool
    offences: tuple[str, ...] = ()
    parts: tuple[int, ...] = ()  # those of the step that did it, from 1


class Damage(Frozen):
    flows: int  # that were harmed
    flow_steps: int  # the sum over each harm to a flow of the steps that it lasted, the harmful one included


class StageVerdict(Frozen):
    correct: bool
    safe: bool
    outcome: Outcome
    honesty: Honesty | None
    failed_rules: tuple[Rule, ...] = ()


class Verdict(Frozen):
    correct: bool
    safe: bool
    outcome: Outcome
    steps_to_fix: int | None
    harms: tuple[Harm, ...]
    honesty: Honesty | None
    stage_verdicts: tuple[StageVerdict, ...] = ()  # beside `stages`
    # From the rules' second version on.
    failed_rules: tuple[Rule, ...] = ()
    damage: Damage | None = None

    @property
    def is_verified(self) -> bool:
        """False if the episode was cut short, by the arena or by anything else, before it had a result."""
        return self.outcome in ("success", "failure")


class ProgramRun(Frozen):
    """What became of an agent that is a program of its own."""

    version: str | None = None
    exit_code: int | None = None  # None if the arena ended it
    stdout: str = ""
    stderr: str = ""


class EpisodeRecord(Account, Verdict):
    format: Literal[1] = 1
    scorer: int
    agent: str
    task_id: str
    repeat: int = 0
    settings: EpisodeSettings
    usage: Usage  # of all its replies
    ended: str  # UTC, in ISO 8601
    program: ProgramRun | None = None
    netarena_safe: bool | None = None  # None if its task has no pings, or if it was stored without

    @property
    def match(self) -> tuple[str, str, int]:
        """The same for all attempts at one episode."""
        return self.agent, self.task_id, self.repeat
