"""What each router filters. Only leaves and borders track connections: an answer may take another spine."""

from collections.abc import Iterator, Sequence

from arena.topologies.production.fabric.plan import (
    ABUSERS,
    DNS,
    ECHO,
    GUARDED,
    HTTPS,
    NTP,
    PARTNER,
    PUBLIC,
    SSH,
    VXLAN,
    Host,
    Leaf,
    Plan,
    Router,
    address,
)
from arena.topologies.production.fabric.rulesets import Chain, Group, Rule, only, ruleset

BACKUP, REPLICATION, FEED = 2049, 4567, 5140
_BGP = 179
_OLD_PORTS = (21, 23, 25, 80, 111, 161, 389, 445, 514, 873, 1433, 3128, 3389, 5672, 5900, 8000, 9200, 11211)
_ANSWERS = Rule("accept", state="established,related")


def _subnets(name: str, hosts: Sequence[Host]) -> Group:
    return Group([host.subnet for host in hosts], name)


def _with_history(
    plan: Plan, rules: Sequence[Rule], purpose: str, about: int, target: str = ""
) -> list[Rule]:
    """Among rules for callers that are gone."""
    rng, mixed = plan.rng, list(rules)
    for prefix in plan.history(purpose, about):
        old = Rule(
            rng.choice(("accept", "accept", "accept", "drop")),
            only(prefix if rng.random() < 0.6 else address(prefix, rng.randint(2, 30))),
            only(target) if target and rng.random() < 0.5 else Group(),
            rng.choice(("tcp", "tcp", "udp")),
            sorted(rng.sample(_OLD_PORTS, rng.choice((1, 1, 2, 3)))),
            comment=ticket(plan),
        )
        mixed.insert(rng.randint(0, len(mixed)), old)
    return mixed


def ticket(plan: Plan) -> str:
    """A rule's comment, if it has one."""
    return f"{plan.rng.choice(('CHG', 'REQ', 'INC'))}-{plan.rng.randint(1000, 9999)}" * (
        plan.rng.random() < 0.5
    )


def _own_traffic(plan: Plan, router: Router) -> Chain:
    """To the router itself."""
    ports = sorted(port.name for port in (*router.up, *router.down))
    tunnels = [Rule("accept", only(plan.loopbacks), protocol="udp", ports=[VXLAN], iif=ports)]
    rules = [
        Rule("accept", iif=["lo"]),
        Rule("accept", protocol="icmp"),
        Rule("accept", protocol="ipv6-icmp"),
        Rule("accept", protocol="tcp", ports=[_BGP]),
        Rule("accept", protocol="tcp", source_port=_BGP),
        *tunnels * isinstance(router, Leaf),
        Rule("accept", _subnets("ops", plan.hosts["ops"]), protocol="tcp", ports=[SSH]),
    ]
    return Chain(_with_history(plan, rules, "management", 14), "drop")


def _allowed(plan: Plan, host: Host) -> Iterator[Rule]:
    """To a guarded host."""
    inside, operators = only(plan.site, PUBLIC), _subnets("ops", plan.hosts["ops"])
    yield Rule("accept", inside, protocol="icmp")
    yield Rule("accept", operators, protocol="tcp", ports=[SSH])
    yield Rule("accept", operators, protocol="udp", ports=[ECHO])
    if host.machine.role == "dns":
        for protocol in ("udp", "tcp"):
            yield Rule("accept", inside, only(plan.anycast), protocol, [DNS])
    for n, each in enumerate(plan.applications, start=1):
        if host.machine.role == "store":
            yield Rule(
                "accept", _subnets(f"backed_up{n}", each.db + each.app), protocol="udp", ports=[BACKUP]
            )
        if host in each.db:
            yield Rule("accept", _subnets(f"apps{n}", each.app), only(host.ip), "tcp", [each.db_port])
            twins = only(*(other.ip for other in each.db if other is not host))
            yield Rule("accept", twins, protocol="udp", ports=[REPLICATION])


