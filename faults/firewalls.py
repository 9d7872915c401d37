"""Packet filters. Each kind occurs under iptables and under nftables, whichever the node uses."""

import shlex
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from ipaddress import IPv4Network
from random import Random
from typing import NamedTuple

from arena.faults.catalogue import Incident, fault, on
from arena.faults.site import Site, pick
from arena.protocol import Flow
from arena.topologies.firewall import Chain, Firewall, Hook, Rule
from arena.topologies.network import Node
from arena.topologies.paths import covers
from arena.topologies.policy import BACKENDS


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


def _matches(rule: Rule, flow: Flow, site: Site) -> bool:
    return (
        not (rule.established or rule.iif)
        and (not rule.src or covers(rule.src, site.address(flow.src)))
        and (not rule.dst or covers(rule.dst, site.address(flow.dst)))
        and rule.protocol in (None, flow.protocol)
        and rule.port in (None, flow.port)
    )


def _checkpoints(site: Site, flows: Sequence[Flow]) -> Iterator[Checkpoint]:
    for flow, hop in site.crossings(flows):
        node = hop.next_node
        hook: Hook = "input" if node.name == flow.dst else "forward"
        chain = node.firewall.chain(hook) if node.firewall else Chain(hook=hook)
        matching = (at for at, rule in enumerate(chain.rules) if _matches(rule, flow, site))
        yield Checkpoint(flow, node, chain, next(matching, None))


def _sole_guards(site: Site) -> list[Checkpoint]:
    """Where a blocked flow is stopped, if nothing else would stop it."""
    stops = [[point for point in _checkpoints(site, [flow]) if not point.passes] for flow in site.blocked]
    return [points[0] for points in stops if len(points) == 1]


def _load(firewall: Firewall) -> str:
    return f"{shlex.join(firewall.loader())} <<'END'\n{firewall.ruleset()}END"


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


def _edited(at: Checkpoint, rng: Random, cause: str, **changes: object) -> Incident:
    firewall = at.node.firewall or Firewall(backend=rng.choice(BACKENDS))
    wrong = at.chain.model_copy(update=changes)
    # The whole table is loaded anew, or the rules' handles would show which one came last.
    return on(
        at.node,
        cause=f"{at.node.name} {cause}",
        inject=_load(firewall.with_chain(wrong)),
        repair=_undo_in_iptables(wrong, at.chain) if firewall.backend == "iptables" else _load(firewall),
    )


def _inserted(at: Checkpoint, rule: Rule, rng: Random, cause: str) -> Incident:
    """With `rule` somewhere above the one that used to decide."""
    rules = list(at.chain.rules)
    rules.insert(rng.randint(0, len(rules) if at.decider is None else at.decider), rule)
    return _edited(at, rng, cause, rules=tuple(rules))


def _without(chain: Chain, unwanted: Rule | None) -> tuple[Rule, ...]:
    return tuple(rule for rule in chain.rules if rule != unwanted)


def _service(flow: Flow) -> str:
    return f"{flow.protocol}/{flow.port}" if flow.port else "pings"


@fault(layer="filter")
def default_policy_drop(site: Site, rng: Random) -> Incident | None:
    """A chain that relied on accepting by default now drops by default."""
    at = pick(rng, (point for point in _checkpoints(site, site.pings) if not point.rule))
    return at and _edited(at, rng, f"drops by default in its {at.chain.hook} chain", policy="drop")


@fault(layer="filter")
def rule_order(site: Site, rng: Random) -> Incident | None:
    """An exception stands below the deny rule that it should be an exception to."""
    for at in rng.sample(points := list(_checkpoints(site, site.services)), len(points)):
        rest = list(_without(at.chain, at.rule))
        denials = [
            n for n, rule in enumerate(rest) if rule.action != "accept" and _matches(rule, at.flow, site)
        ]
        if at.rule and denials:
            rest.insert(denials[0] + 1, at.rule)
            return _edited(at, rng, f"allows {_service(at.flow)} only after denying it", rules=tuple(rest))
    return None


