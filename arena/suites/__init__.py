"""The named populations of tasks. A suite draws candidates; the gates decide which become tasks."""

from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple

from arena.faults.catalogue import Kind
from arena.faults.categories import reportable
from arena.jobs import fault_placement
from arena.jobs.chain import draw as chain
from arena.jobs.change import draw as change
from arena.jobs.change.requests import REQUESTS
from arena.jobs.check import draw as check
from arena.jobs.diagnose import draw as diagnose
from arena.jobs.persist import draw as persist
from arena.jobs.repair import hard
from arena.jobs.tickets import draw as tickets
from arena.settings import DrawSettings
from arena.suites import netarena, routing, sdn, services
from arena.task import Task
from arena.topologies.files.checked import Plan
from arena.topologies.files.parsed import Sketch
from arena.topologies.site.families import FAMILIES

# From the task's index, the number of faults, the kinds allowed, the options and the dice.
Drawing = Callable[[int, int, Sequence[Kind], DrawSettings, Random], Task | None]


class Suite(NamedTuple):
    summary: str
    topologies: Sequence[str]
    draw: Drawing
    fault_count_weights: Sequence[int]  # of one fault, of two, and so on
    borrows: Sequence[str] = ()  # other suites, or single kinds, whose faults it has too
    # What it makes of a topology file, or an InputError that says why nothing. None if it takes no file.
    from_file: Callable[[Plan], Sketch] | None = None
    requests: Sequence[str] = ()  # kinds of change, which --kind takes too
    takes_any_size: bool = False  # daemons would not fit in memory


def _job(summary: str, draw: Drawing, weights: Sequence[int], borrows: Sequence[str] = ()) -> Suite:
    """On the networks of `static`."""
    return Suite(summary, list(FAMILIES), draw, weights, borrows, lambda plan: plan.sketch, (), True)


SUITES = {
    "static": Suite(
        "Random networks with static routes, services and policy, and one to five faults.",
        list(FAMILIES),
        fault_placement.draw,
        (6, 6, 4, 2, 2),
        from_file=lambda plan: plan.sketch,
        takes_any_size=True,
    ),
    "routing": Suite(
        "FRR routers under OSPF or BGP, with one to three faults.",
        routing.topologies(),
        routing.draw,
        (5, 3, 2),
        from_file=lambda plan: plan.under_protocols,
    ),
    "sdn": Suite(
        "Open vSwitch under an OpenFlow controller, with VLANs and loops, and one to three faults.",
        list(FAMILIES),
        sdn.draw,
        (5, 3, 2),
        ["switch_port_down"],
        from_file=sdn.from_file,
    ),
    "services": Suite(
        "Dual-stack sites with NAT, a VXLAN tunnel, DNS and DHCP, and one to three faults.",
        list(FAMILIES),
        services.draw,
        (5, 3, 2),
        from_file=services.from_file,
    ),
    "hard": Suite(
        "Large networks, one complaint, and three to five faults that mask one another, one of them a trap.",
        list(FAMILIES),
        hard.draw,
        (0, 0, 1, 1, 1),
        ["static"],
        from_file=lambda plan: plan.sketch,
        takes_any_size=True,
    ),
    "persist": _job(
        "Machines that boot from files. The repair must hold live, and after a restart.",
        persist.draw,
        (5, 3, 2),
    ),
    "tickets": _job(
        "One incident or false alarm among other tickets, to be worked by the book.",
        tickets.draw,
        (1,),
        reportable(),
    ),
    "diagnose": _job(
        "Read-only: report each of up to three faults, or that there is none.",
        diagnose.draw,
        (5, 3, 2),
        reportable(),
    ),
    "change": _job(
        "A request on a healthy network: attach, publish, isolate, drain or renumber.", change.draw, ()
    )._replace(requests=list(REQUESTS)),
    "check": _job(
        "Write a regression test for an outage, which is tried on hidden variants.",
        check.draw,
        (1,),
        check.KINDS,
    ),
    "chain": _job(
        "Five to fifteen requests and incidents on one network that is never reset.",
        chain.draw,
        (1,),
        list(chain.GUARDS),
    )._replace(requests=list(REQUESTS)),
    "netarena": Suite(
        "NetArena's one-router network, with one or two of its faults.",
        ["netarena"],
        netarena.draw,
        (5, 10),  # as in its own sets: five types, and their ten pairs
    ),
}
