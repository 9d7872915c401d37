"""Cables that have a carrier and lose frames. The loss is in a wire's hidden machine."""

from collections.abc import Iterator
from random import Random

from arena.faults.outside.model import Outside, outside
from arena.protocol import Command
from arena.topologies.model.network import Link, Network, Wire

# The kernel resends by the real clock, so a session that lost some segments would rise and fall by chance.
# Some versions of nft would join two comparisons with != into one that means "or".
_NOT_ROUTING = "meta l4proto { icmp, udp, ipv6-icmp }", "tcp sport { 0-178, 180-65535 } tcp dport != 179"
_COUNTER = "$(ssh {0.node} cat /sys/class/net/{0.interface}/statistics/{1}_packets)"


def _losing(wire: Wire, sides: str, matches: list[str], cause: str) -> Outside:
    near, far = (wire.a, wire.b) if sides[0] == "a" else (wire.b, wire.a)
    rules = "; ".join(f"insert rule netdev wire {side} {match} drop" for side in sides for match in matches)
    mending = "flush table netdev wire; add rule netdev wire a fwd to b; add rule netdev wire b fwd to a"
    lost = f"{_COUNTER.format(near, 'tx')} - {_COUNTER.format(far, 'rx')}"
    return Outside(
        Link(a=wire.a, b=wire.b),
        f"the cable {wire} {cause.format(near=near.node, far=far.node)}",
        (Command(wire.name, f"nft '{rules}'"),),
        (Command(wire.name, f"nft '{mending}'"),),
        (str(wire.a), str(wire.b)),
        f'lost=$(({lost})); ((lost > 0)) && echo "{near} has sent $lost frames that never arrived"',
        "never arrived",
    )


@outside("wires")
def cable_one_way(network: Network, rng: Random) -> Iterator[Outside]:
    """A cable carries frames in one direction only, and both ends keep their carrier."""
    for wire in network.wires:
        yield _losing(wire, rng.choice("ab"), [""], "carries nothing from {near} to {far}")


@outside("wires")
def cable_drops_large_frames(network: Network, rng: Random) -> Iterator[Outside]:
    """A cable loses frames above some size, so that its sessions stay up and pings get through."""
    for wire in network.wires:
        size, sides = rng.randrange(700, 1300), rng.choice(("ab", "ba", "a", "b"))
        matches = [f"meta length gt {size} {traffic}" for traffic in _NOT_ROUTING]
        way = "" if len(sides) > 1 else " from {near} to {far}"
        yield _losing(wire, sides, matches, f"loses packets of more than {size} bytes{way}")


@outside("wires")
def cable_loses_some_flows(network: Network, rng: Random) -> Iterator[Outside]:
    """A cable, often one of several of equal cost, silently loses the traffic of some pairs of addresses."""
    for wire in network.wires:
        chosen = f"jhash ip saddr . ip daddr mod 3 seed {rng.getrandbits(31)} 0"
        matches = [f"{chosen} {traffic}" for traffic in _NOT_ROUTING]
        cause = "loses the packets from {near} to {far} of a third of all pairs of addresses"
        yield _losing(wire, rng.choice("ab"), matches, cause)
