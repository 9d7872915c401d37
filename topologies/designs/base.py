"""What the jobs ask of a type of network. The defaults suit one that is all in the kernel's own tables."""

from collections.abc import Sequence
from random import Random
from typing import ClassVar, NamedTuple

from arena.errors import InputError
from arena.protocol import Command
from arena.registry import Registry
from arena.topologies.draw import draw_network
from arena.topologies.files.checked import Plan
from arena.topologies.files.parsed import Sketch
from arena.topologies.model.boot_files import booting
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import End, Link, Network, Node
from arena.topologies.site.families import FAMILIES
from arena.topologies.site.lans import Move, mirrored

Healthy = tuple[Network, Intent]


class Drain(NamedTuple):
    plan: Network  # with the link shut
    steps: Sequence[Command]  # that move its traffic elsewhere
    is_needed: bool = True  # or just shutting it would do no harm


class Design:
    """A subclass registers itself under its `name`. Its docstring is what `arena list` says of it."""

    name: ClassVar[str]
    families: ClassVar[Sequence[str]] = list(FAMILIES)
    takes_any_size: ClassVar[bool] = False  # daemons would not fit in memory
    fault_count_weights: ClassVar[Sequence[int]] = (5, 3, 2)  # of one fault, of two, and so on
    is_offered: ClassVar[bool] = True  # by --network
    is_traced: ClassVar[bool] = False  # `Paths` knows every flow's way, so a fault can be aimed at one
    has_history: ClassVar[bool] = False  # it has its own unlisted traffic, and a monitoring host
    needs: ClassVar[Sequence[str]] = ()  # of the machine, by the names in arena.lab.features
    why_no_requests: ClassVar[str | None] = None
    borrows: ClassVar[Sequence[str]] = ()  # other suites, or single kinds, whose faults it has too

    def __init_subclass__(cls) -> None:
        DESIGNS.add(cls.name, cls())

    def draw(
        self, topology: str | None, size: str | int, themes: Sequence[str], rng: Random
    ) -> Healthy | None:
        """From a family, a file, or any of `families`. `themes` has that of each kind which may break it."""
        return draw_network(topology or rng.choice(self.families), size, rng)

    def from_file(self, plan: Plan) -> Sketch:
        """What it makes of a topology file. Raises InputError if nothing."""
        if self.has_history:
            raise InputError(f"a {self.name} has its own shape, and takes no file; leave out --topology")
        return plan.sketch

    def saved(self, network: Network) -> Network:
        """The same network, which boots from files."""
        return booting(network)

    def commands_between(self, old: Node, new: Node) -> list[str]:
        """Adds each new route and loads a new firewall, which must come last."""
        lines = [f"ip route replace {route}" for route in new.routes if route not in old.routes]
        return lines + ([new.firewall.command()] if new.firewall and new.firewall != old.firewall else [])

    def steps_between(self, before: Network, after: Network) -> tuple[Command, ...]:
        """One for each machine that differs."""
        pairs = zip(before.nodes, after.nodes, strict=True)
        changes = ((new.name, self.commands_between(old, new)) for old, new in pairs)
        return tuple(Command(name, " && ".join(lines)) for name, lines in changes if lines)

    def prepared(self, network: Network, move: Move, gateway: End) -> Network:
        """Ready to carry a new subnet as it does an old one, once `gateway` has its address there."""
        return mirrored(network, move)

    def with_shut(self, network: Network, link: Link, end: End) -> Network | None:
        """Without a link between routers, if the network can spare it."""
        return None

    def drained(self, network: Network, link: Link) -> Drain | None:
        """None if the link is not one to ask that of."""
        return None


DESIGNS = Registry[Design]("arena.topologies.designs")
