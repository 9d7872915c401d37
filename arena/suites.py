"""The named populations of tasks. A suite draws candidates; the gates decide which become tasks."""

from collections import defaultdict
from collections.abc import Sequence
from random import Random
from typing import Any, NamedTuple

from arena.errors import InputError, unknown
from arena.faults.catalogue import Kind
from arena.jobs import JOBS
from arena.jobs.drawing import Draft, Drawing, NoRoom
from arena.jobs.repair import learned, netarena
from arena.jobs.repair.draw import HARD
from arena.settings import DrawSettings
from arena.task import Task
from arena.topologies.designs.base import DESIGNS, Design
from arena.topologies.labs.reading import LabFile


class Suite(NamedTuple):
    name: str
    job: str
    network: str
    summary: str
    size: str = "small"
    own_drawing: Drawing | None = None  # in place of the job's
    max_steps: int | None = None  # that its tasks carry, if not the usual limit
    also_on: tuple[str, ...] = ()  # further networks, with which its own takes turns

    @property
    def design(self) -> Design:
        return DESIGNS[self.network]

    @property
    def drawing(self) -> Drawing:
        return self.own_drawing or JOBS[self.job].drawing

    @property
    def fault_count_weights(self) -> Sequence[int]:
        own = self.drawing.fault_count_weights
        return self.design.fault_count_weights if own is None else own

    def on(self, network: str) -> "Suite":
        offered = [name for name, design in DESIGNS.items() if design.is_offered]
        if network == self.network and not self.also_on:
            return self
        if network not in offered:
            raise unknown("network", network[:60], offered)
        if DESIGNS[network].has_history and self.drawing is SUITES["static"].drawing:
            return SUITES["production"].on(network)  # which is what a repair is there
        if why := self.drawing.objection(DESIGNS[network]):
            raise InputError(f"the suite {self.name} cannot run on the network {network}: {why}")
        steps = SUITES["production"].max_steps if DESIGNS[network].has_history else self.max_steps
        rows = (
            row
            for row in SUITES.values()
            if (row.network, row.drawing, row.also_on) == (network, self.drawing, ())
        )
        return next(
            rows, self._replace(name=f"{self.name}/{network}", network=network, also_on=(), max_steps=steps)
        )

    def takes(self, kind: Kind) -> bool:
        return self.drawing.takes(kind, self.design)

    def draw(
        self, index: int, faults: int, kinds: Sequence[Kind], settings: DrawSettings, rng: Random, **rest: Any
    ) -> Task | None:
        """`rest` are further fields of a `Draft`."""
        sized = settings.model_copy(update={"size": settings.size or self.size})
        try:
            task = self.drawing.draw(Draft(index, self.name, self.design, sized, faults, kinds, **rest), rng)
        except NoRoom:
            return None
        return task.model_copy(update={"max_steps": self.max_steps}) if self.max_steps else task


def _repair(network: str, summary: str) -> Suite:
    return Suite(network, "repair", network, summary)


def _job(job: str, summary: str) -> Suite:
    return Suite(job, job, "static", summary)


_ROWS = [
    _repair("static", "Random networks with static routes, services and policy, and one to five faults."),
    _repair("routing", "FRR routers under OSPF or BGP, with one to three faults."),
    _repair(
        "sdn", "Open vSwitch under an OpenFlow controller, with VLANs and loops, and one to three faults."
    ),
    _repair("services", "Dual-stack sites with NAT, a VXLAN tunnel, DNS and DHCP, and one to three faults."),
    _repair(
        "static",
        "Large networks, one complaint, and three to five faults that mask one another, one of them a trap.",
    )._replace(name="hard", size="large", own_drawing=HARD, max_steps=100),
    Suite(
        "production",
        "oncall",
        "wan",
        "On call for a large, messy WAN or fabric: two to five faults, hazards, and an operator's evidence.",
        max_steps=100,
        also_on=("fabric",),
    ),
    _job("persist", "Machines that boot from files. The repair must hold live, and after a restart."),
    _job("tickets", "One incident or false alarm among other tickets, to be worked by the book."),
    _job("diagnose", "Read-only: report each of up to three faults, or that there is none."),
    _job("change", "A request on a healthy network: attach, publish, isolate, drain or renumber."),
    _job("check", "Write a regression test for an outage, which is tried on hidden variants."),
    _job("chain", "Five to fifteen requests and incidents on one network that is never reset."),
    _repair("netarena", "NetArena's one-router network, with one or two of its faults.")._replace(
        own_drawing=netarena.DRAWING
    ),
]
SUITES = {row.name: row for row in _ROWS}
# A job or a design that has no row yet is a suite too.
SUITES |= {
    name: _job(name, job.__doc__ or "") for name, job in JOBS.items() if all(r.job != name for r in _ROWS)
}
SUITES |= {
    name: _repair(name, design.__doc__ or "")
    for name, design in DESIGNS.items()
    if name not in SUITES and not design.has_history
}


# A user's lab is its own network, so these take the place of the suites that are named with one.
_ON_A_LAB = Suite("lab", "repair", "static", "", own_drawing=learned.DRAWING)
_ON_CALL_FOR_A_LAB = _ON_A_LAB._replace(name="production/lab", own_drawing=learned.ON_CALL, max_steps=100)


def _on_a_lab(name: str, settings: DrawSettings) -> Suite:
    if settings.network or settings.size:
        raise InputError(
            f"{settings.topology} is a lab and is used as it is, so it takes no --network or --size"
        )
    if name == "production":
        return _ON_CALL_FOR_A_LAB
    if SUITES[name].drawing is not SUITES["static"].drawing:
        raise InputError(f"the suite {name} cannot run on a lab; leave out --suite, or give production")
    return _ON_A_LAB


def chosen_suites(settings: DrawSettings) -> list[Suite]:
    """Each that is named, on each network that is named."""
    names, networks = (
        (each,) if isinstance(each, str) else each for each in (settings.suite, settings.network)
    )
    found: list[Suite] = []
    for name in names or ():
        if name not in SUITES:
            raise unknown("suite", name[:60], SUITES)
        if isinstance(settings.topology, LabFile):
            found.append(_on_a_lab(name, settings))
        else:
            found += map(SUITES[name].on, networks or [SUITES[name].network, *SUITES[name].also_on])
    return list({suite.name: suite for suite in found}.values())


def shares_of(settings: DrawSettings) -> list[float]:
    """Of each of `chosen_suites`. A suite's weight is split among its networks."""
    names = (settings.suite,) if isinstance(settings.suite, str) else settings.suite
    if len(settings.weights) != len(names) or not (total := sum(settings.weights)):
        raise InputError(f"weights needs one number for each suite, {len(names)} in all, and one above 0")
    shares: dict[str, float] = defaultdict(float)
    for name, weight in zip(names, settings.weights, strict=True):
        for suite in (own := chosen_suites(settings.model_copy(update={"suite": name}))):
            shares[suite.name] += weight / total / len(own)
    return list(shares.values())


def size_of(settings: DrawSettings) -> str | int | None:
    """None for a mix of suites whose own sizes differ, and for a lab."""
    if isinstance(settings.topology, LabFile):
        return None
    first, *others = {settings.size or suite.size for suite in chosen_suites(settings)}
    return None if others else first
