"""Draws a stage's audit on its healthy network."""

import re
from collections.abc import Collection
from random import Random

from arena.lab.client import Lab
from arena.task import Task
from arena.topologies.model.trials import Sample
from arena.trials import classes, failover, learned, listed, stated
from arena.trials.outcomes import failures, is_slow, passed
from arena.trials.variety import Variety

_SLOW_CABLES = 2


def draw_sample(lab: Lab, task: Task, number: int, down: Collection[str]) -> Sample:
    """For the stage of this index. `lab` is as that stage should leave it, with the links in `down` dead."""
    sample = _drawn(lab, task, number, down)
    if any(is_slow(trial, task.network) for trial in sample.trials):
        lab.probe(fully=True)  # the protocols take their cable back
    return sample


def _drawn(lab: Lab, task: Task, number: int, down: Collection[str]) -> Sample:
    stage, plan = task.stages[number], task.plan(number)
    stored = stage.proof.sample if stage.proof else None
    if stored and not any(failures(lab, stored.trials, plan, slow) for slow in (False, True)):
        # A task keeps its sample, whatever a later arena would draw.
        return stored.model_copy(update={"unproven": ()})
    faults = "".join(command.command for fault in stage.candidates for command in fault.inject)
    # By more than the id, which an agent may be told.
    rng = Random(f"{task.id}/{number}/{faults}/{plan.model_dump_json()}")
    variety = Variety(plan, stage.intent, faults, rng)
    if plan.is_learned:
        return learned.draw(lab, stage, variety)
    if stage.intent.ways:
        return stated.draw(lab, stage, variety)
    closed, others = classes.learn(lab, variety)
    near = {command.machine for command in stage.reference}
    near.update(word for fault in stage.faults for word in re.findall(r"[\w-]+", fault.cause))
    drawn = [
        *listed.variants(variety),
        *listed.unprompted(variety),
        *listed.overheard(variety),
        *classes.must_work(others, variety),
        *classes.must_be_blocked(closed, variety),
        *classes.between_all(closed, others, near, variety),
    ]
    trials = passed(lab, list(dict.fromkeys(drawn)), plan)
    blocked = [trial for trial in trials if trial.expected == "blocked"]
    trials += failover.survivors(
        lab, variety, blocked, down, near, 1 if stage.is_one_of_many else _SLOW_CABLES
    )
    return Sample(trials=tuple(trials), closed=classes.stated(closed, variety.hosts))
