"""The packet filters: of the firewalls, the edges, the data centre and the guests' gateways."""

from collections.abc import Sequence

from arena.topologies.production.wan.branches import BULK_PORT, partner_address
from arena.topologies.production.wan.internet import Internet
from arena.topologies.production.wan.plan import PRIVATE, Plan, Site, address_of
from arena.topologies.production.wan.router import Router
from arena.topologies.production.wan.ruleset import Rule

_ANSWERS = Rule("accept", state="related,established")


def _staff(plan: Plan) -> list[str]:
    return [*plan.subnets("staff"), *plan.subnets("works")]


def _protect(router: Router, *protocols: str) -> None:
    """Without state, which rounds flush. A session would then live or die by which end spoke first."""
    router.ruleset.closed.add("input")
    router.ruleset.sets["peers"] = list(router.peers)
    router.ruleset.chains["input"] += [
        Rule("accept", iif=["lo"]),
        Rule("accept", service="icmp"),
        Rule("accept", "@peers", service="tcp", note="BGP"),
        *(Rule("accept", service=protocol) for protocol in protocols),
    ]


def _firewall(plan: Plan, internet: Internet, number: int) -> None:
    router, nat = internet.firewalls[number], internet.nat
    inside, outside = [internet.inside[number].port], [cable.port for cable in internet.outside[number]]
    web, mail, dns = (address_of(plan.server(role)) for role in ("web", "mail", "dns"))
    _protect(router)
    router.ruleset.closed.add("forward")
    router.ruleset.sets |= {"staff": _staff(plan), "guests": plan.subnets("guest")}
    chains = router.ruleset.chains
    chains["forward"] = [
        _ANSWERS,
        Rule("drop", state="invalid"),
        Rule("outbound", iif=inside, oif=outside),
        Rule("inbound", iif=outside, oif=inside),
    ]
    chains["outbound"] = [
        Rule("from_guests", "@guests"),
        Rule("from_servers", plan.subnets("front")[0]),
        Rule("from_staff", "@staff"),
    ]
    chains["from_guests"] = [Rule("accept", service="tcp/80,443"), Rule("accept", service="udp/7,53")]
    chains["from_servers"] = [
        Rule("accept", mail, service="tcp/25", note="mail relay"),
        Rule("accept", dns, service="udp/53", note="resolver"),
        Rule("accept", service="udp/123"),
    ]
    chains["from_staff"] = [
        Rule("drop", service="tcp/23,25,445", note="never from a desk"),
        Rule("accept", service="tcp/1-1023"),
        Rule("accept", service="udp/7,443"),
        Rule("accept", service="icmp"),
    ]
    chains["inbound"] = [
        Rule("accept", dst=web, service="tcp/80,443", note="public site"),
        Rule("accept", dst=web, service="udp/443"),
        Rule("accept", dst=mail, service="tcp/25"),
    ]
    chains["prerouting"] = [Rule(f"dnat {web}", dst=nat["web"]), Rule(f"dnat {mail}", dst=nat["mail"])]
    chains["postrouting"] = [
        Rule(f"snat {nat['mail']}", mail, oif=outside),
        Rule(f"snat {nat['guest']}", "@guests", oif=outside),
        *(Rule(f"snat {nat['staff']}", block, oif=outside) for block in (plan.corporate, plan.acquired)),
    ]


def _edge(internet: Internet, number: int) -> None:
    router = internet.edges[number]
    _protect(router)
    router.ruleset.sets["spoofed"] = [*PRIVATE, *internet.public]
    router.ruleset.chains["forward"] = [Rule("from_provider", iif=[internet.uplinks[number].port])]
    router.ruleset.chains["from_provider"] = [
        Rule("drop", "@spoofed"),
        Rule("drop", service="udp/19,161,1900,11211", note="amplifiers"),
    ]


def _data_centre(plan: Plan, site: Site, number: int) -> None:
    """Only what leaves by a LAN is checked, since the gateway that delivers it sees both directions."""
    router = site.routers[number]
    web, dns, mail, db, backup = (address_of(plan.server(r)) for r in ("web", "dns", "mail", "db", "backup"))
    admin = next(address_of(host) for host in plan.hosts("staff") if host.role == "admin")
    front, data = site.lans["front"], site.lans["data"]
    _protect(router, "112")
    router.ruleset.sets |= {
        "staff": _staff(plan),
        "partners": [partner_address(each) for each in plan.of_kind("partner")],
        "private": list(PRIVATE),
    }
    chains = router.ruleset.chains
    chains["forward"] = [
        Rule("to_front", oif=[front.ports[number].interface]),
        Rule("to_data", oif=[data.ports[number].interface]),
    ]
    shared = [_ANSWERS, Rule("accept", admin, service="tcp/22", note="admin"), Rule("from_staff", "@staff")]
    chains["to_front"] = [
        *shared,
        Rule("accept", "@partners", web, "tcp/8443", note="partner API"),
        Rule("accept", backup, service="tcp/873"),
        Rule("drop", "@private"),
        Rule("accept", dst=web, service="tcp/80,443"),
        Rule("accept", dst=web, service="udp/443"),
        Rule("accept", dst=mail, service="tcp/25"),
        Rule("drop"),
    ]
    chains["to_data"] = [*shared, Rule("accept", web, db, "tcp/5432"), Rule("drop")]
    chains["from_staff"] = [
        Rule("accept", dst=front.subnet, service="icmp"),
        Rule("accept", service="udp/7"),
        Rule("accept", dst=web, service="tcp/80,443"),
        Rule("accept", dst=dns, service="udp/53"),
        Rule("accept", dst=mail, service="tcp/587,993"),
        Rule("accept", dst=backup, service=f"udp/{BULK_PORT}"),
    ]


def _guests(site: Site, router: Router) -> None:
    lan = site.lans["guest"]
    port = next(end.interface for end in lan.ports if end.node == router.name)
    router.ruleset.sets["private"] = list(PRIVATE)
    chains = router.ruleset.chains
    chains["forward"] = [Rule("from_guests", iif=[port, lan.device]), Rule("to_guests", oif=[port])]
    chains["from_guests"] = [Rule("drop", dst="@private")]
    chains["to_guests"] = [Rule("drop", "@private")]


def allow(routers: Sequence[Router], chain: str, rule: Rule) -> None:
    """Ahead of whatever drops there."""
    for router in routers:
        rules = router.ruleset.chains[chain]
        rules.insert(int(rules[:1] == [_ANSWERS]), rule)


def add_filters(plan: Plan, internet: Internet) -> None:
    for number in range(2):
        _firewall(plan, internet, number)
        _edge(internet, number)
        _data_centre(plan, plan.of_kind("data centre")[0], number)
    for site in plan.of_kind("campus"):
        for router in site.routers:
            if "guest" in site.lans:
                _guests(site, router)
            if plan.rng.random() < 0.5:
                _protect(router, "112")
    for site in plan.of_kind("acquired"):
        _protect(plan.rng.choice(site.routers[:2]), "89")
