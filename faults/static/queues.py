"""Traffic control. Each fault loses every packet of some sort, so that no verdict rests on chance."""

from random import Random

from arena.faults.catalogue import Incident, fault, on
from arena.faults.site import Site, choose
from arena.topologies.model.network import QUEUE_HANDLE
from arena.topologies.model.paths import Hop

_ROOT, _CHILD = f"{QUEUE_HANDLE:x}:", f"{QUEUE_HANDLE + 1:x}:"


def _root_queue(hop: Hop, cause: str, queue: str, *more: str) -> Incident:
    """`queue` takes the place and the handle of the healthy one, and `more` are further commands of tc."""
    port = hop.out
    clearing = [f"qdisc del dev {port.name} root"] * bool(port.queue)
    commands = [*clearing, f"qdisc add dev {port.name} root handle {_ROOT} {queue}", *more]
    healthy = f"replace dev {port.name} root pfifo limit {port.queue}"
    return on(
        hop.node,
        port,
        cause=f"{port.name} on {hop.node.name} {cause}",
        inject=" && ".join(f"tc {command}" for command in commands),
        repair=f"tc qdisc {healthy}" if port.queue else f"tc qdisc del dev {port.name} root",
    )


@fault(layer="tc", needs=("fifo",), category="queue")
def zero_length_queue(site: Site, rng: Random) -> Incident:
    """An interface's queue has room for no packet."""
    hop = choose(rng, site.hops).hop
    return _root_queue(hop, "has a queue of length 0", "pfifo limit 0")


@fault(layer="tc", needs=("tbf",), category="queue")
def shaper_burst_too_small(site: Site, rng: Random) -> Incident:
    """A token bucket is smaller than a full-size packet, which can therefore never be sent."""
    hop = choose(rng, site.crossings(site.full_size)).hop
    burst = rng.choice((1000, 1250, 1400))
    queue = f"tbf rate 100mbit burst {burst} limit 100000"
    return _root_queue(hop, f"has a shaper with a burst of {burst} bytes", queue)


@fault(layer="tc", needs=("htb", "fifo"), category="queue")
def traffic_class_starved(site: Site, rng: Random) -> Incident:
    """A classifier puts one service into a class that can hold no packet."""
    flow, hop = choose(rng, site.crossings(site.services))
    dev = f"dev {hop.out.name}"
    return _root_queue(
        hop,
        f"puts port {flow.port} into a class with no room",
        "htb",
        f"class add {dev} parent {_ROOT} classid {_ROOT}10 htb rate 1mbit",
        f"qdisc add {dev} parent {_ROOT}10 handle {_CHILD} pfifo limit 0",
        f"filter add {dev} parent {_ROOT} protocol ip u32 match ip dport {flow.port} 0xffff flowid {_ROOT}10",
    )


@fault(layer="tc", needs=("mirred",), category="queue", must_be_found=True)
def mirror_redirects(site: Site, rng: Random) -> Incident:
    """A tap that was meant to copy one host's traffic takes it away instead."""
    flow, hop = choose(
        rng, (c for c in site.hops if all(t.dev != c.hop.next_in.name for t in c.hop.next_node.taps))
    )
    node, port, src = hop.next_node, hop.next_in, site.address(flow.src)
    # A device made for the purpose would be the newest on its machine, and so give the fault away.
    tap = node.taps[0].name if node.taps else "lo"
    return on(
        node,
        port,
        cause=f"{port.name} on {node.name} redirects the traffic of {flow.src} to {tap}",
        inject=(
            f"tc qdisc add dev {port.name} ingress && "
            f"tc filter add dev {port.name} ingress protocol ip u32 match ip src {src}/32 "
            f"action mirred egress redirect dev {tap}"
        ),
        repair=f"tc qdisc del dev {port.name} ingress",
    )
