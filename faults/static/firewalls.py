"""Packet filters. Each kind occurs under iptables and under nftables, whichever the node uses."""

from ipaddress import IPv4Network
from random import Random

from arena.faults.catalogue import Incident, fault
from arena.faults.site import Site, choose
from arena.faults.static.firewall_edits import checkpoints, edited, matches, sole_guards, without
from arena.faults.static.other_repairs import in_the_other_backend
from arena.protocol import Flow
from arena.topologies.model.firewall import Rule
from arena.topologies.model.paths import covers


def _service(flow: Flow) -> str:
    return f"{flow.protocol}/{flow.port}" if flow.port else "pings"


@fault(layer="filter", category="firewall", other_repair=in_the_other_backend, saved=True)
def default_policy_drop(site: Site, rng: Random) -> Incident:
    """A chain that relied on accepting by default now drops by default."""
    at = choose(rng, (point for point in checkpoints(site, site.pings) if not point.rule))
    return edited(at, rng, f"drops by default in its {at.chain.hook} chain", policy="drop")


@fault(layer="filter", category="firewall", other_repair=in_the_other_backend)
def rule_order(site: Site, rng: Random) -> Incident | None:
    """An exception stands below the deny rule that it should be an exception to."""
    for at in rng.sample(points := list(checkpoints(site, site.services)), len(points)):
        rest = list(without(at.chain, at.rule))
        denials = [
            n for n, rule in enumerate(rest) if rule.action != "accept" and matches(rule, at.flow, site)
        ]
        if at.rule and denials:
            rest.insert(denials[0] + 1, at.rule)
            return edited(at, rng, f"allows {_service(at.flow)} only after denying it", rules=tuple(rest))
    return None


@fault(layer="filter", category="firewall", other_repair=in_the_other_backend)
def port_blocked(site: Site, rng: Random) -> Incident:
    """Pings pass, but a rule drops one service's port."""
    at = choose(rng, checkpoints(site, site.services))
    rule = Rule(action="drop", protocol=at.flow.protocol, port=at.flow.port)
    return edited(at, rng, f"drops {_service(at.flow)}", rules=at.overruled_by(rule, rng))


@fault(layer="filter", category="firewall", other_repair=in_the_other_backend)
def allow_rule_missing(site: Site, rng: Random) -> Incident:
    """A firewall that drops by default has lost the rule for something that it should let through."""
    points = checkpoints(site, site.services)
    at = choose(rng, (point for point in points if point.rule and point.chain.policy == "drop"))
    return edited(at, rng, f"no longer allows {_service(at.flow)}", rules=without(at.chain, at.rule))


@fault(layer="filter", category="firewall", saved=True)
def state_rule_missing(site: Site, rng: Random) -> Incident:
    """A stateful firewall no longer lets the replies to allowed traffic through."""
    points = checkpoints(site, site.pings)
    at = choose(rng, (p for p in points if any(rule.established for rule in p.chain.rules)))
    rules = tuple(rule for rule in at.chain.rules if not rule.established)
    return edited(at, rng, "has no rule for established connections", rules=rules)


@fault(layer="filter", category="firewall", other_repair=in_the_other_backend, must_be_found=True, saved=True)
def host_quarantined(site: Site, rng: Random) -> Incident:
    """A block on one host's traffic was never lifted."""
    at = choose(rng, checkpoints(site, site.pings))
    rule = Rule(action=rng.choice(("drop", "reject")), src=f"{site.address(at.flow.src)}/32")
    return edited(at, rng, f"blocks everything from {at.flow.src}", rules=at.overruled_by(rule, rng))


@fault(layer="filter", category="firewall", other_repair=in_the_other_backend, must_be_found=True, saved=True)
def large_packets_dropped(site: Site, rng: Random) -> Incident:
    """A rule drops long packets, which looks like an MTU fault and is not one."""
    at = choose(rng, checkpoints(site, site.full_size))
    rule = Rule(action="drop", min_length=rng.choice((1000, 1200, 1400)))
    return edited(
        at, rng, f"drops packets of {rule.min_length} bytes or more", rules=at.overruled_by(rule, rng)
    )


@fault(layer="filter", category="firewall", must_be_found=True, saved=True)
def deny_rule_too_broad(site: Site, rng: Random) -> Incident | None:
    """A deny rule that is needed has too short a mask, and catches a LAN that it should not."""
    guard = choose(rng, (point for point in sole_guards(site) if point.rule and point.rule.src))
    if not guard.rule or not guard.rule.src or not guard.rule.dst:
        return None
    victims = [
        site.address(point.flow.src)
        for point in checkpoints(site, site.pings)
        if point.node is guard.node and covers(guard.rule.dst, site.address(point.flow.dst))
    ]
    wider, victim = IPv4Network(guard.rule.src), choose(rng, victims)
    while not covers(str(wider), victim):
        wider = wider.supernet()
    wrong = guard.rule.model_copy(update={"src": str(wider)})
    rules = tuple(wrong if rule == guard.rule else rule for rule in guard.chain.rules)
    return edited(guard, rng, f"denies {wider} where it should deny {guard.rule.src}", rules=rules)


@fault(layer="filter", category="firewall", other_repair=in_the_other_backend)
def hole_in_deny_rule(site: Site, rng: Random) -> Incident:
    """A forgotten exception lets through one flow that policy forbids."""
    at = choose(rng, sole_guards(site))
    flow = at.flow
    rule = Rule(action="accept", src=f"{site.address(flow.src)}/32", protocol=flow.protocol, port=flow.port)
    return edited(at, rng, f"lets {_service(flow)} from {flow.src} through", rules=at.overruled_by(rule, rng))


@fault(layer="filter", category="firewall", other_repair=in_the_other_backend)
def deny_rule_missing(site: Site, rng: Random) -> Incident:
    """The rule that kept the guests from the servers is gone."""
    at = choose(rng, (point for point in sole_guards(site) if point.rule))
    return edited(at, rng, f"no longer stops {at.flow.src}", rules=without(at.chain, at.rule))


@fault(layer="filter", category="firewall", other_repair=in_the_other_backend, saved=True)
def default_policy_accept(site: Site, rng: Random) -> Incident:
    """A firewall that relied on dropping by default now accepts by default."""
    at = choose(rng, (point for point in sole_guards(site) if not point.rule))
    return edited(at, rng, f"accepts by default in its {at.chain.hook} chain", policy="accept")
