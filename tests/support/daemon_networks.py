"""Small healthy networks of the designs that run daemons."""

from functools import cache

from places import FIXTURES
from rig import needs

from arena.task import Task


@cache
def _stored(suite):
    lines = (FIXTURES / "releases/a76a7bf/stored" / suite / "tasks.jsonl").read_text().splitlines()
    return Task.model_validate_json(lines[0])


def network_of(suite):
    """With its intent. Skips the test on a machine that lacks its daemons."""
    task = _stored(suite)
    needs(*(unit for node in task.network.nodes for unit in node.units))
    return task.network, task.stage.intent


def running(network, unit):
    return next(node for node in network.nodes if unit in node.units)