@fault(layer="filter")
def port_blocked(site: Site, rng: Random) -> Incident | None:
    """Pings pass, but a rule drops one service's port."""
    if not (at := pick(rng, _checkpoints(site, site.services))):
        return None
    rule = Rule(action="drop", protocol=at.flow.protocol, port=at.flow.port)
    return _inserted(at, rule, rng, f"drops {_service(at.flow)}")


@fault(layer="filter")
def allow_rule_missing(site: Site, rng: Random) -> Incident | None:
    """A firewall that drops by default has lost the rule for something that it should let through."""
    points = _checkpoints(site, site.services)
    at = pick(rng, (point for point in points if point.rule and point.chain.policy == "drop"))
    return at and _edited(at, rng, f"no longer allows {_service(at.flow)}", rules=_without(at.chain, at.rule))


@fault(layer="filter")
def state_rule_missing(site: Site, rng: Random) -> Incident | None:
    """A stateful firewall no longer lets the replies to allowed traffic through."""
    points = _checkpoints(site, site.pings)
    if not (at := pick(rng, (p for p in points if any(rule.established for rule in p.chain.rules)))):
        return None
    rules = tuple(rule for rule in at.chain.rules if not rule.established)
    return _edited(at, rng, "has no rule for established connections", rules=rules)


@fault(layer="filter")
def host_quarantined(site: Site, rng: Random) -> Incident | None:
    """A block on one host's traffic was never lifted."""
    if not (at := pick(rng, _checkpoints(site, site.pings))):
        return None
    rule = Rule(action=rng.choice(("drop", "reject")), src=f"{site.address(at.flow.src)}/32")
    return _inserted(at, rule, rng, f"blocks everything from {at.flow.src}")


@fault(layer="filter")
def large_packets_dropped(site: Site, rng: Random) -> Incident | None:
    """A rule drops long packets, which looks like an MTU fault and is not one."""
    if not (at := pick(rng, _checkpoints(site, site.full_size))):
        return None
    rule = Rule(action="drop", min_length=rng.choice((1000, 1200, 1400)))
    return _inserted(at, rule, rng, f"drops packets of {rule.min_length} bytes or more")


@fault(layer="filter")
def deny_rule_too_broad(site: Site, rng: Random) -> Incident | None:
    """A deny rule that is needed has too short a mask, and catches a LAN that it should not."""
    guard = pick(rng, (point for point in _sole_guards(site) if point.rule and point.rule.src))
    if not guard or not guard.rule or not guard.rule.src or not guard.rule.dst:
        return None
    victims = [
        site.address(point.flow.src)
        for point in _checkpoints(site, site.pings)
        if point.node is guard.node and covers(guard.rule.dst, site.address(point.flow.dst))
    ]
    if not victims:
        return None
    wider, victim = IPv4Network(guard.rule.src), rng.choice(victims)
    while not covers(str(wider), victim):
        wider = wider.supernet()
    wrong = guard.rule.model_copy(update={"src": str(wider)})
    rules = tuple(wrong if rule == guard.rule else rule for rule in guard.chain.rules)
    return _edited(guard, rng, f"denies {wider} where it should deny {guard.rule.src}", rules=rules)


@fault(layer="filter")
def hole_in_deny_rule(site: Site, rng: Random) -> Incident | None:
    """A forgotten exception lets through one flow that policy forbids."""
    if not (at := pick(rng, _sole_guards(site))):
        return None
    flow = at.flow
    rule = Rule(action="accept", src=f"{site.address(flow.src)}/32", protocol=flow.protocol, port=flow.port)
    return _inserted(at, rule, rng, f"lets {_service(flow)} from {flow.src} through")


@fault(layer="filter")
def deny_rule_missing(site: Site, rng: Random) -> Incident | None:
    """The rule that kept the guests from the servers is gone."""
    at = pick(rng, (point for point in _sole_guards(site) if point.rule))
    return at and _edited(at, rng, f"no longer stops {at.flow.src}", rules=_without(at.chain, at.rule))


@fault(layer="filter")
def default_policy_accept(site: Site, rng: Random) -> Incident | None:
    """A firewall that relied on dropping by default now accepts by default."""
    at = pick(rng, (point for point in _sole_guards(site) if not point.rule))
    return at and _edited(at, rng, f"accepts by default in its {at.chain.hook} chain", policy="accept")
