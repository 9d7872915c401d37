"""Writes the records. Those of a fault and the innocent ones come from the same words."""

import math
from collections.abc import Iterable, Sequence
from random import Random

from arena.evidence import Evidence
from arena.records import LogLine, RecordedChange, Records
from arena.topologies.model.intent import PING_SIZE, Intent
from arena.topologies.model.network import Adjacency, Link, Network

Touched = Sequence[tuple[str, str]]  # machines, and what on each

_DAY = 24 * 60
_DAYS, _ECHO_PORT = 21, 7
_WATCHED, _MOST_WATCHED = 0.25, 40  # of the pings
_AUTHORS = ("netops", "netops", "netops", "night-shift", "security", "field-team", "contractor", "projects")
_FOR_AN_INCIDENT = "work round an incident"
_REASONS = (
    "planned maintenance",
    "tidy-up",
    "align with the standard",
    "follow-up to an audit",
    "capacity work",
    "asked for by an application team",
    "prepare a migration",
    "finish an earlier change",
    _FOR_AN_INCIDENT,
    "retire old entries",
)
_LOSSY = "link: {port} lost {small} of 60 test packets"
UNCONFIRMED = "zebra: the kernel did not confirm a change of its routes"
_ALERTS = 4  # of a cable that keeps losing them
_NOISE = (
    "ntp: clock stepped by {small}0 ms",
    "platform: fan {small} is above its usual speed",
    "platform: fan {small} is back to normal",
    "backup: configuration archived",
    "snmp: a poll timed out",
    "link: {port} has had {small} input errors in the last hour",
    "link: {port} went down, and came back after {small} s",
    _LOSSY,
    UNCONFIRMED,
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


def as_logged(adjacency: Adjacency, network: Network) -> tuple[str, str]:
    """The machine of ours whose log tells of the adjacency, and what that log calls it."""
    near, far = sorted((adjacency.a, adjacency.b), key=lambda end: network[end.node].is_foreign)
    return near.node, f"{adjacency.protocol} with {far.node} on {near.interface}"


def _logs(network: Network, start: Evidence, rng: Random) -> Iterable[LogLine]:
    routers = [node for node in network.of_kind("router") if not node.is_foreign]
    for node in rng.choices(routers, k=2 * len(routers)):
        text = rng.choice(_NOISE).format(small=rng.randint(1, 9), port=rng.choice(node.ports).name)
        yield LogLine(ago=rng.randrange(3 * _DAY), machine=node.name, text=text)
    for each in network.adjacencies:
        machine, session = as_logged(each, network)
        ago = rng.randrange(30, 3 * _DAY)
        has_flapped = rng.random() < 3 / len(network.adjacencies) and not network[machine].is_foreign
        if str(each) in start.dead or has_flapped:
            yield LogLine(ago=ago, machine=machine, text=f"routing: {session} is down")
        if has_flapped and str(each) not in start.dead:
            yield LogLine(ago=ago - rng.randint(1, 25), machine=machine, text=f"routing: {session} is up")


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


def with_a_stale_route(records: Records, machine: str, rng: Random) -> Records:
    alert = LogLine(ago=rng.randrange(_DAY), machine=machine, text=UNCONFIRMED)
    return records.model_copy(update={"logs": tuple(sorted((*records.logs, alert), key=lambda e: -e.ago))})


def with_a_drained_cable(records: Records, cable: Link, drain: Touched, rng: Random) -> Records:
    """Alerts that go on until now, and the change that answered the first. `cable.a` is the sender."""
    sender = cable.a
    ages = sorted((rng.randrange(10, 90), *rng.sample(range(100, 3 * _DAY), _ALERTS - 1)))
    texts = (_LOSSY.format(port=sender.interface, small=rng.randint(4, 9)) for _ in ages)
    alerts = (LogLine(ago=ago, machine=sender.node, text=text) for ago, text in zip(ages, texts, strict=True))
    ago = max(ages[-1] - rng.randint(15, 60), 5)
    change = RecordedChange(ago=ago, by=rng.choice(_AUTHORS), reason=_FOR_AN_INCIDENT, touched=tuple(drain))
    # Or the session would seem to have gone down at another time.
    downs = {end.node: f"on {end.interface} is down" for end in (cable.a, cable.b)}
    logs = [
        each.model_copy(update={"ago": ago}) if each.text.endswith(downs.get(each.machine, ())) else each
        for each in records.logs
    ]
    return records.model_copy(
        update={
            "logs": tuple(sorted((*logs, *alerts), key=lambda each: -each.ago)),
            "changes": tuple(sorted((*records.changes, change), key=lambda each: -each.ago)),
        }
    )
