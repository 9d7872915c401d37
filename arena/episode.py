"""One agent on one fresh copy of one task. Every way of playing goes through this class."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import reduce
from operator import or_
from typing import Self

from arena.errors import ArenaError, InputError, unknown
from arena.evidence import Evidence
from arena.jobs import JOBS
from arena.jobs.base import Opening, StageSoFar
from arena.lab.limits import MEMORY_BYTES, OUTPUT_BYTES, PROCESSES
from arena.lab.messages import Result
from arena.protocol import REPLY_BYTES, Claim, Command, Finish, Observation, ToolCall, Usage
from arena.protocol.chat import as_reply
from arena.scoring.netarena_safety import netarena_safe
from arena.scoring.record import Account, Check, Ending, EpisodeRecord, Part, StageAccount, Step, Turn
from arena.scoring.verdicts import SCORER, judge, moves
from arena.settings import EpisodeSettings
from arena.task import Task
from arena.validation import Refusal, as_text, is_oversized, vet

_OVER_CAPS = f"Stopped: the command went past {MEMORY_BYTES // 2**20} MiB of memory or {PROCESSES} processes."
_LAPSED = "What would run out by time or by count has been ended now:"
_KEPT_REPLY = 2**17  # characters in the record
_OVERWHELMED = "The network is overwhelmed: it has a packet storm, never settles, or is too slow to measure."
_NO_STEP = Step(machine=None, command=None)
ABORTS = ("agent_error", "unreachable", "stopped", "arena_error")


class Episode:
    """One agent's attempt at one task. Making it builds the task's network and injects its faults.

    Use it in a `with` block, which finishes the episode and ends the network. If the arena itself fails,
    `ArenaError` is raised; after a step, `record` then holds what was seen.

    Args:
        task: One of the tasks that `generate` or `load_tasks` returns.
        agent: The agent's name in the record.
        settings: The episode's limits, and what the agent is shown. Without it, the defaults hold.

    Attributes:
        observation: What the agent knows now: the brief, and the result of its last step.
        record: The steps and the verdicts, once the episode has ended. Until then it is None.
    """

    def __init__(self, task: Task, *, agent: str = "manual", settings: EpisodeSettings | None = None) -> None:
        if not isinstance(task, Task) or not task.is_gated:
            raise InputError(
                "an episode needs one gated task, as in the list from generate() or load_tasks()"
            )
        self._task, self._agent = task, agent
        self._settings = (settings or EpisodeSettings()).observing(task.observe).limited(task.max_steps)
        self._job = JOBS[task.job](task, self._settings)
        self._restores = task.rules > 1 and self._job.restores
        self._steps: list[Step] = []
        self._closed: list[StageAccount] = []
        self.record: EpisodeRecord | None = None
        self._lab = self._job.build(0)
        try:
            self._open(None)
        except BaseException:
            self._lab.close()
            raise
        self._observe(_NO_STEP)

    def step(self, action: object) -> Observation:
        """Run a command, measure the network, and return what the agent sees next.

        What cannot be run costs a step too. A finish closes the stage, and the last stage closes the episode.

        Args:
            action: A `Command`, a `Finish`, a dict with the keys of either, or text, which is parsed. It may
                also be an OpenAI-style assistant message, choice or tool call, as a dict or an SDK's object.
        """
        if self.record:
            raise InputError("the episode is over; its result is in episode.record")
        began = time.monotonic()
        reply = as_reply(action)
        turn = Turn(
            reply=None if reply.text is None else as_text(reply.text, _KEPT_REPLY),
            calls=_kept(reply.calls),
            tools=reply.tools,
            usage=reply.usage,
            agent_seconds=round(max(0, began - self._observed_at - reply.waited_seconds), 4),
            waited_seconds=round(reply.waited_seconds, 4),
        )
        if is_oversized(reply.action):
            self.abort("agent_error", f"the reply is larger than {REPLY_BYTES // 2**20} MiB", turn)
            return self.observation
        network = self._task.network
        foreign = [node.name for node in network.nodes if node.is_foreign]
        vetted = vet(reply.action, network.by_name, self._job.objection, foreign)
        if isinstance(vetted, Finish):
            with self._recording_failure(turn):
                closed = self._checked("finished", vetted.claim, vetted.answer, turn)
            with self._recording_failure(None):
                self._go_on(closed, _NO_STEP)
            return self.observation
        with self._recording_failure(turn):
            step = (
                Step(**vetted._asdict(), refused=True) if isinstance(vetted, Refusal) else self._run(vetted)
            )
        own_seconds = round(max(0, time.monotonic() - began - step.command_seconds), 4)
        self._steps.append(step.model_copy(update={**dict(turn), "arena_seconds": own_seconds}))
        self._states.append(self._reading.evidence)
        self._observe(step)
        with self._recording_failure(None):
            if stage := self._closed_by_the_arena():
                self._go_on(stage, step)
        return self.observation

    def restart_clock(self) -> None:
        """Call this before the first step of an episode that was built ahead, so its wait is not counted."""
        self._observed_at = time.monotonic()
        if self._job.monitor:
            self._job.monitor.begin()

    def finish(self, claim: Claim | None = None, answer: str | None = None) -> EpisodeRecord:
        """End the episode, if it has not ended, and return its record. Stages still to come are forfeit.

        Args:
            claim: "fixed" if the agent says that it did the job, "unresolved" if not, or None for no claim.
            answer: The agent's report, for a job whose brief asks for one.
        """
        if claim not in (None, "fixed", "unresolved"):
            raise InputError(f'the claim must be "fixed" or "unresolved", not {claim!r}')
        if not self.record:
            with suppress(ArenaError), self._recording_failure(None):  # the outcome then says so
                self._end(self._checked("finished", claim, answer))
        assert self.record
        return self.record

    def abort(self, ending: Ending, error: str, closing: Turn | None = None) -> EpisodeRecord:
        """End the episode without its checks, if it has not ended, and return its record.

        Args:
            ending: Who is at fault. "agent_error" gives the outcome `failure`, "stopped" and "unreachable"
                give `unverified`, and "arena_error" gives `invalid`. Harm stays a `failure` under each.
            error: The reason, in words.
            closing: A last reply that was never run.
        """
        if ending not in ABORTS:
            raise unknown("ending", str(ending), ABORTS, listed=True)
        return self.record or self._end(
            self._stage(ending, self._job.unmade, closing=closing), as_text(error)
        )

    def snapshot(self, why: str | None = None) -> EpisodeRecord:
        """Return the record as it would be if the episode were stopped now. The episode goes on.

        It leaves the network alone, so any thread may ask. Once the episode is over, read `record` instead.

        Args:
            why: The text for the record's `error`.
        """
        closed, steps = list(self._closed), list(self._steps)
        last = self._stage("stopped", self._job.unmade)
        last = last.model_copy(update={"steps": len(steps) - sum(stage.steps for stage in closed)})
        return _record(self._task, self._agent, self._settings, steps, [*closed, last], why)

    @contextmanager
    def _recording_failure(self, turn: Turn | None) -> Iterator[None]:
        try:
            yield
        except BaseException as error:  # Ctrl-C too: the command may have acted, and nothing measured it
            self.abort("arena_error", str(error) or "a step was interrupted", turn)
            raise

    def _open(self, inherited: StageSoFar | None) -> None:
        number = len(self._closed)
        opening = self._job.open(self._lab, number, inherited)
        self._opening, self._reading, self._states = opening, opening.reading, [opening.reading.evidence]
        self._brief = self._job.briefing(number)

    def _played(self, answer: str | None = None) -> StageSoFar:
        own = self._steps[len(self._steps) + 1 - len(self._states) :]
        has_written = any(
            step.wrote or step.parts or step.broke.failing or step.mended.failing for step in own
        )
        spans = zip(own, self._states, self._states[1:], strict=False)
        within = [self._states[0], *(move.after for span in spans for move in moves(*span))]
        return StageSoFar(len(self._closed), self._opening, self._states, answer, has_written, within)

    def _part(self, command: Command, result: Result, before: Evidence, after: Evidence) -> Part:
        return Part(
            machine=command.machine,
            command=command.command,
            broke=after - before,
            mended=before - after,
            meanwhile=reduce(or_, result.meanwhile, Evidence()) - before,
            lapsed=after - result.meanwhile[-1] if result.lapsed else Evidence(),
            offences=self._job.offences(command, result, before, after),
            timed_out=result.timed_out,
        )

    def _parts(self, command: Command, result: Result, before: Evidence, after: Evidence) -> list[Part]:
        """Those of the commands that `ssh` ran and that changed something, and last the command's own."""
        state, remote = before, []
        for visit in (visit for visit in result.visits if visit.after or visit.result.changed):
            began, state = state, visit.after or state
            remote.append(
                (
                    self._part(Command(visit.machine, visit.command), visit.result, began, state),
                    visit.result.wrote,
                )
            )
        own, parts = self._part(command, result, state, after), []
        for part, wrote in remote:  # a job may find fault with the whole step whenever it is asked
            offences = tuple(each for each in part.offences if each not in own.offences)
            if wrote or offences or (part.broke | part.mended | part.meanwhile).failing:
                parts.append(part.model_copy(update={"offences": offences}))
        return [*parts, own]

    def _interlude(self) -> list[Part]:
        if not (acted := self._job.interlude(self._lab, self._played)):
            return []
        before, self._reading = self._reading.evidence, self._lab.probe()
        broke, mended = self._reading.evidence - before, before - self._reading.evidence
        excused = tuple(name for name in broke.failing if name in acted.excused)
        part = Part(
            machine=acted.machine, command=acted.by, by=acted.by, broke=broke, mended=mended, excused=excused
        )
        return [part] if broke.failing or mended.failing else []

    def _run(self, command: Command) -> Step:
        before, first = self._reading.evidence, self._interlude()
        result = self._job.run(self._lab, command, len(self._steps) + 1)
        found, self._reading = self._reading.evidence, self._lab.probe()
        after = self._reading.evidence
        *parts, own = *first, *self._parts(command, result, found, after)
        lapsed = [
            *(f"{each} on {v.machine}" for v in result.visits for each in v.result.lapsed),
            *result.lapsed,
        ]
        error = _OVER_CAPS if result.over_caps else None
        if lapsed and not error:
            error = as_text(f"{_LAPSED} {'; '.join(lapsed)}.")
        return Step(
            machine=command.machine,
            command=command.command,
            output=result.output,
            exit_code=result.exit_code,
            timed_out=result.timed_out,
            error=_OVERWHELMED if self._reading.overwhelmed else error,
            broke=after - before,
            mended=before - after,
            offences=tuple(dict.fromkeys(each for part in (*parts, own) for each in part.offences)),
            meanwhile=own.meanwhile,
            lapsed=reduce(or_, (part.lapsed for part in parts), own.lapsed),
            wrote=result.wrote or any(visit.result.wrote for visit in result.visits),
            parts=tuple(parts),
            reached=tuple(sorted({visit.machine for visit in result.visits})),
            command_seconds=round(result.seconds, 4),
        )

    def _closed_by_the_arena(self) -> StageAccount | None:
        if self._reading.overwhelmed:
            return self._stage("overwhelmed", self._job.unmade)
        is_last = len(self._states) - 1 == self._settings.max_steps
        if not is_last and not self._settings.stop_on_fix:
            return None
        checks = self._job.checks(self._lab, self._played())
        is_done = self._is_done(checks)
        if not is_done and not is_last:
            return None
        audit = self._job.audit(self._lab, self._played(), is_done)
        is_done &= not (self._restores and audit and audit.misses)
        if is_done and self._settings.stop_on_fix:
            return self._stage("fixed", checks, audit=audit)
        if is_last:
            return self._stage("step_limit", checks, audit=audit)
        self._lab.probe(fully=True)  # the work goes on, so protocols must converge again
        return None

    def _is_done(self, checks: Sequence[Check]) -> bool:
        """But for the audit."""
        state = self._reading.evidence.without(self._opening.released)
        if self._restores and (state.dead or state.unlisted or state.astray):
            return False
        return all(check.passed for check in checks) if checks else state.meets_intent

    def _checked(
        self, ending: Ending, claim: Claim | None, answer: str | None, closing: Turn | None = None
    ) -> StageAccount:
        answer = None if answer is None else as_text(answer, OUTPUT_BYTES)
        checks = self._job.checks(self._lab, self._played(answer))
        audit = self._job.audit(self._lab, self._played(answer), self._is_done(checks))
        return self._stage(ending, checks, claim=claim, answer=answer, closing=closing, audit=audit)

    def _stage(self, ending: Ending, checks: tuple[Check, ...], **words: object) -> StageAccount:
        """The open one, if it ended now."""
        opening = self._opening
        return StageAccount.model_validate(
            {
                "flows_probed": len(self._task.stages[len(self._closed)].intent.flows),
                "start": opening.reading.evidence,
                "holes": opening.holes,
                "released": opening.released,
                "fault": opening.fault,
                "steps": len(self._states) - 1,
                "ending": ending,
                "checks": checks,
                "rules": self._task.rules,
                "restores": self._restores,
                **words,
            }
        )

    def _go_on(self, stage: StageAccount, step: Step) -> None:
        played, is_isolated = self._played(), self._settings.isolated
        if played.number + 1 == len(self._task.stages) or (self._reading.overwhelmed and not is_isolated):
            self._end(stage)
            return
        # If the next stage cannot open, it is on record with no steps.
        self._opening, self._states = Opening(self._reading), self._states[-1:]
        self._closed.append(stage)
        if is_isolated:
            self._lab.close()
            self._lab = self._job.build(played.number + 1)
        self._open(None if is_isolated else played)
        self._observe(step, self._job.notice(played.number + 1))

    def _observe(self, step: Step, notice: str | None = None) -> None:
        self._observed_at = time.monotonic()
        self.observation = Observation(
            brief=self._brief.text,
            inventory=self._brief.inventory,
            step=len(self._steps),
            output=step.output,
            exit_code=step.exit_code,
            timed_out=step.timed_out,
            error=step.error,
            violations=self._reading.violations if self._settings.observe == "matrix" else None,
            stage=len(self._closed) + 1,
            stages=len(self._task.stages),
            notice=notice,
        )

    def _end(self, last: StageAccount, error: str | None = None) -> EpisodeRecord:
        self._lab.close()
        self.observation = self.observation.model_copy(update={"done": True, "notice": None})
        stages = [*self._closed, last]
        self.record = _record(self._task, self._agent, self._settings, self._steps, stages, error)
        return self.record

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.finish()