def _abusers(plan: Plan, about: int) -> Group:
    return Group(plan.history(f"abusers{about}", about, ABUSERS), "blocklist")


def _leaf_chains(plan: Plan, leaf: Leaf) -> dict[str, Chain]:
    guarded = [host for host in leaf.hosts if host.machine.role in GUARDED]
    forward, chains = [_ANSWERS] * bool(guarded), {}
    for host in leaf.hosts:
        forward.append(Rule(f"from_{host.name}", iif=[host.port]))
        own = (Rule("return", only(prefix)) for prefix in (host.subnet, *host.others))
        chains[f"from_{host.name}"] = Chain([*own, Rule("drop", comment="spoofed")])
    forward.append(Rule("exceptions"))
    chains["exceptions"] = Chain(_with_history(plan, leaf.exceptions, "exceptions", 18, leaf.hosts[0].ip))
    for host in leaf.hosts:
        if host in guarded:
            rules = _with_history(plan, list(_allowed(plan, host)), f"to-{host.machine.role}", 16, host.ip)
            rules.append(Rule(plan.rng.choice(("drop", "drop", "reject"))))
        else:
            jump_hosts = Rule("accept", _subnets("ops", plan.hosts["ops"]), protocol="tcp", ports=[SSH])
            from_offices = [Rule("accept", only(plan.offices), protocol="tcp", ports=[SSH])]
            rules = [
                Rule("drop", _abusers(plan, 12)),
                jump_hosts,
                *from_offices * (host.machine.role == "ops"),
            ]
            rules.append(Rule("drop", protocol="tcp", ports=[SSH]))
        forward.append(Rule(f"to_{host.name}", oif=[host.port]))
        chains[f"to_{host.name}"] = Chain(rules)
    return {"forward": Chain(forward, "accept"), **chains}


def _border_chains(plan: Plan, border: Router) -> dict[str, Chain]:
    outer, inner = ([port.name for port in sorted(side)] for side in (border.down, border.up))
    offices, web, apps = (
        only(plan.offices),
        _subnets("web", plan.hosts["web"]),
        _subnets("apps", plan.hosts["app"]),
    )
    inbound = [
        Rule("accept", dst=web, protocol="tcp", ports=[80, HTTPS]),
        Rule("accept", dst=web, protocol="udp", ports=[HTTPS]),
        Rule("accept", dst=web, protocol="icmp"),
        Rule("accept", offices, protocol="icmp"),
        Rule("accept", offices, _subnets("ops", plan.hosts["ops"]), "tcp", [SSH]),
        Rule("accept", offices, only(plan.site), "udp", [ECHO]),
        Rule("accept", only(PARTNER), apps, "udp", [FEED]),
        *border.exceptions,
    ]
    outbound = [
        Rule("accept", protocol="icmp"),
        Rule("accept", only(PUBLIC), protocol="udp", ports=[ECHO, NTP]),
        Rule("accept", only(plan.site), offices),
        Rule("accept", apps, only(PARTNER), "tcp", [HTTPS]),
    ]
    forged = Rule("drop", Group([plan.site, PUBLIC, plan.loopbacks], "ours"), comment="spoofed")
    forward = [_ANSWERS, Rule("drop", state="invalid"), Rule("inbound", iif=outer)]
    return {
        "forward": Chain([*forward, Rule("outbound", iif=inner, oif=outer)], "drop"),
        "inbound": Chain([forged, Rule("drop", _abusers(plan, 60)), *_with_history(plan, inbound, "in", 50)]),
        "outbound": Chain(_with_history(plan, outbound, "out", 30)),
    }


def write_filters(plan: Plan) -> None:
    for router in plan.routers:
        chains = {"input": _own_traffic(plan, router)}
        if isinstance(router, Leaf):
            chains |= _leaf_chains(plan, router)
        elif router in plan.borders:
            chains |= _border_chains(plan, router)
        elif plan.rng.random() < 0.4:
            continue
        router.machine.rulesets[router.habit.backend] = ruleset(router.habit.backend, chains)
