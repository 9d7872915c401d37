"""The lab as it runs inside its sandbox: builds one network, then answers its client."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, nullcontext
from functools import partial
from multiprocessing.connection import Connection

from arena.errors import ArenaError, TaskError
from arena.lab import startup
from arena.lab.clock import timekeeper
from arena.lab.iperf import IperfServers
from arena.lab.lapse.base import Place
from arena.lab.lapse.expiry import Expiry
from arena.lab.limits import BOOT_SECONDS, SETUP_SECONDS
from arena.lab.machines import Machines
from arena.lab.messages import Answer, Call, Extent, Failures, Inside, Remote, Result, StillThere
from arena.lab.network.carriers import has_carrier
from arena.lab.network.emulation import Emulation
from arena.lab.network.write_audit import Changes
from arena.lab.probe.round import Probe
from arena.lab.read_only import Effect, effect, may_make_a_twin, writes_nothing
from arena.lab.sandbox import disks, shell
from arena.lab.sandbox.job_tools import Calls
from arena.lab.sandbox.rootfs import BOOT
from arena.lab.sandbox.stand_ins import IPERF_SERVER
from arena.lab.sandbox.traps import Traps
from arena.lab.ssh.desk import Desk
from arena.lab.step.readings import Readings
from arena.lab.step.waits import Waits
from arena.lab.step.writes import Writes
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import Adjacency, End, Link, Network
from arena.topologies.model.trials import Outcome, Trial

_REFUSED = 2  # `system/boot` changed nothing


class Server:
    def __init__(self, client: Connection) -> None:
        self._client = client

    def build(
        self, network: Network, intent: Intent, tools: Sequence[str], kept: Mapping[str, bytes], clock: bytes
    ) -> None:
        """`kept` are the disks of nodes that boot, in place of the files that the network gives them.
        `clock` is the library for daemons that keep the lab's time.
        """
        emulation = self._emulation = Emulation(network)
        self._network, self._namespaces, self._tools = network, emulation.namespaces, tools
        self._machines = Machines(network, self._namespaces, tools)
        if clock:
            timekeeper.install(clock)
        # Whether nothing in it has a will or a clock of its own, and all files are as they were written.
        self._is_plain = not network.wires and not any(
            node.units or node.boots or node.files or node.scripts for node in network.nodes
        )
        self._effects: set[Effect] = set()  # of the commands since the last round
        self._has_findings = self._may_have_twins = False
        self._traps: Traps | None = None
        self._latest: Failures | None = None  # after a command that `ssh` has run in this step
        self._expiries: dict[str, Expiry] = {}
        self._accepted: set[str] = set()  # the machines on which only strict steps have run since `accept`
        self._probe = Probe(emulation, intent, self._machines.jail)
        self._iperf = IperfServers(network, self._namespaces, self._machines.jail_apart, self._probe)
        for node in (node for node in network.nodes if node.boots):
            self._machines.prepare_to_boot(node, kept.get(node.name))
        if self._probe.daemons:
            self._probe.daemons.start()
        for node in (node for node in network.nodes if node.boots):
            self._boot(node.name, "", BOOT_SECONDS)  # if it fails, the probe will show what that costs
        for node in (node for node in network.nodes if node.setup and not node.boots):
            result = self.run(node.name, f"set -e\n{node.setup}", SETUP_SECONDS)
            if result.exit_code:
                raise TaskError(f"the setup of {node.name} failed: {' '.join(result.output.split()):.300}")
        self._remarks = startup.run_all(network, self.run)

    def remarks(self) -> list[str]:
        return self._remarks

    def adjacencies(self, plan: Network) -> list[Adjacency]:
        return self._probe.daemons.adjacencies(plan) if self._probe.daemons else []

    def restless(self) -> list[str]:
        sent = {name: space.packets_sent() for name, space in self._namespaces.items()}
        moving = self._probe.daemons.moving() if self._probe.daemons else []
        return moving or [name for name, count in sent.items() if 2 * count >= max(sent.values())]

    def _watch(self, machine: str) -> Changes:
        daemons, look = self._probe.daemons, partial(self._machines.look, machine)
        running = (
            partial(daemons.configuration, machine, look)
            if daemons and self._network[machine].units
            else None
        )
        return Changes(self._namespaces[machine], running)

    def _boot(self, machine: str, how: str, seconds: float) -> Result:
        return shell.run(self._machines.jail(machine), f"exec {BOOT} {how}", seconds, [self._probe.services])

    def _note(self, machine: str, command: str, given: bytes = b"") -> None:
        is_cabled = machine != self._network.monitor
        if not self._is_plain:
            own = Effect.UNKNOWN
        else:
            names = {port.name for port in self._network[machine].interfaces}
            own = effect(command, names, self._tools) if is_cabled else Effect.NONE
        self._effects.add(own)
        self._is_plain = own is not Effect.UNKNOWN
        self._may_have_twins |= own is Effect.AT_ONCE and may_make_a_twin(command)
        if self._probe.daemons:
            self._probe.daemons.resume(machine, is_cabled and not self._only_looks(machine, command, given))

    def _only_looks(self, machine: str, command: str, given: bytes) -> bool:
        return (
            writes_nothing(command, self._tools, given)
            and self._machines.jail(machine).runs_the_systems_programs()
        )

    def run(self, machine: str, command: str, seconds: float, watched: bool = False) -> Result:
        if wire := self._emulation.wires.get(machine):
            self._has_findings = False
            return shell.run(self._machines.jail_in(wire), command, seconds, ())
        self._accepted.discard(machine)
        return self._run(machine, command, seconds, watched)

    def run_strictly(
        self, machine: str, command: str, seconds: float, watched: bool, streams: shell.Streams | None = None
    ) -> tuple[Result, Inside]:
        node, given = self._network[machine], streams.given if streams else b""
        if self._only_looks(machine, command, given):
            return self._run(machine, command, seconds, watched and not streams, None, streams), Inside()
        said = f"{command}\n{given.decode(errors='replace')}" if given else command
        expiry, self._traps = self._expiry(machine), self._traps or Traps()
        if machine not in self._accepted:
            self._accepted.add(machine)
            expiry.accept()
        with (
            Writes(expiry.place, node.files, bool(node.units)) as writes,
            Readings(said, writes, expiry, self._probe, partial(self._measure, machine)) as readings,
        ):
            result = self._run(machine, command, seconds, watched, Waits(self._traps, readings), streams)
            return result, readings.finish()

    def run_with_ssh(
        self, machine: str, command: str, seconds: float, watched: bool, strict: bool
    ) -> tuple[Result, list[Remote]]:
        """On the monitoring host. It has no cable, so only the commands that `ssh` runs need be strict."""

        def call(name: str, text: str, streams: shell.Streams) -> tuple[Result, Inside, Failures | None]:
            self._client.send(StillThere())
            if not strict:
                self._accepted.discard(name)
                return self._run(name, text, seconds, watched, None, streams), Inside(), None
            result, inside = self.run_strictly(name, text, seconds, watched, streams)
            if not (inside.has_stirred or result.changed):
                return result, inside, None
            self._latest = self._measure(name)
            return result, inside, self._latest

        with closing(
            Desk(self._machines.jail(machine).control, self._network, seconds, call, self._only_looks)
        ) as desk:
            result, self._latest = self._run(machine, command, seconds, watched, desk), None
            return desk.concluded(result), desk.calls

    def _expiry(self, machine: str) -> Expiry:
        if machine not in self._expiries:
            daemons, look = self._probe.daemons, partial(self._machines.look, machine)
            place = Place(self._namespaces[machine], self._machines.jail(machine), look)
            self._expiries[machine] = Expiry(
                place, partial(daemons.fleeting, machine, look) if daemons else list
            )
        return self._expiries[machine]

    def _measure(self, machine: str) -> Failures:
        """In the course of a request, which has changed that machine."""
        self._client.send(StillThere())
        self._has_findings = False
        with self._iperf.away():
            found = self._probe.measure()
        if self._probe.daemons:
            self._probe.daemons.resume(machine)
        return found

    def expire(self) -> tuple[str, ...]:
        ended = {
            name: self._expiry(name).end((), partial(self._measure, name))[1] for name in self._namespaces
        }
        return tuple(f"{each} on {name}" for name, lapsed in ended.items() for each in lapsed)

    def _run(
        self,
        machine: str,
        command: str,
        seconds: float,
        watched: bool,
        warden: shell.Warden | None = None,
        streams: shell.Streams | None = None,
    ) -> Result:
        self._note(machine, command, streams.given if streams else b"")
        waits = warden if isinstance(warden, Waits) else None
        jail, deadline, reloads = self._machines.jail(machine), time.monotonic() + seconds, []

        def handle(words: Sequence[str]) -> Answer:
            if words[0] == IPERF_SERVER:
                return self._iperf.serve(machine, words[1:], waits is not None)
            if words[0] != "reboot":
                self._client.send(Call(tuple(words), machine, self._latest))
                answer: Answer = self._client.recv()
                return answer
            if not self._network[machine].boots:
                return Answer(1, "reboot: not available on this machine\n")
            # By the lab, so that no command can pass for a reload.
            with waits.readings.rebooting() if waits else nullcontext():
                result = self._boot(machine, "again", max(deadline - time.monotonic(), BOOT_SECONDS))
            reloads.append(result.exit_code != _REFUSED)
            return Answer(result.exit_code, result.output + "Nothing was reloaded.\n" * (not reloads[-1]))

        with ExitStack() as stack:
            changes = stack.enter_context(self._watch(machine)) if watched else None
            calls = stack.enter_context(closing(Calls(jail.control, handle)))
            with closing(self._iperf):
                result = shell.run(jail, command, seconds, [self._probe.services, calls], warden, streams)
            return result._replace(changed=changes.found() if changes else (), reloaded=any(reloads))

    def run_apart(self, machine: str, command: str) -> Result:
        self._note(machine, command)
        return shell.run(self._machines.jail_apart(machine), command, SETUP_SECONDS, ())

    def probe(self, fully: bool) -> Failures | None:
        """None if only looks have been taken since the last round, so that its findings stand."""
        has_only_looked, self._effects = self._effects == {Effect.NONE}, set()
        if has_only_looked and self._has_findings and not fully:
            return None
        found = self._probe.measure(mutes=self._is_plain and not (self._may_have_twins or fully))
        self._has_findings = not found.overwhelmed
        return found

    def aim(self, plan: Network, intent: Intent, former: Network) -> None:
        self._has_findings = False
        self._iperf.plan = plan
        self._probe.aim(plan, intent, former)

    def audit(self, trials: Sequence[Trial]) -> list[Outcome]:
        return self._probe.audit(trials)

    def level(self, extent: Extent) -> None:
        self._machines.level(extent)

    def stop_clock(self) -> None:
        if self._probe.daemons:
            self._probe.daemons.stop_clock()

    def has_carrier(self, link: Link) -> bool:
        return all(has_carrier(self._emulation, end) for end in (link.a, link.b))

    def loads(self) -> Mapping[End, int]:
        return self._probe.loads.last

    def leave_chatter_out_of_loads(self) -> None:
        self._probe.loads.leave_out_chatter()

    def shortages(self) -> int:
        spaces = list(self._namespaces.values())
        return spaces[0].netlink.arp_overflows() + sum(space.icmp_failures() for space in spaces)

    def pack(self) -> dict[str, bytes]:
        return {name: disks.pack(jail.home) for name, jail in self._machines.jails.items()}

    def read(self, path: str) -> dict[str, bytes]:
        return {name: text for name, jail in self._machines.jails.items() if (text := jail.read_bytes(path))}

    def read_all(self, machine: str, paths: Sequence[str]) -> list[bytes]:
        return list(map(self._machines.jail(machine).read_bytes, paths))

    def daemon_settings(self, machine: str) -> Mapping[str, object]:
        daemons = self._probe.daemons
        return daemons.settings(machine, partial(self._machines.look, machine)) if daemons else {}

    def write(self, machine: str, path: str, content: bytes) -> None:
        """Only where no agent has been, since a path may follow links."""
        self._is_plain = False
        (file := self._machines.jail(machine).home / path.lstrip("/")).write_bytes(content)
        file.chmod(0o755)


def serve(client: Connection) -> None:
    server = Server(client)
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
