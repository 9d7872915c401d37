"""The reports that are right about a stage's faults."""

from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import Field

from arena.faults.categories import categories_on
from arena.faults.model import Fault
from arena.jobs.fault_placement import Placed
from arena.protocol import Frozen
from arena.task import Entry, Stage, Task
from arena.topologies.model.network import Network

# The categories of the settings that an interface has. In a report of any other, "-" is right.
NEED_AN_INTERFACE = ("link", "address", "neighbour", "bridge", "mtu", "queue")


class AcceptedReport(Frozen):
    """All the right ways to report one fault. A bare device stands for any interface, "-" for none."""

    places: Annotated[tuple[str, ...], Field(min_length=1)]
    categories: Annotated[tuple[str, ...], Field(min_length=1)]

    @classmethod
    def of(cls, placed: Placed, network: Network) -> Self:
        kind, incident = placed.kind, placed.incident
        listed = categories_on(network)
        categories = [name for name in kind.category.split() if name in listed] or listed
        return cls(places=incident.places or (incident.place,), categories=tuple(categories))

    @property
    def devices(self) -> list[str]:
        return list(dict.fromkeys(place.partition(":")[0] for place in self.places))

    def accepts(self, device: str, interface: str | None, category: str) -> bool:
        is_there = device in self.places or f"{device}:{interface or '-'}" in self.places
        is_there |= not interface and category not in NEED_AN_INTERFACE and device in self.devices
        return is_there and category in self.categories


class ReportedStage(Stage):
    findings: tuple[AcceptedReport, ...] = ()  # one for each fault

    reference_is = "solution"

    def machines_of(self, fault: Fault) -> frozenset[str]:
        return super().machines_of(fault).union(self.findings[self.faults.index(fault)].devices)

    def _accepted(self, with_interfaces: bool) -> Iterator[Entry]:
        for number, each in enumerate(self.findings, start=1):
            places = " or ".join(each.places if with_interfaces else each.devices)
            yield Entry("Accepted findings", f"Fault {number}: {' or '.join(each.categories)} at {places}")

    def check_in(self, task: Task) -> None:
        super().check_in(task)
        if len(self.findings) != len(self.faults):
            raise ValueError(f"a {self.job} task needs one of `findings` for each fault")


class DiagnoseStage(ReportedStage):
    job = "diagnose"
    is_read_only = True
    checks_of_the_fault = ("recall",)

    def entries(self) -> Iterator[Entry]:
        return self._accepted(with_interfaces=True)
