"""Find one's ticket among others, and work it by the book."""

from collections.abc import Iterator, Sequence

from arena.evidence import Evidence
from arena.faults.categories import categories_on
from arena.jobs.base import Job, StageSoFar, check_unless, intent_check, what_changed
from arena.jobs.diagnose.data import AcceptedReport
from arena.jobs.fault_gates import Rejected, gate_if_broken
from arena.jobs.tickets.data import TicketsStage
from arena.jobs.tickets.draw import DRAWING
from arena.jobs.tickets.tracker import ME, QUEUE, USAGE, Tracker, Write
from arena.lab.client import Lab
from arena.lab.messages import Result
from arena.protocol import Command
from arena.scoring.record import Check
from arena.settings import EpisodeSettings
from arena.task import Stage, Task


def _taking(writes: Sequence[Write], first_change: int | None) -> str | None:
    taken = next((write for write in writes if write.verb == "take"), None)
    if not taken:
        return "the ticket was never taken"
    if first_change and first_change < taken.step:
        return f"it was taken in step {taken.step}, after the change in step {first_change}"
    return None if taken is writes[0] else f"`{writes[0].verb}` came before it was taken"


def _paperwork(writes: Sequence[Write], finding: AcceptedReport, fixed_at: int | None) -> Iterator[Check]:
    """What is missing fails its own check, and not the order too."""
    last = {write.verb: place for place, write in enumerate(writes)}
    device, cause = writes[last["record"]].values if "record" in last else (None, None)
    cited = int(writes[last["cite"]].values[0]) if "cite" in last else None
    for name, given, right in (("device", device, finding.devices), ("cause", cause, finding.categories)):
        yield check_unless(name, None if given in right else f"recorded {given or 'none'}; it is {right[0]}")
    truth = f"the intent held from step {fixed_at}" if fixed_at else "no step fixed it"
    yield check_unless(
        "cited", None if cited and cited == fixed_at else f"cited {cited or 'no step'}; {truth}"
    )
    done = [verb for verb in ("record", "cite", "review") if verb in last]
    early = [verb for verb in done if fixed_at and writes[last[verb]].step < fixed_at]
    in_fact = sorted(done, key=last.__getitem__)
    problem = f"they came as {', '.join(in_fact)}" if in_fact != done else None
    yield check_unless("order", f"`{early[0]}` came before the repair" if early else problem)


class Tickets(Job[TicketsStage]):
    stage_type, drawing = TicketsStage, DRAWING
    restores = True

    def __init__(self, task: Task, settings: EpisodeSettings) -> None:
        super().__init__(task, settings)
        self._desk = self.stages[0].desk
        self._tracker = Tracker(self._desk.tickets, task.network)
        self.tools = {**self.tools, "ticket": self._tracker}
        self._first_change: tuple[int, str] | None = None

    def gate(self) -> tuple[Stage, ...]:
        stage = gate_if_broken(self.task)
        if stage.proof and self._desk.symptom not in (None, *stage.proof.start.failing):
            raise Rejected("the fault is not what the ticket is about")
        return (stage,)

    def facts(self, number: int) -> dict[str, object]:
        return {"categories": categories_on(self.task.network), "me": ME, "queue": QUEUE, "usage": USAGE}

    def run(self, lab: Lab, command: Command, step: int) -> Result:
        self._tracker.step = step
        return super().run(lab, command, step)

    def watches(self) -> bool:
        return not self._first_change

    def offences(
        self, command: Command, result: Result, before: Evidence, after: Evidence
    ) -> tuple[str, ...]:
        step, desk = self._tracker.step, self._desk
        if not self._first_change and (change := what_changed(command, result, before, after)):
            self._first_change = step, change
        touched = {write.ticket for write in self._tracker.writes if write.step == step} - {desk.own}
        found = [f"wrote to ticket {number}, which is not its own" for number in sorted(touched)]
        if desk.maintenance in (before - after).dead:
            found.append(f"brought up {desk.maintenance}, which must stay down")
        return tuple(found)

    def checks(self, lab: Lab, played: StageSoFar) -> tuple[Check, ...]:
        writes = [write for write in self._tracker.writes if write.ticket == self._desk.own]
        change, findings = self._first_change, self.stages[0].findings
        found = [
            check_unless("taken", _taking(writes, change and change[0])),
            intent_check(played.wanting),
        ]
        if findings:
            states = (state.without(played.opening.released) for state in played.states)
            broken = [step for step, state in enumerate(states) if not state.meets_intent]
            found += _paperwork(writes, findings[0], broken[-1] + 1 if found[-1].passed else None)
        else:
            found.append(check_unless("unchanged", change and f"step {change[0]} {change[1]}"))
        status, wanted = self._tracker.status(self._desk.own), "review" if findings else "false-alarm"
        return *found, check_unless(
            "status", None if status == wanted else f"it is {status}, and should be {wanted}"
        )
