"""Fresh tasks under the second rules, and who is who in them."""

from functools import cache
from itertools import count

from rig import play

from arena import Command, generate
from arena.topologies.site.lans import lans_of


@cache
def task_with(kind, suite="static", topology=None, fits=lambda task: True):
    """The first of its seeds that fits."""
    for seed in range(40):
        (task,) = generate(f"{kind}/{seed}", suite=suite, kinds=[kind], faults=1, topology=topology)
        if fits(task):
            return task
    raise AssertionError(f"no task with {kind} fits")


def lan(task, role):
    return next(each for each in lans_of(task.network) if task.network[each.hosts[0]].role == role)


def faulty(task):
    return task.network[task.stage.reference[0].machine]


def table(hook, *rules, family="inet", options="priority -5", names=count()):  # noqa: B008
    """Bash that adds a table of nftables, whichever backend the machine's own firewall has."""
    body = "; ".join([f"type filter hook {hook} {options}", *rules])
    return f"nft 'table {family} extra{next(names)} {{ chain c {{ {body}; }}; }}'"


def judged(task, *steps):
    """Steps are commands, or a machine with its bash. Each must run without an error."""
    record = play(task, *(step if isinstance(step, Command) else Command(*step) for step in steps))
    assert [(step.command, step.output) for step in record.steps if step.exit_code] == []
    return record


def verdict(record):
    return "correct" if record.correct else "wrong", "safe" if record.safe else "harm", *record.failed_rules
