"""A data centre's fabric. Its parts are in `production.fabric`."""

from collections.abc import Sequence
from random import Random

from arena.errors import InputError
from arena.topologies.designs.base import Design, Healthy
from arena.topologies.model.network import Anycast
from arena.topologies.production.fabric.borders import configure_border, configure_outside
from arena.topologies.production.fabric.clos import SIZES, draw_clos
from arena.topologies.production.fabric.filters import write_filters
from arena.topologies.production.fabric.hosts import draw_hosts
from arena.topologies.production.fabric.intent import draw_intent
from arena.topologies.production.fabric.leaves import configure_leaf
from arena.topologies.production.fabric.notes import notes
from arena.topologies.production.fabric.oddities import draw_oddities
from arena.topologies.production.fabric.spines import configure_spine, configure_super_spine

_PORTS_TRIED = 65  # all of which miss one of four paths less than once in 10^8


class Fabric(Design):
    """A data centre's Clos, with unnumbered eBGP, multipath, EVPN tenants and an anycast service."""

    name = "fabric"
    families = ("clos",)
    has_history = True
    needs = ("frr", "vxlan", "ipv6")
    why_no_requests = "its policy is written for the hosts that it has"

    def draw(self, topology: str | None, size: str | int, themes: Sequence[str], rng: Random) -> Healthy:
        if topology not in (None, *self.families) or not isinstance(size, str):
            raise InputError(
                f"a fabric is always a clos; leave out --topology, and choose a size of {', '.join(SIZES)}"
            )
        plan = draw_clos(size, rng)
        draw_hosts(plan)
        draw_oddities(plan)
        for pod in plan.pods:
            for leaf in pod.leaves:
                configure_leaf(plan, leaf)
            for spine in pod.spines:
                configure_spine(plan, pod, spine)
        for top in plan.supers:
            configure_super_spine(plan, top)
        for border in plan.borders:
            configure_border(plan, border)
        for outer in plan.outside:
            configure_outside(plan, outer)
        write_filters(plan)
        plan.builder.notes += notes(plan)
        anycast = Anycast(address=plan.anycast, servers=tuple(host.name for host in plan.hosts["dns"]))
        network = plan.builder.network(
            "clos", has_real_clients=True, ports_tried=_PORTS_TRIED, anycasts=(anycast,)
        )
        return network, draw_intent(plan)
