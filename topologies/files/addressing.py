"""Checks the addresses that a file gives, and fills in the rest."""

from collections.abc import Iterator, Sequence
from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from itertools import chain, combinations
from random import Random

from arena.errors import InputError
from arena.topologies.files.cabling import Member, Segment
from arena.topologies.files.parsed import Plug, Sketch
from arena.topologies.model.values import DEFAULT
from arena.topologies.site.wiring import random_block

_PRIVATE = [IPv4Network(text) for text in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10")]
_UNUSABLE = [IPv4Network(text) for text in ("0.0.0.0/8", "127.0.0.0/8", "224.0.0.0/3")]


def as_address(text: str) -> IPv4Address | None:
    try:
        return IPv4Address(text)
    except ValueError:
        return None


def _is_for_a_machine(address: IPv4Address, subnet: IPv4Network) -> bool:
    return address in subnet and (subnet.prefixlen > 30 or address not in (subnet[0], subnet[-1]))


class Addressing:
    """`of` has the address of each host's and router's interface."""

    def __init__(self, sketch: Sketch, segments: Sequence[Segment], rng: Random) -> None:
        self._sketch, self._rng = sketch, rng
        self.of: dict[Plug, IPv4Interface] = {}
        self._owners: dict[IPv4Address, Member] = {}
        given = [self._given_subnet(segment) for segment in segments]
        known = [(subnet, segment) for subnet, segment in zip(given, segments, strict=True) if subnet]
        for (a, first), (b, second) in combinations(known, 2):
            if a.overlaps(b):
                one, other = (next(m for m in segment if m.plug.address) for segment in (first, second))
                raise InputError(
                    f"{other.where}: {self._describe(other)} overlaps {self._describe(one)}, "
                    "which is on another segment"
                )
        routed = {route.prefix for machine in sketch.machines.values() for route in machine.routes}
        taken = [subnet for subnet, _ in known] + [IPv4Network(text) for text in routed - {DEFAULT}]
        self.spare = self._unused(taken, known[0][0] if known else None)
        length = rng.choice((30, 30, 31))
        transits = (subnet for block in self.spare for subnet in block.subnets(new_prefix=length))
        for segment, subnet in zip(segments, given, strict=True):
            is_transit = [sketch.machines[member.plug.node].kind for member in segment] == ["router"] * 2
            self._fill(segment, subnet or (next(transits) if is_transit else self._new_lan(len(segment))))

    def _describe(self, member: Member) -> str:
        return f"{member.plug.address:.40} of {self._sketch.machines[member.plug.node].title}"

    def _parse(self, member: Member) -> IPv4Interface:
        text, about = member.plug.address or "", f"{member.where}: {self._describe(member)}"
        try:
            address = IPv4Interface(text)
        except ValueError:
            raise InputError(f"{about} is no IPv4 address such as 10.1.0.10/24") from None
        if "/" not in text:
            raise InputError(f"{about} needs a prefix length, as in {text}/24")
        if any(address.network.overlaps(block) for block in _UNUSABLE):
            raise InputError(f"{about} is in a subnet with reserved, loopback or multicast addresses")
        if not _is_for_a_machine(address.ip, address.network):
            raise InputError(f"{about} is the first or last address of its subnet, which no machine can have")
        return address

    def _assign(self, member: Member, address: IPv4Interface) -> None:
        if (owner := self._owners.setdefault(address.ip, member)) is not member:
            names = (self._sketch.machines[each.plug.node].title for each in (owner, member))
            raise InputError(f"{member.where}: {' and '.join(names)} both have the address {address.ip}")
        self.of[member.plug] = address

    def _given_subnet(self, segment: Segment) -> IPv4Network | None:
        given = [member for member in segment if member.plug.address]
        for member in given:
            self._assign(member, self._parse(member))
            if self.of[member.plug].network != self.of[given[0].plug].network:
                raise InputError(
                    f"{member.where}: {self._describe(member)} and {self._describe(given[0])} are in "
                    "different subnets, with no router between them"
                )
        nodes = [member.plug.node for member in segment]
        for member in given:
            if nodes.count(member.plug.node) > 1:
                raise InputError(f"{member.where}: {self._describe(member)} is one of its two on one segment")
        return self.of[given[0].plug].network if given else None

    def _unused(self, taken: list[IPv4Network], near: IPv4Network | None) -> Iterator[IPv4Network]:
        """Subnets of 256 addresses, first from the block that the file uses."""
        home = IPv4Network((near[0], 16), strict=False) if near else IPv4Network(random_block(self._rng))
        blocks = chain([home], (b for each in _PRIVATE for b in each.subnets(new_prefix=16) if b != home))
        for block in blocks:
            inside = [subnet for subnet in taken if subnet.overlaps(block)]
            if not any(subnet.supernet_of(block) for subnet in inside):
                for subnet in self._rng.sample(list(block.subnets(new_prefix=24)), 256):
                    if not any(map(subnet.overlaps, inside)):
                        yield subnet
        raise InputError(f"{self._sketch.where}: its subnets and routes leave no private address unused")

    def _new_lan(self, members: int) -> IPv4Network:
        lengths = [length for length in (24, 24, 25, 26, 27) if 2 ** (32 - length) > 2 * members + 2]
        return self._rng.choice(list(next(self.spare).subnets(new_prefix=self._rng.choice(lengths or [24]))))

    def _fill(self, segment: Segment, subnet: IPv4Network) -> None:
        machines = self._sketch.machines
        # An address that a neighbour routes through must be a router's.
        vias = (as_address(route.via) for member in segment for route in machines[member.plug.node].routes)
        wanted = [via for via in vias if via and _is_for_a_machine(via, subnet)]
        free = (address for address in chain(wanted, subnet.hosts()) if address not in self._owners)
        lacking = [member for member in segment if member.plug not in self.of]
        self._rng.shuffle(lacking)
        for member in sorted(lacking, key=lambda member: machines[member.plug.node].kind == "host"):
            if (address := next(free, None)) is None:
                raise InputError(
                    f"{member.where}: {subnet} has no address left for {machines[member.plug.node].title}, "
                    f"one of {len(segment)} machines on its segment"
                )
            self._assign(member, IPv4Interface((address, subnet.prefixlen)))