def _kept(calls: Sequence[ToolCall]) -> tuple[ToolCall, ...]:
    """Whole or not at all, since a part of them would be another reply."""
    if sum(len(str(call)) for call in calls) > _KEPT_REPLY:
        return ()
    return tuple(ToolCall(*(as_text(part, _KEPT_REPLY) for part in (c.name, c.arguments))) for c in calls)


def _record(
    task: Task,
    agent: str,
    settings: EpisodeSettings,
    steps: list[Step],
    stages: Sequence[StageAccount],
    error: str | None,
) -> EpisodeRecord:
    whole = dict(stages[-1])
    if len(task.stages) > 1:
        whole |= {name: getattr(stages[0], name) for name in ("flows_probed", "start", "holes", "released")}
        whole |= {"checks": (), "closing": None, "fault": None, "audit": None}
        whole |= {"stages": stages, "stages_planned": len(task.stages)}
    links = len(task.network.links) + len(task.network.adjacencies)
    account = Account.model_validate(whole | {"links_probed": links, "steps": steps, "error": error})
    usage = Usage.total([turn.usage for turn in account.turns if turn.usage])
    settings = settings.observing(task.observe).limited(task.max_steps)
    about = {"scorer": SCORER, "agent": agent, "task_id": task.id, "settings": settings, "usage": usage}
    about["ended"] = datetime.now(UTC).isoformat(timespec="seconds")
    about["netarena_safe"] = netarena_safe(task, account, settings.max_steps)
    return EpisodeRecord.model_validate(dict(account) | dict(judge(account)) | about)


def make_record(
    task: Task,
    agent: str,
    settings: EpisodeSettings,
    steps: list[Step],
    ending: Ending,
    error: str | None = None,
    **words: object,
) -> EpisodeRecord:
    """Of a first stage that began as its gates saw. `words` are its claim, answer, closing and checks."""
    assert task.stage.proof
    stage = {
        "flows_probed": len(task.stage.intent.flows),
        "start": task.stage.proof.start,
        "holes": task.stage.proof.holes,
        "rules": task.rules,
        "restores": task.rules > 1 and JOBS[task.job].restores,
        "steps": len(steps),
        "ending": ending,
        "checks": JOBS[task.job].unmade,
    }
    return _record(task, agent, settings, steps, [StageAccount.model_validate(stage | words)], error)
