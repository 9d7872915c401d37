"""The lab as it runs inside its sandbox: builds one network, then answers its client."""

from multiprocessing.connection import Connection

from arena.errors import ArenaError, TaskError
from arena.lab import shell
from arena.lab.emulation import Emulation
from arena.lab.jail import Jail
from arena.lab.messages import Findings, Result
from arena.lab.probe import Probe
from arena.topologies.intent import Intent
from arena.topologies.network import Network

_SETUP_SECONDS = 60


class Server:
    def build(self, network: Network, intent: Intent) -> None:
        emulation = Emulation(network)
        self._network, self._namespaces = network, emulation.namespaces
        self._jails: dict[str, Jail] = {}
        self._hosts = "".join(f"{n.ip} {n.name}\n" for n in network.nodes if n.interfaces[0].address)
        self._daemon_nodes = [node.name for node in network.nodes if node.units]
        self._probe = Probe(emulation, intent, self._jail)
        for node in (node for node in network.nodes if node.setup):
            result = self.run(node.name, f"set -e\n{node.setup}", _SETUP_SECONDS)
            if result.exit_code:
                raise TaskError(f"the setup of {node.name} failed: {' '.join(result.output.split()):.300}")

    def _jail(self, machine: str) -> Jail:
        if machine not in self._jails:
            files = self._network[machine].files
            self._jails[machine] = Jail(
                self._namespaces[machine], self._hosts, files, len(self._daemon_nodes)
            )
        return self._jails[machine]

    def run(self, machine: str, command: str, seconds: float) -> Result:
        result = shell.run(self._jail(machine), command, seconds, self._probe.services)
        if self._probe.daemons:
            self._probe.daemons.note_command(machine)
        return result

    def probe(self) -> Findings:
        return self._probe.measure()


def serve(client: Connection) -> None:
    server = Server()
    while True:
        try:
            request, arguments = client.recv()
        except EOFError:
            return
        try:
            answer = getattr(server, request)(*arguments)
        except ArenaError as error:
            answer = error
        except FileNotFoundError as error:
            answer = ArenaError(f"the lab needs {error.filename}, which is missing; run `arena doctor`")
        except Exception as error:
            answer = ArenaError(f"the lab failed to {request}: {error!r}")
        client.send(answer)
