"""One agent on one fresh copy of one task. Every way of playing goes through this class."""

import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Self

from arena.actions import Refusal, as_text, is_oversized, vet
from arena.errors import InputError, TaskError
from arena.jobs import JOBS
from arena.jobs.repair import Rejected, inject
from arena.lab.client import Lab
from arena.lab.limits import MEMORY_BYTES, OUTPUT_BYTES, PROCESSES
from arena.protocol import REPLY_BYTES, Claim, Command, Finish, Observation, Reply, Usage
from arena.scoring.record import Account, Ending, EpisodeRecord, Step, Turn
from arena.scoring.verdicts import SCORER, judge
from arena.settings import EpisodeSettings
from arena.task import Task

_OVER_CAPS = f"Stopped: the command went past {MEMORY_BYTES // 2**20} MiB of memory or {PROCESSES} processes."
_KEPT_REPLY = 2**17  # characters in the record
_OVERWHELMED = "The network is overwhelmed: it has a packet storm, never settles, or is too slow to measure."


class Episode:
    """Builds the task's network and injects its faults. Use it in a `with` block, which ends the network.

    If the arena itself fails, `ArenaError` is raised; after a step, `record` then holds what was seen.
    """

    def __init__(self, task: Task, *, agent: str = "manual", settings: EpisodeSettings | None = None) -> None:
        if not isinstance(task, Task) or task.stage.proof is None:
            raise InputError(
                "an episode needs one gated task, as in the list from generate() or load_tasks()"
            )
        self._task, self._proof, self._agent = task, task.stage.proof, agent
        self._settings = (settings or EpisodeSettings())._observing(task.observe)
        self._brief = JOBS[task.job].brief(task, self._settings)
        self._steps: list[Step] = []
        self.record: EpisodeRecord | None = None
        self._lab = Lab(task.network, task.stage.intent)
        try:
            self._break_the_network()
        except BaseException:
            self._lab.close()
            raise
        self.observation = self._observe(Step(machine=None, command=None))

    def _break_the_network(self) -> None:
        try:
            inject(self._lab, self._task, self._task.stage.faults)
        except Rejected as failure:
            raise TaskError(f"task {self._task.id} cannot start: {failure}") from None
        self._reading = self._lab.probe()
        if not self._reading.evidence.same_as(self._proof.start):
            raise TaskError(f"task {self._task.id} does not start in the state that its gates saw")

    def step(self, action: Command | Finish | Mapping[str, object] | str | Reply) -> Observation:
        """Run a command and measure the network. Text is parsed. What cannot be run costs a step too."""
        if self.record:
            raise InputError("the episode is over; its result is in episode.record")
        began = time.monotonic()
        reply = action if isinstance(action, Reply) else Reply(action)
        text = reply.action if reply.text is None and isinstance(reply.action, str) else reply.text
        turn = Turn(
            reply=None if text is None else as_text(text, _KEPT_REPLY),
            usage=reply.usage,
            agent_seconds=round(max(0, began - self._observed_at - reply.waited_seconds), 4),
            waited_seconds=round(reply.waited_seconds, 4),
        )
        if is_oversized(reply.action):
            self._end("agent_error", turn, error=f"the reply is larger than {REPLY_BYTES // 2**20} MiB")
            return self.observation
        vetted = vet(reply.action, self._task.network.by_name)
        if isinstance(vetted, Finish):
            self._end("finished", turn, claim=vetted.claim, answer=vetted.answer)
            return self.observation
        try:
            step = (
                Step(**vetted._asdict(), refused=True) if isinstance(vetted, Refusal) else self._run(vetted)
            )
        except BaseException as error:  # Ctrl-C too: the command may have acted, and nothing measured it
            self._end("arena_error", turn, error=str(error) or "a step was interrupted")
            raise
        own_seconds = round(max(0, time.monotonic() - began - step.command_seconds), 4)
        self._steps.append(step.model_copy(update={**dict(turn), "arena_seconds": own_seconds}))
        self.observation = self._observe(step)
        if self._reading.overwhelmed:
            self._end("overwhelmed")
        elif self._settings.stop_on_fix and self._reading.evidence.meets_intent:
            self._end("fixed")
        elif len(self._steps) == self._settings.max_steps:
            self._end("step_limit")
        return self.observation

    def finish(self, claim: Claim | None = None, answer: str | None = None) -> EpisodeRecord:
        """End the episode, if it has not ended, and return its record."""
        if claim not in (None, "fixed", "unresolved"):
            raise InputError(f'the claim must be "fixed" or "unresolved", not {claim!r}')
        return self.record or self._end("finished", claim=claim, answer=answer)

    def _abort(self, ending: Ending, error: str) -> EpisodeRecord:
        """For the faces, when no more will come from the agent."""
        return self.record or self._end(ending, error=as_text(error))

    def _so_far(self, why: str | None = None) -> EpisodeRecord:
        """For the faces: the record if it stopped here. It leaves the lab alone, so any thread may ask."""
        return make_record(self._task, self._agent, self._settings, list(self._steps), "stopped", error=why)

    def _run(self, command: Command) -> Step:
        result = self._lab.run(command, self._settings.command_seconds)
        before, self._reading = self._reading.evidence, self._lab.probe()
        return Step(
            machine=command.machine,
            command=command.command,
            output=result.output,
            exit_code=result.exit_code,
            timed_out=result.timed_out,
            error=_OVERWHELMED if self._reading.overwhelmed else _OVER_CAPS if result.over_caps else None,
            broke=self._reading.evidence - before,
            mended=before - self._reading.evidence,
            command_seconds=round(result.seconds, 4),
        )

    def _observe(self, step: Step) -> Observation:
        self._observed_at = time.monotonic()
        return Observation(
            brief=self._brief,
            step=len(self._steps),
            output=step.output,
            exit_code=step.exit_code,
            timed_out=step.timed_out,
            error=step.error,
            violations=self._reading.violations if self._settings.observe == "matrix" else None,
        )

    def _end(
        self,
        ending: Ending,
        closing: Turn | None = None,
        claim: Claim | None = None,
        answer: str | None = None,
        error: str | None = None,
    ) -> EpisodeRecord:
        self._lab.close()
        self.observation = self.observation.model_copy(update={"done": True})
        answer = None if answer is None else as_text(answer, OUTPUT_BYTES)
        self.record = make_record(
            self._task,
            self._agent,
            self._settings,
            self._steps,
            ending,
            claim=claim,
            answer=answer,
            error=error,
            closing=closing,
        )
        return self.record

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.finish()


def make_record(
    task: Task, agent: str, settings: EpisodeSettings, steps: list[Step], ending: Ending, **words: object
) -> EpisodeRecord:
    """`words` are the account's claim, answer, error and closing."""
    assert task.stage.proof
    account = Account.model_validate(
        {
            "flows_probed": len(task.stage.intent.flows),
            "links_probed": len(task.network.links) + len(task.network.adjacencies),
            "start": task.stage.proof.start,
            "holes": task.stage.proof.holes,
            "steps": steps,
            "ending": ending,
            **words,
        }
    )
    usage = Usage.total([turn.usage for turn in (*steps, account.closing) if turn and turn.usage])
    settings = settings._observing(task.observe)
    about = {"scorer": SCORER, "agent": agent, "task_id": task.id, "settings": settings, "usage": usage}
    about["ended"] = datetime.now(UTC).isoformat(timespec="seconds")
    return EpisodeRecord.model_validate(dict(account) | dict(judge(account)) | about)
