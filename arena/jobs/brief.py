"""The brief: what an operator would have, and every rule that is graded. Never routes, faults or seed."""

import zlib
from collections.abc import Mapping
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from arena.lab import limits
from arena.protocol import REPLY_BYTES, Flow
from arena.settings import EpisodeSettings
from arena.task import Stage, Task
from arena.topologies.model.network import BRIDGE, MTU, OVS


@cache
def _templates() -> Environment:
    loader = PackageLoader("arena.jobs", ".")
    return Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def _one_violation(task: Task, stage: Stage) -> Flow | None:
    """A user notices one symptom, not all of them."""
    wrong = set(stage.proof.start.failing) if stage.proof else set()
    flows = [flow for flow in stage.intent.flows if str(flow) in wrong]
    return flows[zlib.crc32(task.id.encode()) % len(flows)] if flows else None


def render(task: Task, number: int, settings: EpisodeSettings, facts: Mapping[str, object]) -> str:
    stage = task.stages[number]
    template = _templates().get_template(f"{task.job}/brief.jinja")
    text = template.render(
        facts,
        network=task.plan(number),
        promises=stage.intent.promises,
        complaint=_one_violation(task, stage) if settings.observe == "complaint" else None,
        units=sorted({unit for node in task.network.nodes for unit in node.units}),
        ovs=OVS,
        settings=settings,
        limits=limits,
        reply_bytes=REPLY_BYTES,
        bridge=BRIDGE,
        mtu=MTU,
    )
    return text.rstrip()
