"""Routers that run FRR."""

from collections.abc import Sequence
from random import Random

from arena.topologies.designs.base import Design, Healthy
from arena.topologies.draw import draw_network
from arena.topologies.files.checked import Plan
from arena.topologies.files.parsed import Sketch

_PROTOCOLS = ("ospf", "bgp")


class Routing(Design):
    """FRR routers under OSPF, or under BGP between several systems."""

    name = "routing"
    families = tuple(name for name in Design.families if name != "star")  # one router has nobody to talk to

    def draw(self, topology: str | None, size: str | int, themes: Sequence[str], rng: Random) -> Healthy:
        theme = rng.choice(themes or _PROTOCOLS)
        protocol = theme if theme in _PROTOCOLS else rng.choice(_PROTOCOLS)
        return draw_network(topology or rng.choice(self.families), size, rng, protocol)

    def from_file(self, plan: Plan) -> Sketch:
        return plan.under_protocols
