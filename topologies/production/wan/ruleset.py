"""A packet filter with named chains, sets and NAT, and how each backend spells it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from arena.topologies.model.firewall import Backend

_FILTER_HOOKS = ("input", "forward")
_NAT_HOOKS = {"prerouting": -100, "postrouting": 100}
# A load is one netlink message, which in a user namespace holds 208 KiB. These leave a quarter of it free.
_MOST_RULES = {"iptables": 190, "nftables": 230}
_VERDICTS = ("accept", "drop", "return")


class Rule(NamedTuple):
    action: str  # a verdict, the name of a chain, "snat ADDRESS" or "dnat ADDRESS"
    src: str = ""  # an address, a prefix, or "@" and the name of a set
    dst: str = ""
    service: str = ""  # such as "tcp/80,8000-8080", "icmp" or "112"
    iif: Sequence[str] = ()
    oif: Sequence[str] = ()
    state: str = ""
    note: str = ""


def _any_of(values: Sequence[str]) -> str:
    return values[0] if len(values) == 1 else f"{{ {', '.join(values)} }}"


def _for_nftables(rule: Rule) -> str:
    protocol, _, ports = rule.service.partition("/")
    verb, _, address = rule.action.partition(" ")
    words = (
        rule.iif and f"iifname {_any_of(rule.iif)}",
        rule.oif and f"oifname {_any_of(rule.oif)}",
        rule.src and f"ip saddr {rule.src}",
        rule.dst and f"ip daddr {rule.dst}",
        f"{protocol} dport {_any_of(ports.split(','))}" if ports else protocol and f"ip protocol {protocol}",
        rule.state and f"ct state {rule.state}",
        "counter",
        f"{verb} to {address}" if address else verb if verb in _VERDICTS else f"jump {verb}",
        rule.note and f'comment "{rule.note}"',
    )
    return " ".join(str(word) for word in words if word)


@dataclass
class Ruleset:
    backend: Backend
    sets: dict[str, list[str]] = field(default_factory=dict)
    chains: defaultdict[str, list[Rule]] = field(default_factory=lambda: defaultdict(list))
    closed: set[str] = field(default_factory=set)  # the hooks whose policy is to drop

    def render(self) -> str:
        """Loading it replaces its tables, at any time."""
        nat = [name for name in self.chains if name in _NAT_HOOKS]
        tables = {"filter": [name for name in self.chains if name not in nat], "nat": nat}
        spell = self._nftables if self.backend == "nftables" else self._iptables
        return "".join(f"{line}\n" for name, own in tables.items() if own for line in spell(name, own))

    def size_of(self, rule: Rule) -> int:
        """In the kernel's rules."""
        return 1 if self.backend == "nftables" else sum(1 for _ in self._spread(rule))

    def room(self) -> int:
        rules = (rule for chain in self.chains.values() for rule in chain)
        return _MOST_RULES[self.backend] - sum(map(self.size_of, rules))

    def _policy(self, hook: str) -> str:
        return "drop" if hook in self.closed else "accept"

    def _nftables(self, kind: str, chains: Sequence[str]) -> Iterator[str]:
        table = f"table {'ip' if kind == 'nat' else 'inet'} {kind}"
        yield from (f"add {table}", f"delete {table}", f"{table} {{")
        used = {end for name in chains for rule in self.chains[name] for end in (rule.src, rule.dst)}
        for name, members in self.sets.items():
            if f"@{name}" in used:
                yield from (f"  set {name} {{", "    type ipv4_addr", "    flags interval")
                yield from (f"    elements = {{ {', '.join(members)} }}", "  }")
        for name in chains:
            yield f"  chain {name} {{"
            if name in (*_FILTER_HOOKS, *_NAT_HOOKS):
                priority = _NAT_HOOKS.get(name, 0)
                yield f"    type {kind} hook {name} priority {priority}; policy {self._policy(name)};"
            yield from (f"    {_for_nftables(rule)}" for rule in self.chains[name])
            yield "  }"
        yield "}"

    def _iptables(self, kind: str, chains: Sequence[str]) -> Iterator[str]:
        yield f"*{kind}"
        for name in chains:
            is_hook = name in (*_FILTER_HOOKS, *_NAT_HOOKS)
            yield f":{name.upper()} {self._policy(name).upper() if is_hook else '-'} [0:0]"
        for name in chains:
            yield from (
                f"-A {name.upper()} {each}" for rule in self.chains[name] for each in self._spread(rule)
            )
        yield "COMMIT"

    def _spread(self, rule: Rule) -> Iterator[str]:
        """iptables takes one value of each sort in a rule."""
        protocol, _, ports = rule.service.partition("/")
        verb, _, address = rule.action.partition(" ")
        sources, targets = (self.sets[end[1:]] if end[:1] == "@" else [end] for end in (rule.src, rule.dst))
        for src, dst, iif, oif, port in product(
            sources, targets, rule.iif or [""], rule.oif or [""], ports.split(",")
        ):
            options = {
                "-s": src,
                "-d": dst,
                "-i": iif,
                "-o": oif,
                "-p": protocol,
                "--dport": port.replace("-", ":"),
                "-m conntrack --ctstate": rule.state.upper(),
                "-m comment --comment": rule.note and f'"{rule.note}"',
                "-j": verb.upper(),
                "--to-source" if verb == "snat" else "--to-destination": address,
            }
            yield " ".join(f"{option} {value}" for option, value in options.items() if value)
