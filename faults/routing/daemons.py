"""Routing suites that are off, or overruled, whichever protocol they run."""

from random import Random

from arena.faults.catalogue import Incident
from arena.faults.routing.edits import Edit, edge_routers, frr_fault, host_behind, lan_ports, misconfigured
from arena.faults.site import Site, first
from arena.faults.units import stopped
from arena.topologies.model.network import Node


def _routers(site: Site, rng: Random) -> list[Node]:
    return edge_routers(site, rng, bgp=False) or edge_routers(site, rng, bgp=True)


@frr_fault(category="daemon ospf bgp")
def routing_service_stopped(site: Site, rng: Random) -> Incident:
    """FRR is stopped and disabled on a router."""
    router = first(_routers(site, rng))
    return stopped(router, "frr", f"FRR is stopped on {router.name}")


@frr_fault(category="route", guarded=True)
def static_shadows_learned_route(site: Site, rng: Random) -> Incident | None:
    """A forgotten static route beats the one that a protocol learned, and leads to a host."""
    if len(routers := _routers(site, rng)) < 2:
        return None
    router, other = rng.sample(routers, 2)
    subnet, via = rng.choice(lan_ports(site, other)).subnet, host_behind(site, router, rng).ip
    edit = Edit((), None, f"ip route {subnet} {via}")
    return misconfigured(router, [edit], f"{router.name} has a static route to {subnet} via {via}")
