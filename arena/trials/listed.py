"""The intent's own flows, as other clients would send them."""

from collections.abc import Iterator

from arena.topologies.model.intent import PING6_SIZE, Promise
from arena.topologies.model.network import MTU
from arena.topologies.model.trials import Trial
from arena.trials.variety import HIGH, LOW, MIDDLE, Variety, some

_MOST_PAIRS = 400  # for all the promises together
_LOUD_SIZE = 1400  # more than a bystander gets of anything else meanwhile
_MOST_BYSTANDERS = 60


def _must_work(trial: Trial, variety: Variety) -> Iterator[Trial]:
    for size in (variety.size(trial.protocol), MTU if trial.size < MTU else PING6_SIZE):
        yield trial._replace(size=size, source_port=variety.client_port() if trial.port else None)
    if trial.is_by_name:
        yield trial
    if not trial.port and not trial.ipv6 and (visitor := variety.visitor(trial.src)):
        yield trial._replace(visitor=visitor)


def _must_be_blocked(trial: Trial, variety: Variety) -> Iterator[Trial]:
    bands = (LOW, MIDDLE, HIGH) if trial.port else (None, None)
    for band, size in zip(bands, (trial.size, variety.size(), variety.size()), strict=False):
        yield trial._replace(size=size, source_port=variety.port(band) if band else None)


def _trial(promise: Promise, src: str, dst: str) -> Trial:
    assert promise.protocol != "dhcp"
    traffic = promise.protocol, promise.port, promise.size, promise.expected
    return Trial(src, dst, *traffic, at=promise.at, ipv6=promise.ipv6)


def variants(variety: Variety) -> Iterator[Trial]:
    promises = [promise for promise in variety.intent.promises if promise.protocol != "dhcp"]
    fates: dict[tuple[object, ...], set[str]] = {}
    for flow in variety.intent.flows:
        fates.setdefault((flow.src, flow.dst, flow.protocol, flow.port, flow.at, flow.ipv6), set()).add(
            flow.expected
        )
    share = max(4, _MOST_PAIRS // max(len(promises), 1))
    for promise in some(promises, _MOST_PAIRS // 4, variety.rng):
        for src, dst in variety.covering(promise.sources, promise.destinations, share):
            trial = _trial(promise, src, dst)
            if len(fates[src, dst, trial.protocol, trial.port, trial.at, trial.ipv6]) > 1:
                yield trial  # its size decides, and the intent does not say where
            else:
                yield from (_must_work if promise.expected == "reachable" else _must_be_blocked)(
                    trial, variety
                )


def unprompted(variety: Variety) -> Iterator[Trial]:
    """A ping to each host from another LAN, before that host has sent anything."""
    subnets = {name: subnet for subnet, hosts in variety.lans.items() for name in hosts}
    pings = (
        f for f in variety.intent.flows if f.protocol == "icmp" and f.expected == "reachable" and not f.ipv6
    )
    callers = {f.dst: f.src for f in pings if f.dst in subnets and subnets.get(f.src) != subnets[f.dst]}
    return (
        Trial(src, dst, "icmp", None, PING6_SIZE, "reachable", is_cold=True) for dst, src in callers.items()
    )


def overheard(variety: Variety) -> Iterator[Trial]:
    """For each host with a neighbour on its LAN, a ping that is not for that neighbour."""
    pings: dict[str, list[str]] = {}
    for flow in variety.intent.flows:
        if flow.protocol == "icmp" and flow.expected == "reachable" and not flow.ipv6:
            pings.setdefault(flow.src, []).append(flow.dst)
    neighbours = [
        pair for hosts in variety.lans.values() for pair in zip(hosts, hosts[1:] + hosts[:1], strict=True)
    ]
    neighbours = [(a, b) for a, b in neighbours if a != b]
    for src, bystander in some(neighbours, _MOST_BYSTANDERS, variety.rng):
        lan = variety.lans[variety.plan[src].interfaces[0].subnet]
        if remote := [dst for dst in pings.get(src, ()) if dst not in lan]:
            yield Trial(
                src, variety.rng.choice(remote), "icmp", None, _LOUD_SIZE, "reachable", bystander=bystander
            )
