"""Sites with two gateways, each with a circuit of its own: campuses and the data centre."""

from collections.abc import Callable

from arena.topologies.production.wan.circuits import attach
from arena.topologies.production.wan.core import Core
from arena.topologies.production.wan.lans import IGNORE_DEAD_LINKS, add_lan
from arena.topologies.production.wan.plan import PREFERRED, STANDBY, Plan, Site
from arena.topologies.production.wan.router import Router

OWN = "own"  # the purpose of the prefix-list of what a site announces


def _gateways(plan: Plan, kind: str) -> Site:
    site = plan.site(kind)
    site.routers = plan.twins(f"{site.name}-gw", "site-gateway", next(plan.asns))
    # The cross link carries what comes to the gateway that has lost its LAN or its circuit.
    plan.session(plan.cable(*site.routers), ["next-hop-self"], ["next-hop-self"])
    for router in site.routers:
        router.sysctl(IGNORE_DEAD_LINKS, 1)
        if plan.rng.random() < 0.6:  # not strict, since hosts' packets come in by the macvlan
            router.sysctl("conf.all.rp_filter", 2)
    return site


def _announce(plan: Plan, core: Core, site: Site, export: Callable[[Router, bool], list[list[str]]]) -> None:
    """`export` gives the clauses for a gateway's announcements, and is told whether that is the primary."""
    for number, (router, home) in enumerate(zip(site.routers, core.homes(), strict=True)):
        subnets = [lan.subnet for lan in site.lans.values()]
        if router.team.shares_policy:
            router.unicast.extend(f"network {subnet}" for subnet in subnets)
        else:
            clause = ["permit", router.match_prefixes("lans", subnets), "set origin igp"]  # it outranks MED
            router.unicast.append(f"redistribute connected route-map {router.route_map('lans', clause)}")
        router.aggregate(site.block)
        router.prefix_list(OWN, [str(site.block)])
        site.checks[number].append((router, OWN))
        inward = router.route_map(
            "wan-in", ["permit", f"set local-preference {(PREFERRED, STANDBY)[number]}"]
        )
        outward = router.route_map("wan-out", *export(router, not number))
        attach(plan, site, router, home, [f"route-map {inward} in", f"route-map {outward} out"])


def add_campus(plan: Plan, core: Core) -> None:
    site, ours = _gateways(plan, "campus"), plan.communities
    is_first = len(plan.of_kind("campus")) == 1
    add_lan(plan, site, "staff", site.routers, ["staff", "staff", "admin"] if is_first else ["staff"])
    if is_first or plan.rng.random() < 0.4:
        add_lan(plan, site, "guest", site.routers[:: plan.rng.choice((1, -1))], ["guest"])

    def export(router: Router, is_primary: bool) -> list[list[str]]:
        community = ours.primary if is_primary else ours.backup
        return [["permit", router.match_prefixes(OWN), f"set community {community}"]]

    _announce(plan, core, site, export)


def add_data_centre(plan: Plan, core: Core) -> None:
    site = _gateways(plan, "data centre")
    front = add_lan(plan, site, "front", site.routers, ["web", "dns", "mail"])
    add_lan(plan, site, "data", site.routers, ["db", "backup"])
    metrics = plan.rng.choice(((10, 20), (50, 200), (100, 500)))

    def export(router: Router, is_primary: bool) -> list[list[str]]:
        metric, shown = f"set metric {metrics[not is_primary]}", f"set community {plan.communities.extranet}"
        return [
            ["permit", router.match_prefixes("extranet", [front.subnet]), shown, metric],
            ["permit", router.match_prefixes(OWN), metric],
        ]

    _announce(plan, core, site, export)
