"""Kinds of fault from files and other packages, held to what the arena expects of its own."""

from collections.abc import Callable, Iterable
from random import Random
from typing import Any

from arena import entrypoints
from arena.errors import InputError
from arena.faults.catalogue import Incident, Kind, kinds
from arena.faults.categories import EVERY_CATEGORY
from arena.faults.site import Site
from arena.generation.plugin_files import plugin_in
from arena.lab.features import FEATURES
from arena.plugins import MARK
from arena.protocol import Command
from arena.topologies.designs.base import DESIGNS
from arena.topologies.filespec import names_python
from arena.topologies.model.boot_files import INTERFACES
from arena.topologies.model.network import Node


def find_kind(name: str) -> Kind | None:
    """By an entry point's name, or as `FILE.py:function`. It runs the file, so no client may give `name`."""
    if names_python(name):
        file, function = plugin_in(name)
        file.check_name(kinds())
        return _kind(file, function)
    plugin = entrypoints.find(entrypoints.FAULTS, name, kinds())
    return _kind(plugin, plugin.load()) if plugin else None


def check_distinct(named: Iterable[Kind]) -> None:
    """A task knows a kind by its name alone."""
    origins: dict[str, str] = {}
    for kind in named:
        if (other := origins.setdefault(kind.name, kind.theme)) != kind.theme:
            raise InputError(f"two plug-ins are named {kind.name}, of {other} and {kind.theme}; rename one")


def _kind(plugin: entrypoints.Plugin, function: Callable[..., Any]) -> Kind:
    name = plugin.name
    if not hasattr(function, MARK):
        raise plugin.broken("needs the decorator @arena.plugins.fault(layer=...)")
    layer, suite, needs, category, other_repair = getattr(function, MARK)
    if suite not in (homes := [*(name for name, design in DESIGNS.items() if design.is_offered), "hard"]):
        raise plugin.broken(f"is for the suite {suite!r:.40}; give one of {', '.join(homes)}")
    if unknown := [word for word in category.split() if word not in EVERY_CATEGORY]:
        raise plugin.broken(
            f"has the category {unknown[0]!r:.40}, which is not one of {', '.join(EVERY_CATEGORY)}"
        )
    if unknown := [need for need in needs if need not in FEATURES]:
        raise plugin.broken(f"needs {unknown[0]!r:.40}, which is not one of {', '.join(FEATURES)}")

    def make(site: Site, rng: Random) -> Incident | None:
        with plugin.blamed("failed", function):
            if (incident := function(site, rng)) is None:
                return None
            if not isinstance(incident, Incident):
                raise TypeError("it must return None, or what arena.plugins.on or together returns")
            made = incident.of_kind(name)
            for command in (*made.inject, *made.repair):
                if command.machine not in site.network.by_name:
                    raise ValueError(f"the network has no machine {command.machine}")
        machines = {command.machine for command in (*made.inject, *made.repair)}
        if len(machines) > 1 and any(INTERFACES in site.network[each].files for each in machines):
            raise plugin.broken("touches several machines, and `persist` saves a fault in the files of one")
        return incident

    def repair_otherwise(node: Node, rng: Random) -> str | None:
        with plugin.blamed("failed in its other repair", other_repair):
            return Command(node.name, other_repair(node, rng)).command if other_repair else None

    # It is drawn only by name, so it is taken at its word that it can do every job.
    traits = category or " ".join(EVERY_CATEGORY), True, True, repair_otherwise
    return Kind(name, plugin.origin, entrypoints.summary_of(function), make, layer, suite, needs, *traits)
