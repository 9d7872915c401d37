"""Policy by class: between which hosts the healthy network carries nothing but what is listed."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from arena.lab.client import Lab
from arena.protocol import Closed, Expectation
from arena.topologies.model.intent import PING6_SIZE
from arena.topologies.model.network import MTU
from arena.topologies.model.trials import Reach, Trial
from arena.trials.variety import HIGH, LOW, MIDDLE, Variety, some

_MOST_CLASSES = 120  # that are tried, of the closed ones and of the open ones
_NAMED_PORTS = 2  # for one class
_MOST_HOST_PAIRS = 400


class Class(NamedTuple):
    """Hosts of one LAN and role, and hosts of another or the same."""

    sources: Sequence[str]
    destinations: Sequence[str]
    ipv6: bool


def _classes(variety: Variety) -> list[Class]:
    groups = defaultdict(list)
    for host in map(variety.plan.by_name.__getitem__, variety.hosts):
        port, policy = host.interfaces[0], host.firewall.chain("input").policy if host.firewall else "accept"
        for ipv6 in (ipv6 for ipv6, address in ((False, port.address), (True, port.address6)) if address):
            # Nothing says which hosts of a user's lab are alike.
            groups[ipv6, host.name if host.is_scripted else port.subnet, host.role, policy].append(host.name)
    pairs = product(groups.items(), repeat=2)
    return [Class(a, b, key[0]) for (key, a), (other, b) in pairs if key[0] == other[0] and len({*a, *b}) > 1]


def _unnamed(src: str, dst: str, ipv6: bool, variety: Variety, band: range = MIDDLE) -> list[Trial]:
    """TCP and UDP to ports of which nobody knows. The probe has no UDP over IPv6."""
    tcp = Trial(
        src,
        dst,
        "tcp",
        variety.port(band),
        variety.size("tcp"),
        "reachable",
        variety.client_port(),
        ipv6=ipv6,
    )
    return (
        [tcp] if ipv6 else [tcp, tcp._replace(protocol="udp", port=variety.port(band), size=variety.size())]
    )


def learn(lab: Lab, variety: Variety) -> tuple[list[Class], list[Class]]:
    """The closed classes, and the others."""
    classes = _classes(variety)
    tries = [
        (number, trial._replace(expected="blocked"))
        for number, each in enumerate(classes)
        for trial in _unnamed(*variety.covering(each.sources, each.destinations, 2)[0], each.ipv6, variety)
    ]
    outcomes = lab.audit([trial for _, trial in tries])
    arrived = {
        number for (number, _), found in zip(tries, outcomes, strict=True) if found.reach != Reach.NOWHERE
    }
    closed = [each for number, each in enumerate(classes) if number not in arrived]
    return closed, [classes[number] for number in sorted(arrived)]


def stated(closed: Sequence[Class], hosts: Sequence[str]) -> tuple[Closed, ...]:
    """In few lines."""
    targets: dict[tuple[str, bool], set[str]] = defaultdict(set)
    for each in closed:
        for source in each.sources:
            targets[source, each.ipv6].update(each.destinations)
    guarded = {(name, each.ipv6) for each in closed for name in each.destinations}
    for key in guarded.intersection(targets):  # no host calls itself, and so it can share its peers' line
        targets[key].add(key[0])
    callers = defaultdict(list)
    for ipv6, source in product((False, True), hosts):
        if names := targets.get((source, ipv6)):
            callers[tuple(name for name in hosts if name in names), ipv6].append(source)
    return tuple(Closed(tuple(sources), *key) for key, sources in callers.items())


def _pairs(classes: Sequence[Class], variety: Variety) -> Iterator[tuple[str, str, bool]]:
    for each in some(classes, _MOST_CLASSES, variety.rng):
        yield *variety.covering(each.sources, each.destinations, 2)[0], each.ipv6


def must_work(classes: Sequence[Class], variety: Variety) -> Iterator[Trial]:
    for src, dst, ipv6 in _pairs(classes, variety):
        yield from _unnamed(src, dst, ipv6, variety, variety.rng.choice((LOW, MIDDLE, MIDDLE, HIGH)))


def between_all(
    closed: Sequence[Class], others: Sequence[Class], near: Collection[str], variety: Variety
) -> Iterator[Trial]:
    """One large datagram for each pair of hosts, since a fault may be about just one. Where those are too
    many, the pairs with a host in `near` go first.
    """
    fates: tuple[tuple[Sequence[Class], Expectation], ...] = (closed, "blocked"), (others, "reachable")
    pairs = [
        (src, dst, expected)
        for classes, expected in fates
        for each in classes
        for src, dst in product(each.sources, each.destinations)
        if src != dst and not each.ipv6
    ]
    variety.rng.shuffle(pairs)
    for src, dst, expected in sorted(pairs, key=lambda pair: pair[0] not in near and pair[1] not in near)[
        :_MOST_HOST_PAIRS
    ]:
        yield Trial(src, dst, "udp", variety.port(MIDDLE), MTU, expected, variety.client_port())


def must_be_blocked(classes: Sequence[Class], variety: Variety) -> Iterator[Trial]:
    rng, flows = variety.rng, variety.intent.flows
    listed = {(flow.src, flow.dst, flow.protocol, flow.port, flow.ipv6) for flow in flows}
    services = sorted({(f.protocol, f.port) for f in flows if f.port and f.protocol != "dhcp"})
    public = sorted(
        {(flow.src, flow.dst, flow.at) for flow in flows if flow.at and not flow.at[-1].isalpha()}
    )
    for src, dst, ipv6 in _pairs(classes, variety):
        low, high = (_unnamed(src, dst, ipv6, variety, band) for band in (LOW, rng.choice((MIDDLE, HIGH))))
        ping = Trial(src, dst, "icmp", None, PING6_SIZE, "blocked", ipv6=ipv6)
        trials = [*low, *high, ping, ping._replace(protocol="gre")]
        for protocol, port in some(services, _NAMED_PORTS, rng):
            # To a service of the intent, and as if from one, which a stateless filter takes for an answer.
            trials += [
                high[0]._replace(protocol=protocol, port=port),
                high[0]._replace(protocol=protocol, source_port=port),
            ]
        if not ipv6:
            trials += [high[0]._replace(visitor=visitor) for visitor in filter(None, [variety.visitor(src)])]
            trials += [
                each._replace(at=at) for *ends, at in public if ends == [src, dst] for each in (*low, *high)
            ]
        for trial in trials:
            if (src, dst, trial.protocol, trial.port, ipv6) not in listed:
                yield trial._replace(expected="blocked")
