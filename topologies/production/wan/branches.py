"""Sites with one router: under BGP or static routes with two circuits, or a partner's with one."""

from arena.topologies.model.values import DEFAULT
from arena.topologies.production.wan.circuits import Table, attach, attach_statically
from arena.topologies.production.wan.core import Core
from arena.topologies.production.wan.lans import IGNORE_DEAD_LINKS, add_lan
from arena.topologies.production.wan.pairs import OWN
from arena.topologies.production.wan.plan import PREFERRED, STANDBY, Cable, Plan, Site, nth
from arena.topologies.production.wan.router import Router
from arena.topologies.production.wan.ruleset import Rule

BULK_PORT = 4873  # of the nightly copies, which keep off one branch's primary circuit


def _office(plan: Plan, kind: str, asn: int | None) -> tuple[Site, Router]:
    site = plan.site(kind)
    site.routers = [plan.router(f"{site.name}-rt", "site-router", asn)]
    # No switch, since nothing could stand in for its cable to the router.
    is_large = len(plan.of_kind("branch", "static")) == 2 or plan.rng.random() < 0.2
    for purpose in ("staff", "works")[: 1 + is_large]:
        add_lan(plan, site, purpose, site.routers, ["staff"])
    return site, site.routers[0]


def _by_communities(plan: Plan, router: Router, number: int) -> list[str]:
    community = (plan.communities.primary, plan.communities.backup)[number]
    word = ("primary", "standby")[number]  # a leftover may be called "backup"
    inward = router.route_map(
        f"{word}-in", ["permit", f"set local-preference {(PREFERRED, STANDBY)[number]}"]
    )
    outward = router.route_map(f"{word}-out", ["permit", f"set community {community}"])
    return [f"route-map {inward} in", f"route-map {outward} out"]


def _by_prepending(router: Router, number: int) -> list[str]:
    asn, wanted = router.machine.asn, router.prefix_list("any", ["0.0.0.0/0 le 32"])
    policy = [f"weight {(300, 100)[number]}", f"prefix-list {wanted} in"]
    if not number:
        return [*policy, f"filter-list {router.path_list('local', '^$')} out"]
    local = f"match as-path {router.path_list('local', '^$')}"
    longer = router.route_map("standby-out", ["permit", local, f"set as-path prepend {asn} {asn}"])
    return [*policy, f"route-map {longer} out"]


def add_branch(plan: Plan, core: Core) -> None:
    """Every other one is of an older vintage, which knows no communities."""
    site, router = _office(plan, "branch", next(plan.asns))
    is_old = len(plan.of_kind("branch")) % 2 == 0
    tables: list[Table] = ["full", "default"]
    table, former_asn = plan.rng.choice(tables), next(plan.asns) if is_old else None
    router.unicast.extend(f"network {lan.subnet}" for lan in site.lans.values())
    for number, home in enumerate(core.homes()):
        policy = _by_prepending(router, number) if is_old else _by_communities(plan, router, number)
        attach(plan, site, router, home, policy, table, former_asn)
    if former_asn:
        plan.notes.append(f"{router.name} still knows the core by its former AS number, {former_asn}.")


def add_shortcut(plan: Plan, a: Site, b: Site) -> Cable:
    """A cable between two branches, for their own traffic alone."""
    cable, policies = plan.cable(a.routers[0], b.routers[0]), []
    for site, other in ((a, b), (b, a)):
        router = site.routers[0]
        lines = ["set community no-export", "set weight 500"]
        inward = router.route_map(f"{other.name}-in", ["permit", *lines])
        own = router.prefix_list(OWN, [f"{site.block} le 24"])
        policies.append([f"route-map {inward} in", f"prefix-list {own} out"])
    plan.session(cable, policies[0], policies[1])
    plan.notes.append(f"{cable.end} -- {cable.far} is only for traffic between {a.name} and {b.name}.")
    return cable


def divert_bulk(plan: Plan, site: Site) -> None:
    router, backup, table = site.routers[0], site.circuits[1], plan.rng.randrange(10, 250, 10)
    router.sysctl(IGNORE_DEAD_LINKS, 1)
    subnet = site.lans["staff"].subnet
    router.setup += [
        f"ip route add default via {backup.next_hop} dev {backup.port} table {table}",
        f"ip rule add pref 1000 from {subnet} ipproto udp dport {BULK_PORT} lookup {table}",
    ]
    plan.notes.append(f"{site.name} sends its nightly copies (udp/{BULK_PORT}) by its backup circuit.")


def add_static_site(plan: Plan, core: Core) -> None:
    site, router = _office(plan, "static", None)
    primary, backup = (attach_statically(plan, site, router, home) for home in core.homes())
    if plan.rng.random() < 0.5:
        router.frr[()] += [
            f"ip route {DEFAULT} {primary.next_hop} {primary.port}",
            f"ip route {DEFAULT} {backup.next_hop} {backup.port} {plan.rng.choice((10, 200, 240))}",
        ]
    else:  # it has no daemons
        router.machine.loopback = None
        router.sysctl(IGNORE_DEAD_LINKS, 1)
        router.setup += [
            f"ip route add default via {cable.next_hop} dev {cable.port} metric {metric}"
            for cable, metric in ((primary, 10), (backup, plan.rng.choice((20, 100, 500))))
        ]
    router.sysctl("conf.all.rp_filter", plan.rng.choice((1, 2)))


def partner_address(site: Site) -> str:
    """Behind which its hosts are hidden."""
    return nth(site.subnet(15), 10)


def add_partner(plan: Plan, core: Core) -> None:
    site = plan.site("partner")
    router = plan.router(f"{site.name}-xr", "extranet-router", next(plan.asns))
    site.routers = [router]
    lan, pool = add_lan(plan, site, "partner", [router], ["partner"]), site.subnet(15)
    router.frr[()].append(f"ip route {pool} blackhole")
    router.unicast.append(f"network {pool}")
    inward, outward = router.prefix_list("wan", [f"{plan.corporate} le 24"]), router.prefix_list(OWN, [pool])
    policy = [f"prefix-list {inward} in", f"prefix-list {outward} out"]
    attach(plan, site, router, core.homes(1)[0], policy, "extranet")
    hiding = Rule(f"snat {partner_address(site)}", lan.subnet, oif=[site.circuits[0].port])
    router.ruleset.chains["postrouting"].append(hiding)
    plan.notes.append(
        f"{site.name} is a partner's site, with one circuit. {router.name} hides {lan.subnet} behind "
        f"{partner_address(site)}, announces {pool}, and is sent only the routes that are for partners."
    )
