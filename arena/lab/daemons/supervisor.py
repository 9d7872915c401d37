"""All the daemons of a network: starts them, keeps them within their caps, and waits until they rest."""

from collections.abc import Mapping
from contextlib import suppress

from arena.lab.daemons.convergence import Convergence
from arena.lab.daemons.ovs import Switches
from arena.lab.daemons.units import Manager
from arena.lab.kernel.namespace import Namespace
from arena.lab.sandbox.jail import Jail, census
from arena.lab.settle.in_flight import Disturbed, Quiet
from arena.topologies.model.network import Adjacency, Link, Network


class Daemons:
    def __init__(
        self, network: Network, namespaces: Mapping[str, Namespace], jails: Mapping[str, Jail], quiet: Quiet
    ) -> None:
        self._quiet, self._has_booted = quiet, False
        self._managers = {node.name: Manager(jails[node.name], node) for node in network.nodes if node.units}
        self._routers = {name: jails[name] for name in self._managers if "frr" in network[name].units}
        self._routing = Convergence(network, namespaces, self._routers) if self._routers else None
        self._switches = Switches(network, namespaces, jails)
        self._links = (*network.links, *network.adjacencies)

    def note_command(self, machine: str) -> None:
        if self._routing:
            self._routing.note_command(machine)

    def _tend(self) -> None:
        for manager in self._managers.values():
            if not self._has_booted:
                manager.boot()
            manager.ask_if_idle()
        self._has_booted, processes = True, census()
        for manager in self._managers.values():
            if manager.prisoner.is_over_its_caps(processes):
                manager.prisoner.end()
            manager.wait_until_idle()

    def _follow(self) -> bool:
        """Routing daemons never rest, and touch none of the probe's packets."""
        followed = [manager for name, manager in self._managers.items() if name not in self._routers]
        processes = census() if followed else {}
        return self._quiet.threads.follow(
            pid for each in followed for pid in each.prisoner.members(processes)
        )

    def _rest(self) -> None:
        with suppress(Disturbed), self._quiet.round(0):
            pass

    def settle(self) -> None:
        self._tend()
        self._follow()
        if self._routing:
            self._routing.settle()
        if self._quiet.threads:
            self._switches.settle(self._rest)
            self._follow()

    def cool(self) -> None:
        self._switches.cool()

    def has_moved(self) -> bool:
        return bool(self._routing and self._routing.has_moved())

    def _is_up(self, link: Link) -> bool:
        if self._routing and isinstance(link, Adjacency) and link.protocol != "OpenFlow":
            return self._routing.is_up(link)
        return self._switches.is_up(link)

    def down(self) -> set[int]:
        """The adjacencies that are down and the links that no switch uses, by their positions."""
        return {number for number, link in enumerate(self._links) if not self._is_up(link)}
