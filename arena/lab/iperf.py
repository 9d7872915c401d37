"""The far end of a step's `iperf3 -c`: a real server, on the machine that has the address in the plan."""

import os
import select
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from ipaddress import ip_address, ip_interface

from arena.lab.kernel.namespace import Namespace
from arena.lab.messages import Answer
from arena.lab.probe.responders import reset_on_close
from arena.lab.probe.round import Probe
from arena.lab.sandbox.jail import Jail, Prisoner, census
from arena.lab.step.processes import sockets_of
from arena.topologies.model.network import Network

_MOST_SERVERS = 16  # in one step
_START_SECONDS = 30
_SLOWED = (
    "iperf3: this step is watched for changes, which limits UDP to some Mbit/s and can lose packets;"
    " for true figures, give iperf3 a step to itself, with short flags\n"
)
# It says when it listens. Then `cat` takes its reports, since a full pipe would stop it.
_SERVER = '/usr/bin/iperf3 -s -i0 --forceflush -p {} 2>&1 | {{ read -r; echo "$REPLY"; cat >/dev/null; }}'


def _end(server: Prisoner) -> None:
    """Its connections are reset, or what they have yet to send would meet the probe."""
    for pid in server.members(census()):
        with suppress(OSError):
            for own in sockets_of(pid):
                with own, suppress(OSError):
                    reset_on_close(own)
    server.end()
    server.output.close()


class IperfServers:
    def __init__(
        self, plan: Network, spaces: Mapping[str, Namespace], jail_of: Callable[[str], Jail], probe: Probe
    ) -> None:
        """`jail_of` gives a machine's jail with fresh files, so that no agent's file is run there."""
        self.plan, self._spaces, self._jail_of, self._probe = plan, spaces, jail_of, probe
        self._running: dict[tuple[str, int], Prisoner] = {}

    def _owner(self, address: str, caller: str) -> str | None:
        wanted = ip_address(address.removeprefix("::ffff:"))
        if wanted.is_loopback:
            return caller
        for node in self.plan.nodes:
            planned = (each for port in node.interfaces for each in (port.address, port.address6) if each)
            if wanted in (ip_interface(each).ip for each in planned):
                return node.name
        return None

    def _is_free(self, machine: str, port: int) -> bool:
        """A test needs it for TCP, and perhaps for UDP."""
        for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
            with self._spaces[machine].open_socket(kind) as trial:
                trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, kind == socket.SOCK_STREAM)
                try:
                    trial.bind(("", port))
                except OSError:
                    return False
        return True

    def _start(self, machine: str, port: int) -> bool:
        server = self._running[machine, port] = self._jail_of(machine).start(_SERVER.format(port))
        watch = select.poll()
        watch.register(server.output, select.POLLIN)
        return bool(watch.poll(_START_SECONDS * 1000)) and os.read(server.output.fileno(), 1) == b"-"

    def serve(self, caller: str, words: Sequence[str], is_watched: bool) -> Answer:
        """`words` are an address, a port and a protocol, from the command on `caller`. One that `is_watched`
        is stopped at each packet that it waits for.
        """
        try:
            address, number, protocol = words
            machine, port = self._owner(address, caller), int(number)
            if not 0 < port < 2**16:
                raise ValueError
        except ValueError:
            return Answer(1, "iperf3: give a machine's name or address, and a port from 1 to 65535\n")
        if machine is None:
            return Answer(1, f"iperf3: no server can start at {address}; use a machine's name\n")
        ready = Answer(0, _SLOWED * (is_watched and protocol == "udp"))
        if (machine, port) in self._running:
            return ready
        if len(self._running) >= _MOST_SERVERS:
            return Answer(1, f"iperf3: a step may have {_MOST_SERVERS} servers; go on in the next\n")
        if not (self._is_free(machine, port) and self._start(machine, port)):
            if server := self._running.pop((machine, port), None):
                _end(server)
            return Answer(1, f"iperf3: port {port} is in use on {machine}; choose another with -p\n")
        return ready

    def close(self) -> None:
        if self._running:
            while self._running:
                _end(self._running.popitem()[1])
            self._probe.empty_queues()

    @contextmanager
    def away(self) -> Iterator[None]:
        """For a round inside the step, which must meet neither their traffic nor their ports."""
        places = list(self._running)
        self.close()
        yield
        for place in places:
            self._start(*place)
