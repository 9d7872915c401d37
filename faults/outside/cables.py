"""Cables that have a carrier and lose frames. The loss is in a wire's hidden machine."""

from collections.abc import Iterator
from random import Random

from arena.faults.outside.model import Outside, outside
from arena.protocol import Command
from arena.topologies.model.network import Link, Network, Wire

# The kernel resends by the real clock, so a session that lost some segments would rise and fall by chance.
# Some versions of nft would join two comparisons with != into one that means "or".
_NOT_ROUTING = "meta l4proto { icmp, udp, ipv6-icmp }", "tcp sport { 0-178, 180-65535 } tcp dport != 179"
_MENDING = "flush table netdev wire; add rule netdev wire a fwd to b; add rule netdev wire b fwd to a"
_EVERYBODY = "255.255.255.255"
_COUNTER = "$(ssh {0.node} cat /sys/class/net/{0.interface}/statistics/{1}_packets)"


def _losing(wire: Wire, sides: str, matches: list[str], cause: str, rng: Random) -> Outside:
    near, far = (wire.a, wire.b) if sides[0] == "a" else (wire.b, wire.a)
    rules = "; ".join(f"insert rule netdev wire {side} {match} drop" for side in sides for match in matches)
    mending = Command(wire.name, f"nft '{_MENDING}'")
    lost, count = f"{_COUNTER.format(near, 'tx')} - {_COUNTER.format(far, 'rx')}", rng.randrange(300, 900)
    return Outside(
        Link(a=near, b=far),
        f"the cable {wire} {cause.format(near=near.node, far=far.node)}",
        (Command(wire.name, f"nft '{rules}'"),),
        (mending,),
        (str(wire.a), str(wire.b)),
        f'lost=$(({lost})); ((lost > 0)) && echo "{near} has sent $lost frames that never arrived"',
        "never arrived",
        (
            Command(wire.name, f"nft insert rule netdev wire {sides[0]} ip daddr {_EVERYBODY} drop"),
            Command(near.node, f"ping -qbn -c{count} -l{count} -W.01 -I {near.interface} {_EVERYBODY}; :"),
            mending,
        ),
    )


def _losing_a_third(wire: Wire, field: str, whose: str, rng: Random) -> Outside:
    chosen = f"jhash {field} mod 3 seed {rng.getrandbits(31)} 0"
    matches = [f"{chosen} {traffic}" for traffic in _NOT_ROUTING]
    return _losing(
        wire, rng.choice("ab"), matches, f"loses the packets from {{near}} to {{far}} {whose}", rng
    )


@outside("wires")
def cable_one_way(network: Network, rng: Random) -> Iterator[Outside]:
    """A cable carries frames in one direction only, and both ends keep their carrier."""
    for wire in network.wires:
        yield _losing(wire, rng.choice("ab"), [""], "carries nothing from {near} to {far}", rng)


@outside("wires")
def cable_drops_large_frames(network: Network, rng: Random) -> Iterator[Outside]:
    """A cable loses frames above some size, so that its sessions stay up and pings get through."""
    for wire in network.wires:
        size, sides = rng.randrange(700, 1300), rng.choice(("ab", "ba", "a", "b"))
        matches = [f"meta length gt {size} {traffic}" for traffic in _NOT_ROUTING]
        way = "" if len(sides) > 1 else " from {near} to {far}"
        yield _losing(wire, sides, matches, f"loses packets of more than {size} bytes{way}", rng)


@outside("wires")
def cable_loses_some_flows(network: Network, rng: Random) -> Iterator[Outside]:
    """A cable, often one of several of equal cost, silently loses the traffic of some pairs of addresses."""
    for wire in network.wires:
        yield _losing_a_third(wire, "ip saddr . ip daddr", "of a third of all pairs of addresses", rng)


@outside("wires")
def cable_loses_some_destinations(network: Network, rng: Random) -> Iterator[Outside]:
    """A line card at a cable's end has lost part of its table, and with it the traffic to some addresses."""
    for wire in network.wires:
        yield _losing_a_third(wire, "ip daddr", "that go to a third of all addresses", rng)


@outside("wires")
def cable_filters_some_sources(network: Network, rng: Random) -> Iterator[Outside]:
    """The carrier of a leased cable takes some of our addresses for forged, and drops what they send."""
    for wire in network.wires:
        yield _losing_a_third(wire, "ip saddr", "that come from a third of all addresses", rng)


@outside("wires")
def cable_drops_udp(network: Network, rng: Random) -> Iterator[Outside]:
    """The carrier of a leased cable takes all UDP for a flood. Pings and sessions get through."""
    for wire in network.wires:
        yield _losing(wire, rng.choice("ab"), ["meta l4proto udp"], "loses all UDP from {near} to {far}", rng)
