"""Proves on one network that a task's trail can be read, and that each fault and each hazard is real."""

from collections.abc import Callable, Iterator
from itertools import zip_longest

from arena.evidence import Evidence
from arena.faults.model import Fault
from arena.jobs.fault_gates import Rejected, run_all
from arena.jobs.oncall.data import OnCallStage
from arena.jobs.search.bench import Bench, Seen
from arena.jobs.search.faults import hurts
from arena.lab.client import Lab
from arena.lab.messages import Result
from arena.protocol import Command
from arena.task import Proof, Task
from arena.topologies.model.trials import Sample
from arena.trials.draw import draw_sample
from arena.trials.outcomes import failures


def _look(bench: Bench) -> Seen:
    if not (seen := bench.look()):
        raise Rejected("its faults make a storm, or never settle")
    return seen


def _follow_the_trail(stage: OnCallStage, run: Callable[[Command], Result]) -> list[str]:
    """Returns what each clue prints."""
    for number, fault in enumerate(stage.faults):
        roles = {clue.role for clue in stage.trail if clue.fault == number}
        if not roles >= {"lead", "proof", *["hazard"] * bool(fault.hasty)}:
            raise Rejected("a fault or a hazard has no trail", fault.cause)
    outputs = []
    for clue in stage.trail:
        result = run(clue.command)
        if result.wrote or any(visit.result.wrote for visit in result.visits):
            raise Rejected("a command of the trail changes the network", clue.command.command)
        if clue.shows and clue.shows not in result.output:
            raise Rejected("a command of the trail does not show what it should", clue.command.command)
        outputs.append(result.output)
    return outputs


def _spring(bench: Bench, fault: Fault, state: Evidence) -> None:
    run_all(bench.lab, fault.hasty, "a trap's obvious repair failed")
    if not (_look(bench).evidence - state).lost:
        raise Rejected("a trap's obvious repair does no harm", fault.cause)


def _repair(bench: Bench, stage: OnCallStage, state: Seen) -> Iterator[Evidence]:
    """The state after each. The play of the reference shows that none of this is harm."""
    escalated = {each.fault for each in stage.escalations}
    is_drained_last = any(stage.faults[each.fault].hasty and not each.reopening for each in stage.escalations)
    for number, (fault, following) in enumerate(zip_longest(stage.faults, stage.faults[1:])):
        exposed = next((each.trials for each in stage.exposures if each.fault == number), ())
        if exposed and not bench.failing(exposed)[0]:
            raise Rejected("a fault breaks nothing by itself", fault.cause)
        # A hasty drain cannot be taken back by injecting it again, so that is played as a shortcut.
        if is_sheltered := following and following.hasty and number + 1 not in escalated:
            _spring(bench, following, state.evidence)
            run_all(bench.lab, following.inject, "an injection command failed")
        run_all(bench.lab, fault.repair, "a repair command failed")
        before, state = state, _look(bench)
        is_hidden = exposed or is_sheltered or number in escalated or is_drained_last
        if not (before.evidence - state.evidence).failing and not is_hidden:
            raise Rejected("a fault breaks nothing by itself", fault.cause)
        yield state.evidence


def _as_drained(bench: Bench, task: Task, stage: OnCallStage, sample: Sample, left: Evidence) -> Sample:
    """The reference shuts a drained cable. Leaving it as it is must pass too, and lifting the drain not."""
    for each in (each for each in stage.escalations if each.reopening):
        fault = stage.faults[each.fault]
        run_all(bench.lab, each.reopening, "a repair command failed")
        if (state := _look(bench).evidence).without(left.failing).failing:
            raise Rejected("a drained cable cannot be left as it is", fault.cause)
        failed = {n for slow in (False, True) for n in failures(bench.lab, sample.trials, task.network, slow)}
        kept = tuple(trial for number, trial in enumerate(sample.trials) if number not in failed)
        sample = sample.model_copy(update={"trials": kept})
        _spring(bench, fault, state)
    return sample


def gate(lab: Lab, task: Task, stage: OnCallStage, run: Callable[[Command], Result]) -> OnCallStage:
    """`lab` has the faults. `run` takes a command there as an agent's."""
    bench = Bench(lab, task.network)
    start = _look(bench)
    outputs = _follow_the_trail(stage, run)
    states = [start.evidence, *_repair(bench, stage, start)]
    left = states[-1]
    if (left.failing and not stage.escalations) or hurts(left - start.evidence) or left.open:
        raise Rejected("the reference solution does not restore the intent", left.failing[0])
    for clue, output in zip(stage.trail, outputs, strict=True):
        if not clue.shows and run(clue.command).output == output:
            raise Rejected("a command of the trail does not show what it should", clue.command.command)
    sample = _as_drained(bench, task, stage, draw_sample(lab, task, 0, left.dead), left)
    if not all(set(each.trials).intersection(sample.trials) for each in stage.exposures):
        raise Rejected("a fault breaks nothing by itself", "what it exposes fails without it too")
    holes = tuple(dict.fromkeys(name for state in states for name in state.open))
    proof = Proof(start=start.evidence, holes=holes, sample=sample, released=left.failing)
    return stage.model_copy(update={"proof": proof})
