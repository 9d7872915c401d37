"""A site that came with another company, and kept its addresses and its OSPF. Two borders translate."""

from arena.topologies.model.frr_conf import OSPF
from arena.topologies.production.wan.circuits import attach
from arena.topologies.production.wan.core import Core, enter_area, join_by_ospf
from arena.topologies.production.wan.lans import add_lan
from arena.topologies.production.wan.pairs import OWN
from arena.topologies.production.wan.plan import Plan


def add_acquired(plan: Plan, core: Core) -> None:
    site, rng, ours = plan.site("acquired"), plan.rng, plan.communities
    borders = plan.twins(f"{site.name}-br", "site-border", next(plan.asns))
    inner = plan.router(f"{site.name}-dist", "site-router", None)
    site.routers = [*borders, inner]
    area, tag, key = rng.randint(1, 60), rng.choice((plan.asn, 100, 999)), rng.choice((plan.secret(), None))
    # The area is no stub. FRR 8.4 may then ignore the routes that the other border redistributes.
    join_by_ospf(plan, plan.cable(*borders), rng.randint(3, 9), 0, key)
    for border, cost in zip(borders, (rng.randint(10, 30), rng.randint(60, 120)), strict=True):
        join_by_ospf(plan, plan.cable(border, inner), cost, area, key)
    for purpose in ("staff", "works"):
        port = add_lan(plan, site, purpose, [inner], ["staff"]).ports[0].interface
        inner.interface(port).append("ip ospf passive")
        enter_area(inner, port, area)
    for number, (border, home) in enumerate(zip(borders, core.homes(), strict=True)):
        metric = (20, 200)[number]
        enter_area(border, "lo", 0)  # so that it stays a border of the area without the cable to its twin
        wanted = border.match_prefixes("corporate", [f"{plan.corporate} le 24"])
        inward = border.route_map("bgp-to-ospf", ["permit", wanted, f"set tag {tag}", f"set metric {metric}"])
        border.frr[OSPF] += [
            f"redistribute bgp route-map {inward}",
            f"default-information originate metric {metric}",
        ]
        # Either check alone keeps the core's routes from coming back, which would be a race between borders.
        own = border.match_prefixes(OWN, [f"{site.block} le 24"])
        outward = border.route_map("ospf-to-bgp", ["deny", f"match tag {tag}"], ["permit", own])
        border.unicast.append(f"redistribute ospf route-map {outward}")
        local = f"match as-path {border.path_list('local', '^$')}"
        rank = f"set community {(ours.primary, ours.backup)[number]}"
        policy = [
            f"prefix-list {border.prefix_list('wan', ['0.0.0.0/0', f'{plan.corporate} le 24'])} in",
            f"route-map {border.route_map('wan-out', ['permit', local, rank])} out",
        ]
        attach(plan, site, border, home, policy)
    plan.notes.append(
        f"{site.name} has an OSPF of its own. Its borders "
        f"redistribute between that and BGP, and give the core's routes the tag {tag}."
    )
