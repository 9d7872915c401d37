"""Random fabrics of Open vSwitch under an OpenFlow controller."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

import networkx as nx

from arena.errors import InputError
from arena.faults.catalogue import Kind
from arena.jobs.fault_placement import with_faults
from arena.settings import DrawSettings
from arena.task import Task
from arena.topologies.designs.sdn import over_openflow
from arena.topologies.draw import bounds_of, draw_network
from arena.topologies.files.checked import MAX_SPEAKERS, Plan
from arena.topologies.files.parsed import Sketch
from arena.topologies.files.reading import TopologyFile
from arena.topologies.filespec import names_a_file
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import Network
from arena.topologies.site.families import FAMILIES


def from_file(plan: Plan) -> Sketch:
    sketch = plan.bare_graph("sdn")
    if (count := len(sketch.machines)) > MAX_SPEAKERS:
        raise InputError(f"{sketch.where} has {count} nodes; the suite sdn takes at most {MAX_SPEAKERS}")
    remark = f"its nodes are the switches s1 to s{count}, numbered by the seed; two share one link at most"
    return replace(sketch, remarks=[remark])


def network_of(family: str, size: str | int, rng: Random) -> tuple[Network, Intent]:
    if names_a_file(family):
        file = TopologyFile.read(family)
        graph, family = nx.Graph(from_file(file.plan).graph()), file.family
    else:
        graph = FAMILIES[family](rng.randint(*bounds_of(size)[1]), rng).graph
    site, intent = draw_network("star", size, rng)
    return over_openflow(site, intent, graph, family, rng), intent


def draw(index: int, count: int, kinds: Sequence[Kind], settings: DrawSettings, rng: Random) -> Task | None:
    network, intent = network_of(settings.topology or rng.choice(list(FAMILIES)), settings.size, rng)
    stage = with_faults(network, intent, count, kinds, rng)
    return Task.new(index, "sdn", "full", network, stage) if stage else None
