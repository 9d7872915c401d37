"""What a fabric is for. All of it is TCP or UDP, since a ping has no ports and takes one path by chance."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

from arena.topologies.model.intent import Intent, Promise, Way
from arena.topologies.model.network import MTU, End
from arena.topologies.production.fabric.filters import BACKUP, FEED, REPLICATION
from arena.topologies.production.fabric.plan import DNS, ECHO, GUARDED, HTTPS, NTP, SSH, Host, Plan, Router

Hosts = Sequence[Host]


def _names(machines: Iterable[Host | Router]) -> tuple[str, ...]:
    return tuple(each.name for each in machines)


def _works(
    sources: Hosts, targets: Hosts, protocol: Literal["tcp", "udp"], port: int, **rest: Any
) -> Promise:
    rest = {"is_protected": True} | rest
    return Promise(
        sources=_names(sources), destinations=_names(targets), protocol=protocol, port=port, **rest
    )


def _blocked(sources: Hosts, targets: Hosts, protocol: Literal["tcp", "udp"], port: int) -> Promise:
    return _works(sources, targets, protocol, port, expected="blocked")


def _applications(plan: Plan) -> Iterator[Promise]:
    hosts, rng = plan.hosts, plan.rng
    for web, app, db, app_port, db_port in plan.applications:
        yield _works(web + app, web + app, "udp", ECHO, size=MTU)
        yield _works(rng.sample(web, 1), app, "tcp", app_port)
        yield _works(app, db, "tcp", db_port)
        yield _works(db, db, "udp", REPLICATION, size=MTU)
        yield _works(db + app, hosts["store"], "udp", BACKUP, size=MTU)
        yield _blocked(web, db, "tcp", db_port)
        yield _blocked(web + app, db, "udp", ECHO)
        yield _blocked(rng.sample(app, 1), web + db, "tcp", SSH)
    yield _blocked(hosts["web"], hosts["store"], "udp", BACKUP)


def _services(plan: Plan) -> Iterator[Promise]:
    hosts = plan.hosts
    yield _works(hosts["ops"][:1], [host for pod in plan.pods for host in pod.hosts], "udp", ECHO)
    yield _works(hosts["ops"][-1:], [hosts[role][0] for role in ("web", "db")], "tcp", SSH)
    clients = [plan.rng.choice([host for host in pod.hosts if host not in hosts["dns"]]) for pod in plan.pods]
    yield _works(clients, hosts["dns"][:1], "udp", DNS, at=plan.anycast)
    yield _blocked(hosts["app"][:1], hosts["dns"], "udp", ECHO)


def _outside(plan: Plan) -> Iterator[Promise]:
    inet, office, partner, web, app, db, ops = map(
        plan.hosts.__getitem__, ("inet", "office", "partner", "web", "app", "db", "ops")
    )
    yield _works(inet, web, "udp", HTTPS, size=MTU)
    yield _works(inet, web[:1], "tcp", HTTPS)
    yield _works(web, inet, "udp", NTP)
    yield _works(office, app + ops, "udp", ECHO)
    yield _works(office, ops[:1], "tcp", SSH)
    yield _works(partner, app, "udp", FEED, size=MTU)
    yield _works(app[:1], partner, "tcp", HTTPS)
    yield _blocked(inet + partner, app[:2] + ops[:1], "udp", ECHO)
    yield _blocked(inet, ops, "tcp", SSH)
    yield _blocked(db, office, "udp", ECHO)
    yield _blocked(app[:2], inet + partner, "udp", NTP)


def _tenants(plan: Plan) -> Iterator[Promise]:
    for tenant, other in zip(plan.tenants, plan.tenants[1:] + plan.tenants[:1], strict=True):
        yield _works(tenant.hosts, tenant.hosts, "udp", ECHO, size=MTU)
        yield _blocked(tenant.hosts, other.hosts[:2], "udp", ECHO)
    yield _works(tenant.hosts[:1], tenant.hosts[1:2], "tcp", HTTPS)
    yield _blocked(plan.hosts["ops"][:1], [tenant.hosts[0] for tenant in plan.tenants], "udp", ECHO)


def _way(
    rule: Literal["crosses", "avoids", "prefers", "spreads"],
    src: Host,
    dst: Host,
    places: Iterable[str | End],
    port: int = ECHO,
    **rest: Any,
) -> Way:
    return Way(
        rule=rule, sources=(src.name,), destinations=(dst.name,), port=port, places=tuple(places), **rest
    )


def _ways_inside(plan: Plan) -> Iterator[Way]:
    rng, supers, borders = plan.rng, _names(plan.supers), _names(plan.borders)
    answering = [host for pod in plan.pods for host in pod.hosts if host.machine.role not in GUARDED]
    for pod in plan.pods:
        far = [host for host in answering if host not in pod.hosts]
        for leaf in pod.leaves:
            # A leaf with the same AS is the hardest to reach.
            twins = [host for host in far if host.router.machine.asn == leaf.machine.asn]
            yield _way("spreads", leaf.hosts[0], rng.choice(twins or far), leaf.uplinks)
        yield _way("spreads", rng.choice(pod.hosts), rng.choice(far), supers)
        dst = rng.choice([host for host in answering if host in pod.hosts])
        src = rng.choice([host for host in pod.hosts if host.router is not dst.router])
        others = _names(leaf for leaf in pod.leaves if leaf not in (src.router, dst.router))
        yield _way("avoids", src, dst, (*supers, *others))
    yield _way("avoids", rng.choice(plan.pods[-1].hosts), rng.choice(far), borders)
    for tenant in plan.tenants:
        for src, dst in zip(tenant.hosts, tenant.hosts[1:] + tenant.hosts[:1], strict=True):
            yield _way("spreads", src, dst, src.router.uplinks)
    store = plan.hosts["store"][0]
    sender = rng.choice([host for host in plan.hosts["app"] if host not in plan.pod_of(store).hosts])
    yield _way("prefers", sender, store, _names(plan.planes[plan.bulk_plane]), BACKUP)


def _ways_to_anycast(plan: Plan) -> Iterator[Way]:
    servers = plan.hosts["dns"]
    for pod in plan.pods:
        client = plan.rng.choice([host for host in pod.hosts if host not in servers])
        own = [server for server in servers if server in pod.hosts]
        yield _way(
            "prefers" if own else "spreads", client, servers[0], _names(own or servers), DNS, at=plan.anycast
        )


def _ways_outside(plan: Plan) -> Iterator[Way]:
    inet, office, partner, web, app = (
        plan.rng.choice(plan.hosts[r]) for r in ("inet", "office", "partner", "web", "app")
    )
    for_partner = plan.borders[len(plan.outside) - 1]
    for src, dst, port, border in ((inet, web, HTTPS, plan.borders[0]), (partner, app, FEED, for_partner)):
        for of_answers in (False, True):
            yield _way("prefers", src, dst, [border.name], port, of_answers=of_answers)
    yield _way("crosses", office, app, _names(plan.borders))
    yield _way("spreads", office, app, _names(plan.supers))


def draw_intent(plan: Plan) -> Intent:
    return Intent(
        promises=(*_applications(plan), *_services(plan), *_outside(plan), *_tenants(plan)),
        ways=(*_ways_inside(plan), *_ways_to_anycast(plan), *_ways_outside(plan)),
    )
