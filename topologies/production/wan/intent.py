"""What the network is for: its flows, and the ways that they take."""

from collections.abc import Iterator, Sequence

from arena.topologies.model.intent import Intent, Promise, Way
from arena.topologies.model.network import MTU, End
from arena.topologies.production.builder import Machine
from arena.topologies.production.wan.branches import BULK_PORT
from arena.topologies.production.wan.core import Core
from arena.topologies.production.wan.internet import Internet
from arena.topologies.production.wan.plan import Cable, Plan, Site

ECHO = 7
_MOST_IN_A_MESH = 11

Hosts = Sequence[Machine]


def _names(hosts: Hosts) -> tuple[str, ...]:
    return tuple(sorted(host.name for host in hosts))


def _line(sources: Hosts, destinations: Hosts, service: str, **rest: object) -> Promise:
    protocol, _, port = service.partition("/")
    ends = {"sources": _names(sources), "destinations": _names(destinations)}
    return Promise.model_validate(
        {**ends, "protocol": protocol, "port": port or None, "is_protected": True, **rest}
    )


def _way(rule: str, sources: Hosts, destinations: Hosts, *places: str | End, **rest: object) -> Way:
    ends = {"sources": _names(sources), "destinations": _names(destinations)}
    return Way.model_validate({"rule": rule, **ends, "port": ECHO, "places": places, **rest})


def _promises(plan: Plan, internet: Internet) -> Iterator[Promise]:
    staff, guests, partners = (
        plan.hosts("staff") + plan.hosts("works"),
        plan.hosts("guest"),
        plan.hosts("partner"),
    )
    web, dns, mail, db, backup = ([plan.server(role)] for role in ("web", "dns", "mail", "db", "backup"))
    admin, probes, nat = [host for host in staff if host.role == "admin"], internet.probes, internet.nat
    others = [host for host in staff if host not in admin]
    each_lan = [s.hosts(p)[0] for s in plan.sites for p in ("staff", "works") if p in s.lans]
    mesh = staff if len(staff) <= _MOST_IN_A_MESH else plan.rng.sample(each_lan, min(len(each_lan), 9))
    yield _line(staff, mesh, f"udp/{ECHO}")
    yield _line(staff, web + backup, f"udp/{ECHO}")
    yield _line(each_lan, web + admin, "icmp", size=MTU)
    yield _line(staff, web, "tcp/443")
    yield _line(admin, web, "tcp/80", size=MTU)
    yield _line(staff, dns, "udp/53")
    yield _line(admin, staff, "tcp/22")
    yield _line(staff, mail, "tcp/587")
    yield _line(each_lan, mail, "tcp/993")
    yield _line(each_lan, backup, f"udp/{BULK_PORT}", size=MTU)
    yield _line(admin, web + dns + mail + db + backup, "tcp/22")
    yield _line(web, db, "tcp/5432")
    yield _line(backup, web + mail, "tcp/873")
    yield _line(each_lan + guests, probes, "tcp/443")
    yield _line(admin + guests, probes, "tcp/80", size=MTU)
    yield _line(each_lan + guests, probes[:1], f"udp/{ECHO}")
    yield _line(each_lan, probes[1:], "icmp", size=MTU)
    yield _line(dns, probes, "udp/53")
    yield _line(mail, probes, "tcp/25")
    yield _line(probes, web, "tcp/443", at=nat["web"], size=MTU)
    yield _line(probes, web, "udp/443", at=nat["web"])
    yield _line(probes, mail, "tcp/25", at=nat["mail"])
    yield _line(partners, web, "tcp/8443", is_protected=False)
    yield _line(probes, probes, f"udp/{ECHO}", is_protected=False)
    for sources, destinations, service in (
        (each_lan, db, "tcp/5432"),
        (others + partners, web, "tcp/22"),
        (each_lan + guests, probes[:1], "tcp/25"),
        (guests + partners, each_lan + db, f"udp/{ECHO}"),
        (guests, web, "tcp/443"),
        (admin, guests, f"udp/{ECHO}"),
        (web + db + partners, probes[:1], "tcp/443"),
        (guests, probes[:1], "tcp/22"),
    ):
        yield _line(sources, destinations, service, expected="blocked")
    yield _line(probes, web, "tcp/22", at=nat["web"], expected="blocked")
    yield _line(probes, mail, "tcp/993", at=nat["mail"], expected="blocked")


