"""All the daemons of a network: starts them, keeps them within their caps, and waits until they rest."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from arena.lab.daemons.base import Daemon, daemons_of
from arena.lab.daemons.units import Manager
from arena.lab.kernel.namespace import Namespace
from arena.lab.sandbox.jail import Jail, census, name_of
from arena.lab.settle.in_flight import Disturbed, Overwhelmed, Quiet
from arena.topologies.model.network import Adjacency, Link, Network


class Daemons:
    def __init__(
        self, network: Network, namespaces: Mapping[str, Namespace], jails: Mapping[str, Jail], quiet: Quiet
    ) -> None:
        self._network, self._quiet, self._has_booted = network, quiet, False
        self._managers = {node.name: Manager(jails[node.name], node) for node in network.nodes if node.units}
        self._daemons: list[Daemon] = []
        for daemon in daemons_of(*network.nodes):
            own = {name: jail for name, jail in jails.items() if daemon.unit in network[name].units}
            self._daemons.append(daemon(network, namespaces, own))
        self._restless = {name for daemon in self._daemons for name in daemon.restless}
        self._followed = [n for n in jails if not all(each.restless for each in daemons_of(network[n]))]
        self._links = (*network.links, *network.adjacencies)

    def start(self) -> None:
        for manager in self._managers.values():
            manager.start()

    def configuration(self, machine: str, look: Callable[[str], str]) -> dict[str, object]:
        """Of the node's units and daemons, by its parts."""
        found: dict[str, object] = {}
        with suppress(Overwhelmed):  # the next round finds that too
            self._managers[machine].ask_if_idle(boot=False)
            found["units"] = self._managers[machine].wait_until_idle()
        for daemon in (each for each in self._daemons if each.unit in self._network[machine].units):
            found |= daemon.configuration(machine, look)
        return found

    def note_command(self, machine: str) -> None:
        for daemon in self._daemons:
            daemon.note_command(machine)

    def _tend(self) -> None:
        """Units start after the faults are in, so neither logs nor files' times show where those went."""
        for manager in self._managers.values():
            if not self._has_booted:
                manager.touch_files()
            manager.ask_if_idle(boot=True)
        self._has_booted, processes = True, census()
        for manager in self._managers.values():
            if manager.prisoner.is_over_its_caps(processes):
                manager.prisoner.end()
            manager.wait_until_idle()

    def _follow(self) -> None:
        processes = census() if self._followed else {}
        pids = (pid for name in self._followed for pid in self._managers[name].prisoner.members(processes))
        self._quiet.threads.follow(pid for pid in pids if name_of(pid) not in self._restless)

    def _rest(self) -> None:
        with suppress(Disturbed), self._quiet.round(0):
            pass

    def settle(self) -> None:
        self._tend()
        self._follow()
        for daemon in self._daemons:
            daemon.settle(self._rest)
        self._follow()

    def cool(self) -> None:
        for daemon in self._daemons:
            daemon.cool()

    def has_moved(self) -> bool:
        return sum(daemon.has_moved() for daemon in self._daemons) > 0

    def _is_up(self, link: Link) -> bool:
        judges = (d for d in self._daemons if not isinstance(link, Adjacency) or link.protocol in d.protocols)
        return all(daemon.is_up(link) for daemon in judges)

    def down(self) -> set[int]:
        """The adjacencies that are down and the links that no switch uses, by their positions."""
        return {number for number, link in enumerate(self._links) if not self._is_up(link)}
