"""A packet filter with named chains and sets, as nftables and iptables spell it: one rule in each line."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from arena.topologies.model.firewall import Backend

_VERDICTS = ("accept", "drop", "reject", "return")


class Group(NamedTuple):
    """Prefixes that do not overlap. With a name it is a set, where the backend has those."""

    members: Sequence[str] = ()
    name: str = ""


class Rule(NamedTuple):
    action: str  # a verdict, or a chain
    src: Group = Group()
    dst: Group = Group()
    protocol: str = ""
    ports: Sequence[int] = ()
    source_port: int | None = None
    iif: Sequence[str] = ()
    oif: Sequence[str] = ()
    state: str = ""
    comment: str = ""


class Chain(NamedTuple):
    rules: Sequence[Rule]
    policy: str = ""  # only those named after a hook have one


def only(*members: str) -> Group:
    return Group(members)


def _any_of(values: Sequence[object]) -> str:
    return str(values[0]) if len(values) == 1 else f"{{ {', '.join(map(str, values))} }}"


def _nft_rule(rule: Rule) -> str:
    sides = {"iifname": rule.iif, "oifname": rule.oif}
    words = [f"{key} {_any_of([*map(json.dumps, names)])}" for key, names in sides.items() if names]
    for key, group in (("saddr", rule.src), ("daddr", rule.dst)):
        if group.members:
            words.append(f"ip {key} {f'@{group.name}' if group.name else _any_of(group.members)}")
    if rule.ports:
        words.append(f"{rule.protocol} dport {_any_of(rule.ports)}")
    elif rule.source_port:
        words.append(f"{rule.protocol} sport {rule.source_port}")
    elif rule.protocol:
        words.append(f"meta l4proto {rule.protocol}")
    words += [f"ct state {rule.state}"] * bool(rule.state)
    words.append(f"counter {'jump ' * (rule.action not in _VERDICTS)}{rule.action}")
    return " ".join(words + [f'comment "{rule.comment}"'] * bool(rule.comment))


def _nftables(chains: Mapping[str, Chain]) -> Iterator[str]:
    yield from ("add table inet filter", "delete table inet filter", "table inet filter {")
    groups = (group for chain in chains.values() for rule in chain.rules for group in (rule.src, rule.dst))
    for name, members in {group.name: group.members for group in groups if group.name}.items():
        yield from (f"  set {name} {{", "    type ipv4_addr", "    flags interval")
        yield from (f"    elements = {{ {', '.join(members)} }}", "  }")
    for name, chain in chains.items():
        yield f"  chain {name} {{"
        if chain.policy:
            yield f"    type filter hook {name} priority 0; policy {chain.policy};"
        yield from (f"    {_nft_rule(rule)}" for rule in chain.rules)
        yield "  }"
    yield "}"


def _iptables_rules(rule: Rule) -> Iterator[str]:
    rest = [f"-p {rule.protocol}"] * bool(rule.protocol)
    if rule.ports:
        option = "--dport" if len(rule.ports) == 1 else "-m multiport --dports"
        rest.append(f"{option} {','.join(map(str, rule.ports))}")
    rest += [f"--sport {rule.source_port}"] * bool(rule.source_port)
    rest += [f"-m conntrack --ctstate {rule.state.upper()}"] * bool(rule.state)
    rest += [f'-m comment --comment "{rule.comment}"'] * bool(rule.comment)
    lists = {"-i": rule.iif, "-o": rule.oif, "-s": rule.src.members, "-d": rule.dst.members}
    for words in product(*([f"{key} {each}" for each in values] for key, values in lists.items() if values)):
        yield " ".join([*words, *rest, f"-j {rule.action.upper()}"])


def _iptables(chains: Mapping[str, Chain]) -> Iterator[str]:
    yield "*filter"
    yield from (f":{name.upper()} {chain.policy.upper() or '-'} [0:0]" for name, chain in chains.items())
    for name, chain in chains.items():
        rules = (rule for rule in chain.rules if rule.protocol != "ipv6-icmp")  # it sees only IPv4
        yield from (f"-A {name.upper()} {text}" for rule in rules for text in _iptables_rules(rule))
    yield "COMMIT"


def ruleset(backend: Backend, chains: Mapping[str, Chain]) -> str:
    """Text that replaces the whole filter in one transaction."""
    return "".join(f"{line}\n" for line in (_nftables if backend == "nftables" else _iptables)(chains))
