"""An enterprise's wide-area network, as it is run."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from arena.errors import InputError
from arena.topologies.designs.base import Design, Healthy
from arena.topologies.model.frr_conf import with_one_path
from arena.topologies.production.wan import branches, pairs
from arena.topologies.production.wan.acquired import add_acquired
from arena.topologies.production.wan.core import Core
from arena.topologies.production.wan.filters import add_filters
from arena.topologies.production.wan.history import add_history
from arena.topologies.production.wan.intent import intent_of
from arena.topologies.production.wan.internet import Internet
from arena.topologies.production.wan.notes import notes_on
from arena.topologies.production.wan.oddities import Oddities
from arena.topologies.production.wan.plan import Plan


class _Size(NamedTuple):
    """The least and the most of each."""

    core: tuple[int, int]
    campuses: tuple[int, int]
    acquired: tuple[int, int]
    branches: tuple[int, int]
    static: tuple[int, int]
    partners: tuple[int, int]


_SIZES = {
    "small": _Size((4, 4), (1, 1), (1, 1), (2, 3), (1, 2), (1, 1)),
    "medium": _Size((6, 6), (3, 3), (1, 2), (5, 6), (3, 4), (1, 1)),
    "large": _Size((9, 9), (5, 6), (3, 3), (9, 10), (6, 7), (2, 2)),
}


class Wan(Design):
    """Sites on an IS-IS or OSPF core with route reflectors, behind two firewalls and two providers."""

    name = "wan"
    families = ("wan",)
    has_history = True
    needs = ("frr", "nat", "macvlan")
    why_no_requests = "its policy is written for the sites that it has"

    def draw(self, topology: str | None, size: str | int, themes: Sequence[str], rng: Random) -> Healthy:
        if topology not in (None, *self.families) or not isinstance(size, str):
            raise InputError(
                f"a wan has its own shape; leave out --topology, and choose a size of {', '.join(_SIZES)}"
            )
        counts, plan = _SIZES[size], Plan(rng)
        core = Core(plan, rng.randint(*counts.core))
        internet = Internet(plan, core)
        pairs.add_data_centre(plan, core)
        for add, bounds in (
            (pairs.add_campus, counts.campuses),
            (add_acquired, counts.acquired),
            (branches.add_branch, counts.branches),
            (branches.add_static_site, counts.static),
            (branches.add_partner, counts.partners),
        ):
            for _ in range(rng.randint(*bounds)):
                add(plan, core)
        first, second = plan.of_kind("branch")[:2]
        shortcut = branches.add_shortcut(plan, first, second)
        branches.divert_bulk(plan, first)
        add_filters(plan, internet)
        Oddities(plan, core, internet).add()
        add_history(plan)
        for router in plan.routers:
            router.finish()
        plan.notes[1:1] = notes_on(plan, internet)
        family = f"wan/{core.protocol.lower().replace('-', '')}"
        network = plan.builder.network(family, has_real_clients=True)
        nodes = tuple(map(with_one_path, network.nodes))
        return network.with_all(nodes=nodes), intent_of(plan, core, internet, shortcut)
