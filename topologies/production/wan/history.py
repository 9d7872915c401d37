"""What the years have left, none of which bears on any traffic: old entries, rules, peers and words."""

from random import Random

from arena.topologies.production.habits import leave_leftovers, padded, unused_prefixes
from arena.topologies.production.wan.circuits import ALL_SITES
from arena.topologies.production.wan.core import REFLECTED
from arena.topologies.production.wan.plan import Plan, nth
from arena.topologies.production.wan.router import Router
from arena.topologies.production.wan.ruleset import Rule

_LONG_LISTS = {ALL_SITES: (50, 90), REFLECTED: (40, 70), "inside": (5, 20), "to-firewall": (5, 20)}
_OLD_RULES = {  # the most in each chain, if the ruleset has room
    **{"from_staff": 70, "from_servers": 40, "from_guests": 15, "inbound": 60, "prerouting": 12},
    **{"to_front": 80, "to_data": 70, "from_provider": 130, "input": 12, "legacy": 90},
}
_SERVICES = """
    tcp/21 tcp/22 tcp/389,636 tcp/443 tcp/1433 tcp/1521 tcp/3306 tcp/3389 tcp/5432 tcp/8080 tcp/8443 tcp/9200
    udp/53 udp/161 udp/514 udp/1812,1813 udp/5060 icmp
"""
_REASONS = (
    "payroll ERP CRM scanner badge-reader telephony audit vendor-support monitoring test temp migration"
)
_TUNINGS = (
    ("tcp_keepalive_time", 600),
    ("conf.all.accept_source_route", 0),
    ("conf.all.send_redirects", 0),
    ("icmp_echo_ignore_broadcasts", 1),
    ("tcp_syncookies", 1),
    ("tcp_fin_timeout", 30),
)
_OldRules = dict[tuple[str, tuple[str, ...]], list[tuple[str, Rule]]]  # by the twins' name and their chains


def _old_rule(plan: Plan, chain: str, rng: Random) -> Rule:
    """It names an address that nothing has any more."""
    (subnet,) = unused_prefixes(plan.retired, 1, rng)
    gone = rng.choice((subnet, nth(subnet, rng.randint(2, 30))))
    stranger = f"198.{rng.choice((18, 19))}.{rng.randint(128, 255)}.{rng.randint(1, 254)}"
    service = rng.choice(_SERVICES.split())
    note = rng.choice(("", plan.ticket(), f"{plan.ticket()} {rng.choice(_REASONS.split())}"))
    action = rng.choice(("accept",) * 6 + ("drop",))
    if chain == "from_provider":
        return Rule("drop", stranger, note=note)
    if chain == "legacy":
        live = rng.choice(plan.sites).subnet(rng.randrange(12))
        src, dst = rng.sample((live, gone), 2)
        return Rule(rng.choice(("accept", "drop")), src, dst, service, note=note)
    if chain == "input":
        return Rule("accept", gone, service=rng.choice(("tcp/22", "udp/161", "udp/123")), note=note)
    if chain == "prerouting":
        return Rule(f"dnat {nth(subnet, 9)}", stranger, service=service, note=note)
    if chain == "inbound":
        return Rule(action, rng.choice(("", stranger)), gone, service, note=note)
    if chain.startswith("to_"):
        server = rng.choice(plan.hosts(chain.removeprefix("to_"))).interfaces[0].ip
        return Rule(action, gone, server, service, note=note)
    desk = rng.choice(plan.hosts("staff")).interfaces[0].ip
    return Rule(action, rng.choice(("", desk)), rng.choice((gone, stranger)), service, note=note)


def _age_rules(plan: Plan, router: Router, shared: _OldRules) -> None:
    """Twins were given most of the same rules."""
    rng, ruleset = plan.rng, router.ruleset
    if "staff" in ruleset.sets:
        gone = unused_prefixes(plan.retired, rng.randint(8, 20), rng)
        ruleset.sets["staff"] = padded(ruleset.sets["staff"], gone, rng)
    if "forward" not in ruleset.chains and router.machine.role != "route-reflector":
        ruleset.chains["forward"], ruleset.chains["legacy"] = [Rule("legacy")], []
    chains = tuple(name for name in _OLD_RULES if name in ruleset.chains)
    if (key := (router.name.rstrip("12"), chains)) not in shared:
        counts = {chain: rng.randint(_OLD_RULES[chain] // 2, _OLD_RULES[chain]) for chain in chains}
        shared[key] = [(chain, _old_rule(plan, chain, rng)) for chain in chains for _ in range(counts[chain])]
        rng.shuffle(shared[key])
    room = ruleset.room()
    for chain, rule in shared[key]:
        if rng.random() < 0.9 and (room := room - ruleset.size_of(rule)) >= 0:
            rules = ruleset.chains[chain]
            first, last = bool(rules and rules[0].state), len(rules) - (rules[-1:] == [Rule("drop")])
            rules.insert(rng.randint(first, last), rule)


def _age_lists(plan: Plan, router: Router) -> None:
    rng = plan.rng
    for purpose, entries in router.lists.items():
        is_a_sites = any(site.name == purpose for site in plan.sites)
        count = rng.randint(*_LONG_LISTS.get(purpose, (0, 6 * is_a_sites)))
        # The reflectors let that whole block through, so theirs are exceptions from another.
        gone = unused_prefixes("172.31.0.0/16" if purpose == REFLECTED else plan.retired, count, rng)
        entries[:] = padded(entries, (f"permit {prefix}" for prefix in gone), rng)


def _describe(plan: Plan, router: Router) -> None:
    rng = plan.rng
    for link in plan.builder.links:
        for near, far in ((link.a, link.b), (link.b, link.a)):
            if near.node == router.name and rng.random() < 0.9:
                is_stale = rng.random() < 0.12
                name = f"{far.node.partition('-')[0]}-old" if is_stale else far.node
                words = router.team.description.format(name, rng.randint(10_000, 99_999))
                router.interface(near.interface).insert(0, f"description {words}")


def _leave_oddments(plan: Plan, router: Router) -> None:
    rng = plan.rng
    for prefix in unused_prefixes(plan.retired, rng.choice((0, 0, 1, 3)), rng):
        router.frr[()].append(f"ip route {prefix} {rng.choice(('blackhole', 'reject'))}")
    if not router.peers:
        return
    leave_leftovers(router.frr, router.style, plan.retired, rng)
    if rng.random() < 0.7:
        router.bgp.insert(1, "bgp log-neighbor-changes")
    for prefix in unused_prefixes(plan.retired, rng.choice((0, 0, 1, 2)), rng):
        lines = (f"remote-as {rng.randint(64512, 64599)}", f"description ceased {plan.ticket()}", "shutdown")
        router.bgp.extend(f"neighbor {nth(prefix, 2)} {line}" for line in lines)
    for peer in router.peers:
        if rng.random() < 0.25:
            router.unicast.append(f"neighbor {peer} soft-reconfiguration inbound")


def add_history(plan: Plan) -> None:
    rng, shared = plan.rng, _OldRules()
    for router in (each for each in plan.routers if not each.machine.is_foreign):
        _age_rules(plan, router, shared)
        _age_lists(plan, router)
        for key, value in rng.sample(_TUNINGS, rng.choice((0, 0, 1, 2))):
            router.sysctl(key, value)
        if rng.random() < 0.2:
            (gone,) = unused_prefixes(plan.retired, 1, rng)
            router.setup.append(f"ip rule add pref {rng.randrange(100, 900, 50)} from {gone} lookup 7")
        if router.frr:
            _describe(plan, router)
            _leave_oddments(plan, router)
