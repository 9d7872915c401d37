"""What a node does to packets outside its filter table: NAT, marks, other programs' tables, and taps."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from arena.protocol import Frozen
from arena.topologies.model.firewall import Rule
from arena.topologies.model.values import Address, Name, Port, Prefix

_TARGETS = {
    "dnat": ("nat", "PREROUTING", "DNAT --to"),
    "snat": ("nat", "POSTROUTING", "SNAT --to"),
    "mark": ("mangle", "PREROUTING", "MARK --set-mark"),
    "notrack": ("raw", "PREROUTING", "CT --notrack"),
}


class Treatment(Frozen):
    """A rule of iptables in one of its other tables."""

    action: Literal["dnat", "snat", "mark", "notrack"]
    src: Prefix | None = None
    dst: Prefix | None = None
    protocol: Literal["tcp", "udp"]
    port: Port
    to: Address | Annotated[int, Field(ge=1, lt=2**32)] | None = None  # the new address, or the mark

    @property
    def table(self) -> str:
        return _TARGETS[self.action][0]

    def __str__(self) -> str:
        _, chain, target = _TARGETS[self.action]
        ends = (f"{flag} {prefix} " for flag, prefix in (("-s", self.src), ("-d", self.dst)) if prefix)
        match = f"{''.join(ends)}-p {self.protocol} --dport {self.port}"
        return f"-A {chain} {match} -j {target} {self.to or ''}".rstrip()


def restorable(treatments: Sequence[Treatment]) -> str:
    """As iptables-restore takes them."""
    lines = []
    for table in dict.fromkeys(each.table for each in treatments):
        lines += [f"*{table}", *(str(each) for each in treatments if each.table == table), "COMMIT"]
    return "".join(f"{line}\n" for line in lines)


class SideTable(Frozen):
    """A table of nftables with one rule."""

    family: Literal["inet", "netdev", "bridge"]
    name: Name
    device: Name | None = None  # on whose way in a netdev table sits
    is_for_input: bool = False  # and not for what is forwarded
    rule: Rule

    def __str__(self) -> str:
        hook = "ingress" if self.device else "input" if self.is_for_input else "forward"
        place = (
            f'device "{self.device}" priority 0'
            if self.device
            else f"priority {10 * (self.family == 'inet')}"
        )
        chain = f"chain {hook} {{\ntype filter hook {hook} {place};\n{self.rule.nftables()}\n}}"
        return f"table {self.family} {self.name} {{\n{chain}\n}}\n"


class Tap(Frozen):
    """The device `name` takes away one host's packets to one TCP port as they come in on `dev`."""

    name: Name
    dev: Name
    src: Address
    port: Port

    @property
    def needs_device(self) -> bool:
        return self.name != "lo"

    def tc(self) -> list[str]:
        match = f"match ip src {self.src}/32 match ip protocol 6 0xff match ip dport {self.port} 0xffff"
        action = f"action mirred egress redirect dev {self.name}"
        return [
            f"qdisc add dev {self.dev} ingress",
            f"filter add dev {self.dev} ingress protocol ip u32 {match} {action}",
        ]
