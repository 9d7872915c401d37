"""Which rule of which chain decides about a flow, and how to change that chain in either backend."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from random import Random
from typing import NamedTuple

from arena.faults.catalogue import Incident, on
from arena.faults.site import NoPlace, Site
from arena.protocol import Flow
from arena.topologies.model.boot_files import firewall_files
from arena.topologies.model.firewall import BACKENDS, RULESETS, Chain, Firewall, Hook, Rule
from arena.topologies.model.network import Node
from arena.topologies.model.paths import covers
from arena.topologies.site.decoys import free_table_name

_RULESET = re.compile(r"^[ \t]*(\*filter|table )", re.MULTILINE)


class Checkpoint(NamedTuple):
    """A chain that a flow's first packet passes, and the position of the rule that decides about it."""

    flow: Flow
    node: Node
    chain: Chain
    decider: int | None  # None if it is left to the policy

    @property
    def rule(self) -> Rule | None:
        return None if self.decider is None else self.chain.rules[self.decider]

    @property
    def passes(self) -> bool:
        return (self.rule.action if self.rule else self.chain.policy) == "accept"

    def overruled_by(self, rule: Rule, rng: Random) -> tuple[Rule, ...]:
        """The chain's rules, with `rule` somewhere above the one that used to decide."""
        at = rng.randint(0, len(self.chain.rules) if self.decider is None else self.decider)
        return (*self.chain.rules[:at], rule, *self.chain.rules[at:])


def matches(rule: Rule, flow: Flow, site: Site) -> bool:
    return (
        not (rule.established or rule.iif)
        and (not rule.src or covers(rule.src, site.address(flow.src)))
        and (not rule.dst or covers(rule.dst, site.address(flow.dst)))
        and rule.protocol in (None, flow.protocol)
        and rule.port in (None, flow.port)
    )


def checkpoints(site: Site, flows: Sequence[Flow]) -> Iterator[Checkpoint]:
    for flow, hop in site.crossings(flows):
        node = hop.next_node
        hook: Hook = "input" if node.name == flow.dst else "forward"
        chain = node.firewall.chain(hook) if node.firewall else Chain(hook=hook)
        matching = (at for at, rule in enumerate(chain.rules) if matches(rule, flow, site))
        yield Checkpoint(flow, node, chain, next(matching, None))


def sole_guards(site: Site) -> list[Checkpoint]:
    """Where a blocked flow is stopped, if nothing else would stop it."""
    stops = [[point for point in checkpoints(site, [flow]) if not point.passes] for flow in site.blocked]
    return [points[0] for points in stops if len(points) == 1]


def _undo_in_iptables(wrong: Chain, right: Chain) -> str:
    name = right.hook.upper()
    commands = [f"iptables -P {name} {right.policy.upper()}"] if wrong.policy != right.policy else []
    # From the end, so that each edit leaves the numbers before it alone.
    for change, start, stop, first, last in reversed(
        SequenceMatcher(a=wrong.rules, b=right.rules).get_opcodes()
    ):
        if change != "equal":
            commands += [f"iptables -D {name} {at}" for at in range(stop, start, -1)]
            added = reversed(right.rules[first:last])
            commands += [f"iptables -I {name} {start + 1} {rule.iptables()}" for rule in added]
    return " && ".join(commands)


def saved_with(node: Node, firewall: Firewall) -> dict[str, str]:
    """The file that holds it."""
    path = RULESETS[firewall.backend]
    return {path: firewall_files(node.model_copy(update={"firewall": firewall}))[path]}


def edited(at: Checkpoint, rng: Random, cause: str, **changes: object) -> Incident:
    if any(_RULESET.search(text) for text in at.node.files.values() if at.node.is_scripted):
        raise NoPlace  # it would replace the user's own rules, which the mutations edit
    firewall = at.node.firewall or Firewall(backend=rng.choice(BACKENDS))
    wrong = at.chain.model_copy(update=changes)
    # The whole table is loaded anew, or the rules' handles would show which one came last.
    return on(
        at.node,
        cause=f"{at.node.name} {cause}",
        inject=firewall.with_chain(wrong).command(),
        repair=_undo_in_iptables(wrong, at.chain) if firewall.backend == "iptables" else firewall.command(),
    )._replace(files=saved_with(at.node, firewall.with_chain(wrong)))


def without(chain: Chain, unwanted: Rule | None) -> tuple[Rule, ...]:
    return tuple(rule for rule in chain.rules if rule != unwanted)


def table_for(node: Node, family: str, rng: Random) -> str:
    if not (name := free_table_name(node, family, rng)):
        raise NoPlace
    return f"{family} {name}"


def in_own_table(node: Node, cause: str, table: str, hook: str, options: str, match: str) -> Incident:
    """A new nftables table drops what matches. `options` follow the hook's name in its one chain."""
    chain = f"add chain {table} {hook} {{ type filter hook {hook} {options}; }}"
    inject = f"nft 'add table {table}; {chain}; add rule {table} {hook} {match} counter drop'"
    return on(node, cause=cause, inject=inject, repair=f"nft delete table {table}", guard=lacks_table(table))


def lacks_table(table: str) -> str:
    return f"! nft list table {table} >/dev/null 2>&1"