def _both_ways(sources: Hosts, destinations: Hosts, place: str | End, **rest: object) -> Iterator[Way]:
    for of_answers in (False, True):
        yield _way("prefers", sources, destinations, place, of_answers=of_answers, **rest)


def _ways_of_sites(plan: Plan, core: Core, internet: Internet) -> Iterator[Way]:
    centre, web, backup = plan.of_kind("data centre")[0], [plan.server("web")], [plan.server("backup")]
    offices = [site for site in plan.sites if "staff" in site.lans]
    for site in offices:
        desk = site.hosts("staff")[:1]
        yield from _both_ways(desk, web, site.circuits[0].end)
        if site.kind in ("campus", "acquired"):  # they route the Internet apart from the rest
            yield _way("prefers", desk, internet.probes[:1], site.circuits[0].end)
        for purpose, lan in site.lans.items():
            if lan.device:
                target = internet.probes[:1] if purpose == "guest" else web
                yield _way("prefers", lan.hosts[:1], target, lan.ports[0])
    desk = offices[0].hosts("staff")[:1]
    for purpose, server in (("front", web), ("data", backup)):
        yield from _both_ways(desk, server, centre.circuits[0].end)
        yield _way("prefers", desk, server, centre.lans[purpose].ports[0], of_answers=True)
    # A flow for each pair of the core's routers, up to a few, so that their metrics matter.
    homes: dict[str, Site] = {site.circuits[0].peer.name: site for site in offices if site.kind != "branch"}
    homes = {site.circuits[0].peer.name: site for site in plan.of_kind("branch")[:1]} | homes
    pairs = [(a, b) for a in homes.values() for b in homes.values() if a is not b]
    for a, b in plan.rng.sample(pairs, min(len(pairs), len(core.routers) + 2)):
        hop = core.first_hop(a.circuits[0].peer, b.circuits[0].peer)
        yield _way("prefers", a.hosts("staff")[:1], b.hosts("staff")[:1], hop.end)


def _ways_of_branches(plan: Plan, shortcut: Cable) -> Iterator[Way]:
    a, b = plan.of_kind("branch")[:2]
    here, there, web = a.hosts("staff")[:1], b.hosts("staff")[:1], [plan.server("web")]
    yield from _both_ways(here, there, shortcut.end)
    for desk, other in ((here, b), (there, a)):
        for of_answers in (False, True):
            yield _way("avoids", desk, web, other.routers[0].name, of_answers=of_answers)
    yield _way("prefers", here, [plan.server("backup")], a.circuits[1].end, port=BULK_PORT)


def _ways_of_the_internet(plan: Plan, internet: Internet) -> Iterator[Way]:
    desk, web, probes = plan.hosts("staff")[:1], [plan.server("web")], internet.probes
    firewalls, published = (
        [each.name for each in internet.firewalls],
        {"port": 443, "at": internet.nat["web"]},
    )
    yield _way("crosses", desk + plan.hosts("guest")[:1], probes[:1], *sorted(firewalls))
    yield _way("crosses", probes[:1], web, *sorted(firewalls), **published)
    yield from _both_ways(desk, probes[:1], internet.outside[0][0].end)
    yield from _both_ways(desk, probes[1:], internet.uplinks[0].end)
    yield _way("prefers", probes[:1], web, internet.uplinks[1].end, **published)
    yield _way("prefers", probes[1:], web, internet.outside[0][1].end, **published)
    yield _way("avoids", probes, probes, *sorted(each.name for each in internet.edges))


def intent_of(plan: Plan, core: Core, internet: Internet, shortcut: Cable) -> Intent:
    ways = (
        *_ways_of_the_internet(plan, internet),
        *_ways_of_sites(plan, core, internet),
        *_ways_of_branches(plan, shortcut),
    )
    return Intent(promises=tuple(_promises(plan, internet)), ways=ways)
