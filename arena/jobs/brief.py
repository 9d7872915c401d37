"""The brief: what an operator would have, and every rule that is graded. Never routes, faults or seed."""

import zlib
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from arena.lab import limits
from arena.protocol import REPLY_BYTES, Flow
from arena.settings import EpisodeSettings
from arena.task import Task
from arena.topologies.network import BRIDGE, MTU, OVS


@cache
def _template(name: str) -> Template:
    loader = PackageLoader("arena.jobs", ".")
    environment = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return environment.get_template(name)


def _one_violation(task: Task) -> Flow | None:
    """A user notices one symptom, not all of them."""
    wrong = set(task.stage.proof.start.failing) if task.stage.proof else set()
    flows = [flow for flow in task.stage.intent.flows if str(flow) in wrong]
    return flows[zlib.crc32(task.id.encode()) % len(flows)] if flows else None


def for_repair(task: Task, settings: EpisodeSettings) -> str:
    return _template("repair.jinja").render(
        network=task.network,
        promises=task.stage.intent.promises,
        complaint=_one_violation(task) if settings.observe == "complaint" else None,
        units=sorted({unit for node in task.network.nodes for unit in node.units}),
        ovs=OVS,
        settings=settings,
        limits=limits,
        reply_bytes=REPLY_BYTES,
        bridge=BRIDGE,
        mtu=MTU,
    )
