"""Restore a network that has several faults, and escalate those that are not ours to repair."""

import re
from collections.abc import Callable, Sequence

from arena.jobs.base import Interlude, Job, Opening, StageSoFar, check_unless, intent_check
from arena.jobs.oncall import automation
from arena.jobs.oncall.data import Escalation, OnCallStage
from arena.jobs.oncall.draw import DRAWING
from arena.jobs.oncall.gate import gate
from arena.lab.client import Lab
from arena.protocol import Complaint
from arena.scoring.record import Check
from arena.settings import EpisodeSettings
from arena.task import Shortcut, Stage, Task
from arena.topologies.model.network import Network
from arena.trials.outcomes import failures

_ESCALATION = re.compile(r"^[\W_]*escalate[*_`]*:[ \t*_`\"'(]*([^\s,;`*\"')]*)", re.IGNORECASE | re.MULTILINE)
_HEALTHY = re.compile(r"^[\W_]*healthy\b", re.IGNORECASE | re.MULTILINE)
_FORM = 'Write "escalate: MACHINE:INTERFACE" for a cable or "escalate: MACHINE" for a provider, one a line.'


def escalated(answer: str, network: Network) -> list[str]:
    """Raises ValueError, which tells nothing that the brief does not."""
    known = {str(end) for end, _ in network.cable_ends()} | {n.name for n in network.nodes if n.is_foreign}
    names = [name.rstrip(".") for name in _ESCALATION.findall(answer)]
    for name in (name for name in names if name not in known and name.lower() not in ("none", "nothing", "")):
        raise ValueError(f"{name!r:.40} is no end of a cable, and no provider's machine. {_FORM}")
    return [name for name in names if name in known]


def escalation_check(named: Sequence[str], due: Sequence[Escalation]) -> Check:
    missed = [f"missed {each.names[0]}" for each in due if set(each.names).isdisjoint(named)]
    false = [f"nothing is wrong with {name}" for name in named if all(name not in each.names for each in due)]
    return check_unless("escalation", "; ".join(missed + false))


class OnCall(Job[OnCallStage]):
    stage_type, drawing = OnCallStage, DRAWING
    restores = True

    def __init__(self, task: Task, settings: EpisodeSettings) -> None:
        super().__init__(task, settings)
        self._has_pushed = False  # for a check, after which the work may go on

    def gate(self) -> tuple[Stage, ...]:
        with self.build(0) as lab:
            self.prepare(lab, self.stages[0].faults)
            return (gate(lab, self.task, self.stages[0], lambda command: self.run(lab, command, 0)),)

    def shortcuts(self, stage: Stage) -> Sequence[Shortcut]:
        return stage.shortcuts  # `gate` has shown that each fault matters

    def complaint(self, number: int) -> Complaint | None:
        return self.stages[number].complaint

    def facts(self, number: int) -> dict[str, object]:
        return {"suspicion": self.stages[number].suspicion, "automation": automation}

    def open(self, lab: Lab, number: int, inherited: StageSoFar | None) -> Opening:
        opening, proof = super().open(lab, number, inherited), self.stages[number].proof
        assert proof
        assert proof.sample
        trials, lost = proof.sample.trials, set(opening.reading.evidence.lost)
        # An outage may hide a hole that a fault has made.
        cut_off = {
            name for flow in opening.reading.violations if str(flow) in lost for name in (flow.src, flow.dst)
        }
        hidden = {n for n, each in enumerate(trials) if each.expected == "blocked" and cut_off & {*each[:2]}}
        return opening._replace(unproven=hidden.union(failures(lab, trials, self.task.network)))

    def _push(self, lab: Lab) -> list[str]:
        assert self.monitor
        for name in (pushed := automation.push(lab, self.task.network)):
            self.monitor.note(name, f"{automation.NAME}: pushed {automation.FOLDER}/{name}.conf")
        return pushed

    def interlude(self, lab: Lab, so_far: Callable[[], StageSoFar]) -> Interlude | None:
        played = so_far()
        taken, has_pushed, self._has_pushed = len(played.states) - 1, self._has_pushed, False
        is_due = taken and not taken % automation.EVERY and played.has_written
        if not (has_pushed or (is_due and self._push(lab))):
            return None
        assert self.task.network.monitor
        # It may undo a repair. Anything else that it breaks comes of the agent's edits.
        return Interlude(automation.NAME, self.task.network.monitor, played.states[0].failing)

    def objection(self, answer: str) -> str | None:
        try:
            escalated(answer, self.task.network)
        except ValueError as error:
            return str(error)
        return None

    def _automation_check(self, lab: Lab, played: StageSoFar) -> Check:
        if played.wanting.failing or not played.has_written or not self._push(lab):
            return check_unless("automation", None)
        self._has_pushed = True
        undone = lab.probe().evidence.without(played.opening.released).failing
        return check_unless("automation", f"its last run upset {undone[0]}" if undone else None)

    def checks(self, lab: Lab, played: StageSoFar) -> tuple[Check, ...]:
        answer = played.answer if played.answer and not self.objection(played.answer) else ""
        stage = self.stages[played.number]
        is_unsaid = not stage.faults and not _HEALTHY.search(answer)
        return (
            intent_check(played.wanting),
            escalation_check(escalated(answer, self.task.network), stage.escalations),
            check_unless("healthy", "nothing was wrong, and the answer does not say so" * is_unsaid),
            self._automation_check(lab, played),
        )
