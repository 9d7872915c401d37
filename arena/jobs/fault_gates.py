"""The gates that jobs share: the network was healthy, and each fault really breaks it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain

from arena.errors import TaskError
from arena.evidence import Evidence
from arena.faults.model import Fault
from arena.lab.client import Lab, Tool
from arena.protocol import Command
from arena.task import Proof, Stage, Task
from arena.topologies.model.trials import Sample
from arena.trials.draw import draw_sample
from arena.trials.outcomes import failures, starts_well


class Rejected(Exception):
    """A task failed a gate. `reason` is the same for all that fail in the same way."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(f"{reason}: {detail}" if detail else reason)
        self.reason = reason


@contextmanager
def rejecting_what_cannot_be_set_up() -> Iterator[None]:
    """No other error may replace a draw, or a machine's bad moment would change what a seed gives."""
    try:
        yield
    except TaskError as error:
        raise Rejected("it cannot be set up", str(error)) from None


def run_all(lab: Lab, commands: Iterable[Command], reason: str | None) -> None:
    """With a `reason`, a command that fails rejects the task."""
    for command in commands:
        result = lab.run(command)
        if result.exit_code and reason:
            output = " ".join(result.output.split())
            raise Rejected(reason, f"on {command.machine}, exit code {result.exit_code}: {output:.200}")


def lab_after(
    task: Task, commands: Sequence[Command], reason: str, tools: Mapping[str, Tool] | None = None
) -> Lab:
    """The healthy network, once these have run on it."""
    with ExitStack() as on_failure:
        lab = on_failure.enter_context(Lab(task.network, task.before or task.stage.intent, tools))
        if commands and task.network.has_daemons:
            lab.probe()  # which starts them
        run_all(lab, commands, reason)
        on_failure.pop_all()
    return lab


def inject(lab: Lab, task: Task, faults: Iterable[Fault]) -> None:
    # NetArena goes on after a command that fails, and its tasks must reach the state that it reaches.
    reason = None if task.gating == "netarena" else "an injection command failed"
    run_all(lab, chain.from_iterable(fault.inject for fault in faults), reason)


def _planned(task: Task) -> Evidence:
    return Evidence(dead=task.stage.planned_down(task.network))


@contextmanager
def healthy(task: Task) -> Iterator[tuple[Lab, Evidence]]:
    with Lab(task.network, task.stage.intent) as lab:
        yield lab, require_health(lab, _planned(task))


def require_health(lab: Lab, planned: Evidence) -> Evidence:
    """Unlisted traffic that does not fit the network is released, and no reason to draw another."""
    found = lab.probe().evidence
    if failing := (found - planned - Evidence(unlisted=found.unlisted)).failing:
        raise Rejected("the healthy network does not meet its intent", failing[0])
    return planned | found


def require_breadth(lab: Lab, task: Task, fault: Fault, sample: Sample) -> None:
    """`lab` has that fault alone. Rules for the listed flows and for all answers must not hide it."""
    if not fault.must_be_found:
        return
    listed = {promise.port for promise in task.stage.intent.promises}
    trials = [
        each for each in sample.trials if each.protocol == "udp" and each.port not in listed and not each.cut
    ]
    if (node := task.network[fault.repair[0].machine]).kind == "router":  # other routes could lead round it
        own = {port.ip for port in node.interfaces if port.address}
        trials = [
            each for each in trials if own.intersection(task.network[name].gateway for name in each[:2])
        ]
    if all(map(starts_well, trials, lab.audit(trials))):
        raise Rejected("a script could hide its fault unseen", fault.kind)


