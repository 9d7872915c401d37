"""Rate, loss and delay. Each is far past the limit and spares other flows, so chance plays no part."""

from random import Random

from arena.faults.catalogue import Incident, on
from arena.faults.services.edits import NEEDS, services_fault
from arena.faults.site import Site
from arena.topologies.designs.services import BRANCH, EDGE


def _port(site: Site) -> int | None:
    return next(flow.port for flow in site.intent.flows if flow.count > 1)


def _queued(site: Site, cause: str, *commands: str) -> Incident:
    router = site.network[BRANCH]
    dev = f"dev {router.interfaces[0].name}"
    return on(
        router,
        router.interfaces[0],
        cause=f"{router.interfaces[0].name} on {BRANCH} {cause}",
        inject=" && ".join(f"tc {command.format(dev=dev)}" for command in commands),
        repair=f"tc qdisc del {dev} root",
    )


def _impaired(site: Site, how: str) -> Incident:
    return _queued(
        site,
        f"gives udp/{_port(site)} a {how}",
        "qdisc add {dev} root handle 1: htb",
        "class add {dev} parent 1: classid 1:10 htb rate 1gbit quantum 1514",
        f"qdisc add {{dev}} parent 1:10 netem {how}",
        f"filter add {{dev}} parent 1: protocol ip u32 match ip dport {_port(site)} 0xffff flowid 1:10",
    )


@services_fault(layer="tc", needs=(*NEEDS, "tbf"), category="queue", saved=True)
def rate_too_low(site: Site, rng: Random) -> Incident:
    """A shaper passes any single packet, and far too few of a stream."""
    rate = rng.choice(("1mbit", "1544kbit", "2mbit"))
    return _queued(
        site, f"is shaped to {rate}", f"qdisc add {{dev}} root tbf rate {rate} burst 3200 limit 6000"
    )


@services_fault(layer="sampling", needs=(*NEEDS, "counting"), category="firewall", saved=True)
def every_nth_packet_lost(site: Site, rng: Random) -> Incident:
    """A rule that was meant to sample a stream drops the packets that it picks."""
    router, every = site.network[rng.choice((EDGE, BRANCH))], rng.randint(5, 12)
    rule = f"udp dport {_port(site)} numgen inc mod {every} 0 counter drop"
    chain = f"chain forward {{ type filter hook forward priority -10; {rule}; }}"
    return on(
        router,
        cause=f"{router.name} drops one in {every} packets to udp/{_port(site)}",
        inject=f"nft 'table ip sampling {{ {chain}; }}'",
        repair="nft delete table ip sampling",
    )


@services_fault(layer="tc", needs=(*NEEDS, "htb", "netem"), category="queue", saved=True)
def stream_delayed(site: Site, rng: Random) -> Incident:
    """A queue left from a test holds one service's packets for a second."""
    return _impaired(site, "delay 1s")


@services_fault(layer="tc", needs=(*NEEDS, "htb", "netem"), category="queue", saved=True)
def stream_lossy(site: Site, rng: Random) -> Incident:
    """A queue left from a test loses half of one service's packets at random."""
    return _impaired(site, "loss 50%")
