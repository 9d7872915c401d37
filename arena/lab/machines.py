"""The nodes as commands meet them: the programs that all share, and a jail for each, made at first use."""

from collections.abc import Mapping, Sequence

from arena.errors import TaskError
from arena.lab.daemons.base import daemons_of
from arena.lab.kernel.namespace import Namespace
from arena.lab.limits import PROCESSES, SETUP_SECONDS
from arena.lab.messages import Extent
from arena.lab.network.wires import HiddenWire
from arena.lab.sandbox import disks, shell
from arena.lab.sandbox.homes import Added, remove_home
from arena.lab.sandbox.jail import Jail
from arena.lab.sandbox.job_tools import Calls
from arena.lab.sandbox.rootfs import CALL, cover, install
from arena.lab.sandbox.stand_ins import init_script, with_ssh
from arena.lab.ssh import lines
from arena.lab.traces.levelling import level
from arena.topologies.model.network import Network, Node


def _units_of(node: Node) -> list[str]:
    return [*node.units, *["networking"] * node.boots]


def _files_of_daemons(node: Node) -> Added:
    own = (file for daemon in daemons_of(node) for file in daemon.files.items())
    return [*own, *map(init_script, _units_of(node))]


def _install_programs(network: Network, tools: Sequence[str]) -> None:
    install({f"sbin/{name}": CALL for name in ("reboot", *tools)})
    if network.monitor:
        if network[network.monitor].ports:  # its own steps are not watched for harm
            raise TaskError(f"the monitoring host {network.monitor} can have no cable")
        install(with_ssh(network.monitor))
    for daemon in daemons_of(*network.nodes):
        install({f"lib/units/{daemon.unit}.service": daemon.script, **daemon.programs})
    cover({unit for node in network.nodes for unit in _units_of(node)})


class Machines:
    def __init__(self, network: Network, namespaces: Mapping[str, Namespace], tools: Sequence[str]) -> None:
        _install_programs(network, tools)
        self._network, self._namespaces = network, namespaces
        self.jails: dict[str, Jail] = {}  # those made so far
        self._apart: dict[str, Jail] = {}
        self._hosts = "".join(f"{n.ip} {n.name}\n" for n in network.nodes if n.interfaces[0].address)
        self._units = sum(len(node.units) for node in network.nodes)

    def jail(self, machine: str) -> Jail:
        if machine not in self.jails:
            node, monitor = self._network[machine], self._network.monitor
            added = [("hosts", self._hosts), *_files_of_daemons(node)]
            jail = self.jails[machine] = Jail(self._namespaces[machine], added, node.files, self._units)
            Calls.install(jail.control)
            if machine == monitor:
                lines.install(jail.control)
            if monitor:  # a caller may have a thread for each call, and a call runs beside it
                jail.make_room(PROCESSES * (1 if machine == monitor else 2))
        return self.jails[machine]

    def jail_apart(self, machine: str) -> Jail:
        """On the node's network, with fresh files in place of those that an agent may have changed."""
        if machine not in self._apart:
            node, space = self._network[machine], self._namespaces[machine]
            self._apart[machine] = Jail(space, _files_of_daemons(node), {}, self._units, is_apart=True)
            if node.units:
                self._apart[machine].reach_daemons_of(self.jail(machine))
        return self._apart[machine]

    def jail_in(self, wire: HiddenWire) -> Jail:
        if (name := wire.namespace.name) not in self._apart:
            self._apart[name] = Jail(wire.namespace, (), {}, self._units)
        return self._apart[name]

    def look(self, machine: str, command: str) -> str:
        """What it prints there. Through a file, which holds more than a command's output may."""
        shell.run(jail := self.jail_apart(machine), f"exec >/tmp/seen\n{command}", SETUP_SECONDS, ())
        return jail.read("/tmp/seen")

    def prepare_to_boot(self, node: Node, disk: bytes | None) -> None:
        """Keeps what `system/boot` needs for a wipe. `disk` takes the place of the node's own files."""
        jail, space = self.jail(node.name), self._namespaces[node.name]
        settings = space.settings("net/ipv4")
        if space.has_ipv6:
            (jail.control / "ipv6").touch()
            # Those for all interfaces go first, since they overwrite each one's own.
            settings |= sorted(space.settings("net/ipv6").items(), key=lambda item: "/all/" not in item[0])
        (jail.control / "defaults").write_text("".join(f"{key} = {text}\n" for key, text in settings.items()))
        (jail.control / "cables").write_text("".join(f"{port.name}\n" for port in node.ports))
        if disk is not None:  # last, since it may fill the home
            disks.unpack(jail.home, disk)

    def level(self, extent: Extent) -> None:
        while self._apart:
            remove_home(self._apart.popitem()[1].home)
        level(self._network, self._namespaces, self.jails, self.jail, extent)
