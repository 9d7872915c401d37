"""The core's side of a site's circuit: what it accepts, how it ranks that, and what it sends."""

from collections.abc import Sequence
from typing import Literal

from arena.topologies.production.wan.plan import PREFERRED, STANDBY, Cable, Plan, Site
from arena.topologies.production.wan.router import Router

Table = Literal["full", "default", "extranet"]
ALL_SITES = "sites"  # the purpose of the prefix-list that some teams share among them


def ranking(plan: Plan, router: Router, *more: str) -> list[list[str]]:
    """The clauses that turn our communities into local preferences. Each also gets the lines of `more`."""
    ours = plan.communities
    ranks = (("primary", ours.primary, PREFERRED), ("backup", ours.backup, STANDBY))
    clauses = [
        ["permit", router.match_community(word, community), f"set local-preference {rank}", *more]
        for word, community, rank in ranks
    ]
    return [*clauses, ["permit", *more]]


def _import(plan: Plan, site: Site, home: Router, prefixes: Sequence[str]) -> list[str]:
    mark = f"set community {plan.communities.site} additive"
    purpose = site.name if home.team.shares_policy else ALL_SITES
    name = home.prefix_list(purpose, prefixes)
    site.checks[len(site.circuits) - 1].append((home, purpose))
    if home.team.shares_policy:
        shared = home.route_map("from-site", *ranking(plan, home, mark))
        return [f"prefix-list {name} in", f"route-map {shared} in"]
    rank = home.route_map("rank", *ranking(plan, home))
    own = home.route_map(f"{site.name}-in", ["permit", home.match_prefixes(purpose), mark, f"call {rank}"])
    return [f"route-map {own} in"]


def _export(plan: Plan, home: Router, table: Table) -> str:
    if table == "extranet":
        clause = ["permit", home.match_community("extranet", plan.communities.extranet), "set community none"]
        return f"route-map {home.route_map('extranet-out', clause)} out"
    default = home.prefix_list("default", ["0.0.0.0/0"])
    if table == "default":
        return f"prefix-list {default} out"
    sites = ["permit", home.match_community("site", plan.communities.site)]
    return f"route-map {home.route_map('full-out', sites, ['permit', home.match_prefixes('default')])} out"


def circuit(plan: Plan, site: Site, router: Router, home: Router) -> Cable:
    site.circuits.append(plan.cable(router, home))
    return site.circuits[-1]


def attach(
    plan: Plan,
    site: Site,
    router: Router,
    home: Router,
    policy: Sequence[str],
    table: Table = "full",
    former_asn: int | None = None,
) -> None:
    """By eBGP. `policy` is that of the site's router, which may know the core by a `former_asn`."""
    cable, rng, asn = circuit(plan, site, router, home), plan.rng, router.machine.asn
    theirs = [*_import(plan, site, home, [f"{site.block} le 24"]), _export(plan, home, table)]
    theirs.append(f"maximum-prefix {rng.choice((8, 10, 12, 20))}")
    if site.kind in ("campus", "data centre"):
        theirs.append(f"filter-list {home.path_list(site.name, f'^{asn}(_{asn})*$')} in")
    if table == "full":
        policy = [*policy, f"maximum-prefix {rng.choice((100, 120, 150))}"]
    both = [f"password {plan.secret()}", *["ttl-security hops 1"] * (rng.random() < 0.3)]
    disguise = [f"local-as {former_asn} no-prepend replace-as"] if former_asn else []
    router.neighbour(cable.next_hop, home.name, [f"remote-as {former_asn or plan.asn}", *both], policy)
    home.neighbour(cable.back.next_hop, router.name, [f"remote-as {asn}", *disguise, *both], theirs)
    plan.adjacency("BGP", cable)


def static_route(cable: Cable, prefix: str, is_primary: bool) -> str:
    """For the core's end of a site's cable. The backup floats above what BGP learns."""
    rank = "tag 10" if is_primary else "tag 20 250"
    return f"ip route {prefix} {cable.back.next_hop} {cable.far.interface} {rank}"


def attach_statically(plan: Plan, site: Site, router: Router, home: Router) -> Cable:
    cable = circuit(plan, site, router, home)
    home.frr[()] += [static_route(cable, lan.subnet, len(site.circuits) == 1) for lan in site.lans.values()]
    mark = f"set community {plan.communities.site}"
    name = home.route_map(
        "static-to-bgp",
        ["permit", "match tag 10", f"set local-preference {PREFERRED}", mark],
        # With the weight of a local route, it would outlast the primary's return.
        ["permit", "match tag 20", f"set local-preference {STANDBY}", "set weight 0", mark],
    )
    if (line := f"redistribute static route-map {name}") not in home.unicast:
        home.unicast.append(line)
    return cable
