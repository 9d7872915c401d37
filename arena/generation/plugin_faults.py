"""Kinds of fault from other packages, held to what the arena expects of its own."""

from random import Random

from arena import entrypoints
from arena.faults.catalogue import Incident, Kind, kinds
from arena.faults.site import Site
from arena.lab.features import FEATURES
from arena.plugins import MARK

# The other jobs need more of a fault than its commands, such as its category or a second repair.
_OPEN_SUITES = ("static", "routing", "sdn", "services", "hard")


def find_kind(name: str) -> Kind | None:
    if not (plugin := entrypoints.find(entrypoints.FAULTS, name, kinds())):
        return None
    function = plugin.load()
    if not hasattr(function, MARK):
        raise plugin.broken("needs the decorator @arena.plugins.fault(layer=...)")
    layer, suite, needs = getattr(function, MARK)
    if suite not in _OPEN_SUITES:
        raise plugin.broken(f"is for the suite {suite!r:.40}, which takes no plug-ins")
    if unknown := [need for need in needs if need not in FEATURES]:
        raise plugin.broken(f"needs {unknown[0]!r:.40}, which is not one of {', '.join(FEATURES)}")

    def make(site: Site, rng: Random) -> Incident | None:
        with plugin.blamed("failed"):
            if (incident := function(site, rng)) is None:
                return None
            if not isinstance(incident, Incident):
                raise TypeError("it must return None, or what arena.plugins.on returns")
            made = incident.of_kind(name)
            for command in (*made.inject, *made.repair):
                if command.machine not in site.network.by_name:
                    raise ValueError(f"the network has no machine {command.machine}")
        return incident

    return Kind(name, plugin.origin, entrypoints.summary_of(function), make, layer, suite, needs)
