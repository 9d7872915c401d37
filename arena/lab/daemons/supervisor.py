"""All the daemons of a network: starts them, keeps them within their caps, and waits until they rest."""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress

from arena.lab.clock.timekeeper import Clock
from arena.lab.daemons.base import Daemon, daemons_of
from arena.lab.daemons.units import Manager
from arena.lab.kernel.namespace import Namespace
from arena.lab.lapse.base import Fleeting
from arena.lab.sandbox.jail import Jail, census, name_of
from arena.lab.settle.in_flight import Disturbed, Quiet
from arena.topologies.model.network import Adjacency, Link, Network

# A start's time-outs run on the real clock. If all the nodes of a large network shared a slow core, they
# would cut the loading of configurations short.
STARTS_PER_CORE = 4


class Daemons:
    def __init__(
        self, network: Network, namespaces: Mapping[str, Namespace], jails: Mapping[str, Jail], quiet: Quiet
    ) -> None:
        self._network, self._quiet, self._has_booted = network, quiet, False
        self.managers = {node.name: Manager(jails[node.name], node) for node in network.nodes if node.units}
        self._daemons: list[Daemon] = []
        self._clock = Clock(quiet)
        for daemon in daemons_of(*network.nodes):
            own = {name: jail for name, jail in jails.items() if daemon.unit in network[name].units}
            self._daemons.append(daemon(network, namespaces, own, self._clock))
        self._restless = {name for daemon in self._daemons for name in daemon.restless}
        self._on_clock = {name for daemon in self._daemons if daemon.on_clock for name in daemon.restless}
        self.stand_still = all(daemon.on_clock for daemon in self._daemons)  # during a round
        self._has_been_used = True  # by a command, since the units were last tended
        self._links = (*network.links, *network.adjacencies)

    def start(self) -> None:
        for manager in self.managers.values():
            manager.start()

    def configuration(self, machine: str, look: Callable[[str], str]) -> dict[str, object]:
        """Of the node's units and daemons, by its parts."""
        return {"units": self.managers[machine].state(), **self.settings(machine, look)}

    def _on(self, machine: str) -> list[Daemon]:
        return [each for each in self._daemons if each.unit in self._network[machine].units]

    def settings(self, machine: str, look: Callable[[str], str]) -> dict[str, object]:
        """The daemons' parts of `configuration`."""
        return dict(part for each in self._on(machine) for part in each.configuration(machine, look).items())

    def fleeting(self, machine: str, look: Callable[[str], str]) -> list[Fleeting]:
        return [found for each in self._on(machine) for found in each.fleeting(machine, look)]

    def sessions(self, machine: str) -> dict[str, object]:
        return dict(session for each in self._on(machine) for session in each.sessions(machine).items())

    def reset_since(self, machine: str, marks: Mapping[str, object], said: str) -> list[str]:
        return [name for each in self._on(machine) for name in each.reset_since(machine, marks, said)]

    @contextmanager
    def suspended(self, machine: str, sessions: Collection[str]) -> Iterator[None]:
        with ExitStack() as stack:
            for each in self._on(machine):
                stack.enter_context(each.suspended(machine, sessions))
            yield

    def resume(self, machine: str, may_write: bool = True) -> None:
        """Before a command runs or goes on there. Time passes for the daemons until they next settle."""
        for daemon in self._daemons if may_write else ():
            daemon.expect_command(machine)
        self._has_been_used = True
        self._clock.resume()

    def _tend(self) -> None:
        """Units start after the faults are in, so neither logs nor files' times show where those went."""
        processes, starting = census(), deque[Manager]()
        for manager in self.managers.values():
            if manager.prisoner.is_over_its_caps(processes):
                manager.prisoner.end()
            if not self._has_booted:
                manager.touch_files()
            if len(starting) >= STARTS_PER_CORE * len(os.sched_getaffinity(0)):
                starting.popleft().wait_until_idle()
            manager.ask_if_idle(boot=True)
            starting.append(manager)
        self._has_booted = True
        for manager in starting:
            manager.wait_until_idle()

    def _follow(self) -> None:
        processes = census()
        names = {pid: name_of(pid) for m in self.managers.values() for pid in m.prisoner.members(processes)}
        self._quiet.threads.follow(pid for pid, name in names.items() if name not in self._restless)
        self._clock.stop(pid for pid, name in names.items() if name in self._on_clock)

    def stop_clock(self) -> None:
        self._follow()

    def _rest(self) -> None:
        with suppress(Disturbed), self._quiet.round(0):
            pass

    def settle(self) -> None:
        """Raises Disturbed if it must be done again."""
        if self._has_been_used:
            self._tend()
            self._follow()
            self._has_been_used = False
        for daemon in self._daemons:
            daemon.settle(self._rest)
        if self._quiet.threads:
            self._follow()

    def cool(self) -> None:
        for daemon in self._daemons:
            daemon.cool()

    def has_moved(self) -> bool:
        return sum(daemon.has_moved() for daemon in self._daemons) > 0

    def adjacencies(self, plan: Network) -> list[Adjacency]:
        return [each for daemon in self._daemons for each in daemon.adjacencies(plan)]

    def moving(self) -> list[str]:
        return [name for daemon in self._daemons for name in daemon.moving()]

    def _is_up(self, link: Link) -> bool:
        judges = (d for d in self._daemons if not isinstance(link, Adjacency) or link.protocol in d.protocols)
        return all(daemon.is_up(link) for daemon in judges)

    def down(self) -> set[int]:
        """The adjacencies that are down and the links that no switch uses, by their positions."""
        return {number for number, link in enumerate(self._links) if not self._is_up(link)}
