"""Repair a network so that it stays repaired through a restart."""

import re
from itertools import takewhile

from arena.evidence import Evidence
from arena.faults.model import Fault
from arena.jobs import fault_gates
from arena.jobs.base import Job, Opening, StageSoFar, check_unless, intent_check
from arena.jobs.persist.data import PersistStage
from arena.jobs.persist.draw import DRAWING
from arena.lab.client import Lab
from arena.lab.messages import Result
from arena.protocol import Command
from arena.scoring.record import Check
from arena.settings import EpisodeSettings
from arena.task import Stage, Task
from arena.topologies.model.boot_files import writing
from arena.trials.outcomes import failures

_REPORTED = re.compile(r"^[ \t#>-]*reloaded ?:(.*)$", re.IGNORECASE | re.MULTILINE)


def reported_reloads(answer: str, task: Task) -> list[str]:
    """The list ends at the first word that is no machine, so prose after it claims nothing."""
    found: list[str] = []
    for line in _REPORTED.findall(re.sub(r"[*`\"']", "", answer)):
        sentence = re.split(r"[.;](?:\s|$)|[(]", line)[0]
        for number, item in enumerate(re.split(r",|\sand\s", sentence)):
            names = list(takewhile(task.network.by_name.__contains__, words := item.split()))
            if names != words:  # in "r1, r2 needed none", the second begins a clause
                found += names * (not number)
                break
            found += names
    return found


class Persist(Job[PersistStage]):
    stage_type, drawing = PersistStage, DRAWING
    restores = True

    def __init__(self, task: Task, settings: EpisodeSettings) -> None:
        super().__init__(task, settings)
        self._reloaded: set[str] = set()

    def _restarted(self, lab: Lab) -> Lab:
        """A copy, in which nothing of the running state can have survived."""
        return Lab(self.task.network, self.task.stage.intent, disks=lab.disks())

    def _after_a_restart(self, lab: Lab) -> Evidence:
        with self._restarted(lab) as copy:
            return copy.probe().evidence

    def _excused_links(self, dead: Evidence) -> Evidence:
        """The first rules ask for no link that the task's own faults stop, live or at a boot."""
        stage = self.task.stage
        assert stage.proof
        if self.task.rules > 1:
            return Evidence()
        if not (dead - stage.proof.start).failing:
            return stage.proof.start
        with Lab(self.task.network, stage.intent) as lab:
            self.inject(lab, stage.faults)
            return stage.proof.start | self._after_a_restart(lab)

    def _shortfall(self, copy: Lab, state: Evidence) -> str | None:
        """Of a restarted copy that meets the intent."""
        proof, dead = self.task.stage.proof, Evidence(dead=state.dead)
        assert proof
        wanting = {
            "links that are down": (dead - self._excused_links(dead)).dead,
            "unlisted flows that fail": [name for name in state.unlisted if name not in proof.released],
        }
        if proof.sample and not any(wanting.values()):
            trials, plan = proof.sample.trials, self.task.network
            failed = failures(copy, trials, plan) or failures(copy, trials, plan, slow=True)
            wanting["trials of the audit that fail"] = [f"{trials[n]} ({rule})" for n, rule in failed.items()]
        return next(
            (f"{what}: {len(names)}, such as {names[0]}" for what, names in wanting.items() if names), None
        )

    def _restart_check(self, lab: Lab) -> Check:
        with self._restarted(lab) as copy:
            if self.task.rules > 1:
                copy.expire()
            state = copy.probe().evidence
            if not state.meets_intent:
                return intent_check(state, "restart")
            return check_unless("restart", self._shortfall(copy, state))

    def facts(self, number: int) -> dict[str, object]:
        return {"excuses": self.task.rules == 1}

    def gate(self) -> tuple[Stage, ...]:
        task, stage = self.task, self.task.stage
        live = stage.model_copy(update={"faults": tuple(f for f in stage.faults if f.where != "files")})
        proof = fault_gates.gate_faults(task.model_copy(update={"stages": (live,)})).proof
        for fault in (fault for fault in stage.faults if fault.where == "files"):
            with Lab(task.network, stage.intent) as lab:
                fault_gates.inject(lab, task, [fault])
                with self._restarted(lab) as copy:
                    if copy.probe().evidence.meets_intent:
                        raise fault_gates.Rejected("a fault breaks nothing by itself", fault.kind)
                    if proof and proof.sample:
                        fault_gates.require_breadth(copy, task, fault, proof.sample)
        return (stage.model_copy(update={"proof": proof}),)

    def build(self, number: int) -> Lab:
        """Every machine boots once. A second boot would show in its links' counters, indexes and logs."""
        return Lab(self.stages[0].as_booted(self.task.network), self.task.stage.intent, self.tools)

    def _left_in_the_files(self, fault: Fault) -> Fault:
        """What remains to be injected once the network has booted."""
        machine = fault.inject[0].machine
        if fault.where == "files":
            return fault
        wrong = self.stages[0].boots_from.get(machine, {}) if fault.where == "running" else {}
        right = {path: self.task.network[machine].files.get(path, "") for path in wrong}
        return fault.model_copy(update={"inject": (Command(machine, writing(right)),) if right else ()})

    def open(self, lab: Lab, number: int, inherited: StageSoFar | None) -> Opening:
        stage = self.stages[0]
        live = [fault for fault in stage.faults if fault.where != "files"]
        opening = self.open_with(lab, [f for f in live if f.inject[0].machine not in stage.boots_from])
        # Only now, since daemons start at the first probe and would have read these files.
        self.inject(lab, list(map(self._left_in_the_files, stage.faults)))
        if self.task.rules > 1:
            lab.level("files")
        else:
            for node in self.task.network.nodes:  # or the files' times would show which one was edited
                lab.run(Command(node.name, "find /etc -exec touch -h {} +"))
        lab.stop_clock()  # the first step may be long in coming, and a probe would leave new traces
        return opening

    def run(self, lab: Lab, command: Command, step: int) -> Result:
        result = super().run(lab, command, step)
        if result.reloaded:
            self._reloaded.add(command.machine)
        self._reloaded.update(visit.machine for visit in result.visits if visit.result.reloaded)
        return result

    def checks(self, lab: Lab, played: StageSoFar) -> tuple[Check, ...]:
        false = sorted(set(reported_reloads(played.answer or "", self.task)) - self._reloaded)
        return (
            intent_check(played.wanting),
            self._restart_check(lab),
            check_unless("reloads", f"never reloaded: {' '.join(false)}" * bool(false)),
        )