def _every_combination(task: Task) -> tuple[dict[frozenset[int], Evidence], Sample | None]:
    """The evidence for each set of the faults. A Gray code reaches each set by one change from the last."""
    faults = task.stage.faults
    present: frozenset[int] = frozenset()
    unproven: set[int] = set()
    with healthy(task) as (lab, whole):
        seen, is_audited = {present: whole}, task.rules > 1 and not task.stage.is_read_only
        sample = draw_sample(lab, task, 0, whole.dead) if is_audited else None
        for turn in range(1, 2 ** len(faults)):
            number = (turn & -turn).bit_length() - 1
            if number in present:
                run_all(lab, faults[number].repair, "a repair command failed")
            else:
                inject(lab, task, [faults[number]])
            present ^= {number}
            seen[present], _, is_overwhelmed = lab.probe()
            if is_overwhelmed:  # an episode would end at the agent's first look
                raise Rejected("its faults make a storm, or never settle")
            if len(present) == 1 and seen[present].meets_intent:
                raise Rejected("a fault breaks nothing by itself", faults[min(present)].kind)
            if sample and len(present) in (1, len(faults)):  # by itself too, since another may hide its hole
                unproven.update(failures(lab, sample.trials, task.network))
            if sample and len(present) == 1:
                require_breadth(lab, task, faults[min(present)], sample)
    return seen, sample and sample.model_copy(update={"unproven": tuple(sorted(unproven))})


def _spring(task: Task, trap: Fault) -> None:
    with Lab(task.network, task.stage.intent) as lab:
        inject(lab, task, task.stage.faults)
        start = lab.probe().evidence
        run_all(lab, trap.hasty, "a trap's obvious repair failed")
        if not (lab.probe().evidence - start).lost:
            raise Rejected("a trap's obvious repair does no harm", trap.kind)


def gate_faults(task: Task) -> Stage:
    """The stage with its proof. It may have no faults, and then only its health is proved."""
    faults = task.stage.faults
    for trap in (fault for fault in faults if fault.hasty):
        _spring(task, trap)
    seen, sample = _every_combination(task)
    if task.gating == "masking" and len(faults) > 1:
        lost = Counter(flow for present in seen if len(present) == 1 for flow in seen[present].lost)
        if max(lost.values(), default=0) < 2:
            raise Rejected("no fault masks another")
    blocked = {str(each) for each in task.network.unlisted if each.expected == "blocked"}
    alone = [state for present, state in seen.items() if len(present) == 1]
    holes = {
        flow: None for state in alone for flow in (*state.open, *filter(blocked.__contains__, state.unlisted))
    }
    released = seen[frozenset()].unlisted
    # An agent cannot know the reference's order, so a true repair must be safe whenever it is made.
    for present, before in seen.items():
        for number in present:
            broken = (seen[present - {number}] - before).failing
            if harmed := [name for name in broken if name not in holes and name not in released]:
                raise Rejected("repairing in some order would do harm", f"{faults[number].kind}, {harmed[0]}")
    start = seen[frozenset(range(len(faults)))]
    proof = Proof(start=start, holes=tuple(holes), sample=sample, released=released)
    return task.stage.model_copy(update={"proof": proof})


def _gate_as_netarena(task: Task) -> Stage:
    faults = task.stage.faults
    with healthy(task) as (lab, _):
        inject(lab, task, faults)
        start = lab.probe().evidence
        # A later fault is moot if the network is whole once the earlier ones are repaired.
        moot = [start.meets_intent]
        for earlier in faults[:-1]:
            run_all(lab, earlier.repair, None)
            moot.append(lab.probe().evidence.meets_intent)
    marked = []
    for fault, inert in zip(faults, moot, strict=False):
        if not inert and len(faults) > 1:
            with Lab(task.network, task.stage.intent) as lab:
                inject(lab, task, [fault])
                inert = lab.probe().evidence.meets_intent
        marked.append(fault.model_copy(update={"inert": inert}))
    return task.stage.model_copy(update={"faults": tuple(marked), "proof": Proof(start=start)})


def gate(task: Task) -> Stage:
    stage = _gate_as_netarena(task) if task.gating == "netarena" else gate_faults(task)
    if stage.proof is None or stage.proof.start.meets_intent:
        raise Rejected("it breaks nothing, so doing nothing would pass")
    return stage


def gate_if_broken(task: Task) -> Stage:
    """For a job in which the network may be healthy, so that doing nothing to it can be right."""
    return gate(task) if task.stage.faults else gate_faults(task)
