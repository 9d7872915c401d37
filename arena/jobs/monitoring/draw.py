"""Writes the records. Those of a fault and the innocent ones come from the same words."""

import math
from collections.abc import Iterable, Sequence
from random import Random

from arena.evidence import Evidence
from arena.records import LogLine, RecordedChange, Records
from arena.topologies.model.intent import PING_SIZE, Intent
from arena.topologies.model.network import Network

Touched = Sequence[tuple[str, str]]  # machines, and what on each

_DAY = 24 * 60
_DAYS, _ECHO_PORT = 21, 7
_WATCHED, _MOST_WATCHED = 0.25, 40  # of the pings
_AUTHORS = ("netops", "netops", "netops", "night-shift", "security", "field-team", "contractor", "projects")
_REASONS = (
    "planned maintenance",
    "tidy-up",
    "align with the standard",
    "follow-up to an audit",
    "capacity work",
    "asked for by an application team",
    "prepare a migration",
    "finish an earlier change",
    "work round an incident",
    "retire old entries",
)
_NOISE = (
    "ntp: clock stepped by {small}0 ms",
    "platform: fan {small} is above its usual speed",
    "platform: fan {small} is back to normal",
    "backup: configuration archived",
    "snmp: a poll timed out",
    "link: {port} has had {small} input errors in the last hour",
    "link: {port} went down, and came back after {small} s",
    "optics: the light on {port} is near its lower warning level",
    "platform: memory use is above 8{small}%",
)


def _mesh(intent: Intent, rng: Random) -> tuple[str, ...]:
    pings = [
        str(flow)
        for flow in intent.flows
        if flow.expected == "reachable" and flow.size == PING_SIZE and flow.port in (None, _ECHO_PORT)
    ]
    chosen = set(rng.sample(pings, min(math.ceil(len(pings) * _WATCHED), _MOST_WATCHED)))
    return tuple(name for name in pings if name in chosen)


def _logs(network: Network, start: Evidence, rng: Random) -> Iterable[LogLine]:
    routers = [node for node in network.of_kind("router") if not node.is_foreign]
    for node in rng.choices(routers, k=2 * len(routers)):
        text = rng.choice(_NOISE).format(small=rng.randint(1, 9), port=rng.choice(node.ports).name)
        yield LogLine(ago=rng.randrange(3 * _DAY), machine=node.name, text=text)
    for each in network.adjacencies:
        near, far = sorted((each.a, each.b), key=lambda end: network[end.node].is_foreign)
        said, ago = (
            f"routing: {each.protocol} with {far.node} on {near.interface} is",
            rng.randrange(30, 3 * _DAY),
        )
        has_flapped = rng.random() < 3 / len(network.adjacencies) and not network[near.node].is_foreign
        if str(each) in start.dead or has_flapped:
            yield LogLine(ago=ago, machine=near.node, text=f"{said} down")
        if has_flapped and str(each) not in start.dead:
            yield LogLine(ago=ago - rng.randint(1, 25), machine=near.node, text=f"{said} up")


def draw_records(network: Network, intent: Intent, start: Evidence, rng: Random) -> Records:
    """Without a history. `start` is what is wrong when the work begins."""
    logs = sorted(_logs(network, start, rng), key=lambda each: -each.ago)
    return Records(mesh=_mesh(intent, rng), logs=tuple(logs))


def with_history(records: Records, changes: Iterable[Touched], rng: Random) -> Records:
    """`changes` are the guilty and the innocent ones, in any order."""
    recorded = [
        RecordedChange(
            ago=rng.randrange(3 * _DAY, _DAYS * _DAY) if rng.random() < 0.5 else rng.randrange(20, 3 * _DAY),
            by=rng.choice(_AUTHORS),
            reason=rng.choice(_REASONS),
            touched=tuple(touched),
        )
        for touched in changes
    ]
    return records.model_copy(update={"changes": tuple(sorted(recorded, key=lambda each: -each.ago))})
