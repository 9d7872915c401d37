"""Checks `--topology` against the network, and reads it if it is a file, before any task is drawn."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from arena import entrypoints
from arena.errors import InputError, unknown
from arena.generation.learning.learn import learn
from arena.settings import DrawSettings
from arena.suites import Suite
from arena.topologies.draw import draw_network
from arena.topologies.files.reading import TopologyFile
from arena.topologies.filespec import names_a_file
from arena.topologies.labs.reading import LabFile
from arena.topologies.site.families import FAMILIES


class Chosen(NamedTuple):
    settings: DrawSettings
    remarks: list[str]
    origin: dict[str, object]  # for run.json


def _from_file(settings: DrawSettings, name: str, digest: str, changes: Sequence[str]) -> Chosen:
    origin = {"name": name, "sha256": digest, "changes": changes}
    return Chosen(settings, [f"{name}: {change}" for change in changes], {"topology_file": origin})


def _file(topology: str, settings: DrawSettings, suite: Suite) -> Chosen:
    file = TopologyFile.read(topology)
    changes = suite.design.from_file(file.plan).remarks
    if file.plan.has_hosts and settings.size not in (None, suite.size):
        raise InputError(f"{file} has hosts of its own and is used as it is, so it takes no --size")
    draw_network(file, settings.size or suite.size, Random(0))  # some mistakes show only with every address
    return _from_file(settings.model_copy(update={"topology": file}), file.name, file.digest, changes)


def with_lab(settings: DrawSettings) -> DrawSettings:
    """Reads the file if it is a lab, since the suites then depend on that."""
    name = settings.topology
    found = LabFile.read(name) if name and names_a_file(name) and not isinstance(name, TopologyFile) else None
    return settings.model_copy(update={"topology": found}) if found else settings


def _lab(file: LabFile, settings: DrawSettings) -> Chosen:
    file.learned = file.learned or learn(file)
    return _from_file(settings, file.name, file.digest, file.learned.remarks)


def choose_topology(settings: DrawSettings, suite: Suite) -> Chosen:
    name, own = settings.topology, suite.design.families
    if name is None:
        return Chosen(settings, [], {})
    if isinstance(name, LabFile):
        return _lab(name, settings)
    if names_a_file(name):
        return _file(name, settings, suite)
    takes_families = not FAMILIES.keys().isdisjoint(own)
    if takes_families and (plugin := entrypoints.find(entrypoints.FAMILIES, name, FAMILIES)):
        plugin.load()
        return Chosen(settings, [], {"topology_plugin": plugin.origin})
    if name not in own:
        others = entrypoints.installed(entrypoints.FAMILIES) if takes_families else {}
        raise unknown(f"{suite.network} topology", name, dict.fromkeys([*own, *others]), listed=True)
    return Chosen(settings, [], {})
