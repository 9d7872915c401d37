"""A live network in a sandbox of its own, as the rest of the arena holds it."""

import atexit
import os
import socket
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, Self

from arena.errors import ArenaError, TaskError
from arena.evidence import Evidence
from arena.lab import group
from arena.lab.clock import library
from arena.lab.daemons.base import check_daemons, daemons_of
from arena.lab.limits import BOOT_SECONDS, DAEMON_SECONDS
from arena.lab.messages import Answer, Call, Extent, Failures, Inside, Remote, Result, StillThere, Visit
from arena.protocol import Command, Flow
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import Adjacency, End, Link, Network
from arena.topologies.model.trials import Outcome, Trial

_FEWEST_PACKETS, _ARP_PACKETS = 4, 2
_SILENCE_SECONDS = 400  # beyond every limit that the lab keeps for itself
# What Python needs to find the same packages. The rest, API keys included, stays out of every sandbox.
_PASSED_ON = ("HOME", "LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE")


class _Zygote:
    """The warm process, started on first use and shared by all threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._log = -1

    def connect(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        with self._lock, theirs:
            if self._process is None or self._process.poll() is not None:
                self._start()
            with suppress(OSError):  # it has just died, as the first answer will show
                socket.send_fds(self._requests, [b"+"], [theirs.fileno()])
        return ours

    def _start(self) -> None:
        if sys.platform != "linux":
            raise ArenaError("the arena needs Linux; on other systems use vagrant/Vagrantfile")
        environment = {key: os.environ[key] for key in _PASSED_ON if key in os.environ}
        environment["PATH"] = "/usr/sbin:/usr/bin:/sbin:/bin"
        if sys.version_info < (3, 12):
            environment["SETUPTOOLS_USE_DISTUTILS"] = "stdlib"  # Mininet's import need not load setuptools
        self._requests, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs, tempfile.TemporaryFile() as log:
            self._log = os.dup(log.fileno())
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-W", "ignore", "-m", "arena.lab.zygote", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the client to handle
            )

    def last_words(self) -> str:
        lines = os.pread(self._log, 65536, 0).decode(errors="replace").strip().splitlines()
        return lines[-1] if lines else "its process ended"

    def stop(self) -> None:
        """Every sandbox dies with it."""
        with self._lock:
            if self._process is not None:
                self._process.kill()
                self._process.wait()
                self._requests.close()
                self._process = None

    def disown(self) -> None:
        """In a forked child, which starts its own."""
        self._lock, self._process = threading.Lock(), None
        with suppress(AttributeError):
            self._requests.close()


_zygote = _Zygote()
atexit.register(_zygote.stop)
os.register_at_fork(after_in_child=_zygote.disown)


class Reading(NamedTuple):
    evidence: Evidence
    violations: tuple[Flow, ...]
    overwhelmed: bool


class Arguments(list[str]):
    """Those of a job's tool, with the machine that called it.

    `evidence` is the network as it was last measured, which may be after an `ssh` earlier in the same step.
    """

    def __init__(self, words: Sequence[str], machine: str, evidence: Evidence) -> None:
        super().__init__(words)
        self.machine, self.evidence = machine, evidence


Tool = Callable[[Arguments], Answer]


def _for_sending(intent: Intent) -> Intent:
    """Without its cached flows, which are quicker to list again than to send."""
    return Intent.model_construct(promises=intent.promises, ways=intent.ways)


class Lab:
    def __init__(
        self,
        network: Network,
        intent: Intent,
        tools: Mapping[str, Tool] | None = None,
        disks: Mapping[str, bytes] | None = None,
    ) -> None:
        """`tools` answer the commands of their names. `disks` are another lab's, to start from."""
        try:
            check_daemons(network)
        except ValueError as error:
            raise TaskError(str(error)) from None
        self._tools = tools or {}
        self._fewest_packets = _FEWEST_PACKETS
        self._links, self._intent = (*network.links, *network.adjacencies), intent
        self._unlisted, self._monitor = network.unlisted, network.monitor
        self._unjudged = network.unjudged
        self._reading = Reading(Evidence(), (), False)
        clock = library.compiled() if any(each.on_clock for each in daemons_of(*network.nodes)) else b""
        self._socket = _zygote.connect()
        self._connection = Connection(os.dup(self._socket.fileno()))
        self._group = group.CURRENT.get()
        try:
            if self._group:
                self._group.add(self._socket)
            booting = BOOT_SECONDS * sum(node.boots for node in network.nodes)
            plans = network, _for_sending(intent), [*self._tools], disks or {}, clock
            self._ask("build", *plans, allow=booting)
        except BaseException:
            self.close()
            raise

    def run(
        self, command: Command, seconds: float = 60, watched: bool = False, strict: bool = False
    ) -> Result:
        """`watched` fills the result's `changed`. `strict` fills its `wrote`, `meanwhile` and `lapsed`: the
        network is measured wherever the command waits, and what would run out is ended with it.

        On the monitoring host, both hold for each command that `ssh` runs, and those are the `visits`.
        """
        arguments = command.machine, command.command, seconds, watched
        if command.machine == self._monitor:
            own: tuple[Result, list[Remote]] = self._ask("run_with_ssh", *arguments, strict, allow=seconds)
            return own[0]._replace(visits=tuple(map(self._visit, own[1])))
        if not strict:
            result: Result = self._ask("run", *arguments, allow=seconds)
            return result
        answer: tuple[Result, Inside] = self._ask("run_strictly", *arguments, allow=seconds)
        return self._with_inside(*answer)

    def _visit(self, call: Remote) -> Visit:
        after = self._read(call.after).evidence if call.after else None
        return Visit(call.machine, call.command, self._with_inside(call.result, call.inside), after)

    def _with_inside(self, result: Result, inside: Inside) -> Result:
        meanwhile = tuple(self._read(found).evidence for found in inside.meanwhile)
        return result._replace(wrote=inside.wrote, meanwhile=meanwhile, lapsed=inside.lapsed)

    def expire(self) -> tuple[str, ...]:
        """Ends what would run out on every node, as a strict step does on its own. Returns what that was."""
        lapsed: tuple[str, ...] = self._ask("expire")
        return lapsed

    def succeeds(self, command: Command) -> bool:
        """Run it on the node's network with fresh files, since an agent's could change what programs do.
        It reaches the node's daemons through their sockets.
        """
        result: Result = self._ask("run_apart", command.machine, command.command)
        return result.exit_code == 0

    def aim(self, plan: Network, intent: Intent, former: Network) -> None:
        """Probe for another intent from now on, at the addresses of `plan`, which succeeds `former`."""
        self._ask("aim", plan, _for_sending(intent), former)
        self._intent, self._unlisted = intent, plan.unlisted

    def audit(self, trials: Sequence[Trial]) -> list[Outcome]:
        """Tries each on the network as the last probe found it, and leaves that as it is."""
        cuts = len({trial.cut for trial in trials})
        outcomes: list[Outcome] = self._ask("audit", trials, allow=cuts * DAEMON_SECONDS)
        return outcomes

    def level(self, extent: Extent = "everything") -> None:
        """Once the faults are in: removes the traces of putting them there."""
        self._ask("level", extent)

    def stop_clock(self) -> None:
        """The daemons' own, until the next command. A probe does that too."""
        self._ask("stop_clock")

    def disks(self) -> dict[str, bytes]:
        disks: dict[str, bytes] = self._ask("pack")
        return disks

    def read(self, path: str) -> dict[str, bytes]:
        """The file, from each machine on which it is not empty."""
        files: dict[str, bytes] = self._ask("read", path)
        return files

    def read_all(self, machine: str, paths: Sequence[str]) -> list[bytes]:
        """Each is empty if it is no file."""
        files: list[bytes] = self._ask("read_all", machine, paths)
        return files

    def daemon_settings(self, machine: str) -> Mapping[str, object]:
        """What its daemons run with, by the names of the parts."""
        settings: Mapping[str, object] = self._ask("daemon_settings", machine)
        return settings

    def write(self, machine: str, path: str, content: bytes) -> None:
        self._ask("write", machine, path, content)

    def remarks(self) -> list[str]:
        """On the commands of the nodes' scripts that failed."""
        return list(self._ask("remarks"))

    def adjacencies(self, plan: Network) -> list[Adjacency]:
        """Those that were up at the last probe. `plan` has the machines' addresses."""
        return list(self._ask("adjacencies", plan))

    def restless(self) -> list[str]:
        """The machines that kept an overwhelmed network from settling."""
        return list(self._ask("restless"))

    def has_carrier(self, link: Link) -> bool:
        """At both ends, whatever they are called now and whether or not frames get through."""
        return bool(self._ask("has_carrier", link))

    def loads(self) -> Counter[End]:
        """The packets that passed each interface for the flows of the last round, or the last of an audit."""
        return Counter(self._ask("loads"))

    def leave_chatter_out_of_loads(self) -> None:
        """BGP's and ARP's packets. It is for searches and gates, since an agent could see its sockets."""
        self._ask("leave_chatter_out_of_loads")
        self._fewest_packets = _FEWEST_PACKETS - _ARP_PACKETS

    def busy(self) -> frozenset[End]:
        """The interfaces whose `loads` are more than ARP alone could make."""
        return frozenset(end for end, count in self.loads().items() if count >= self._fewest_packets)

    def shortages(self) -> int:
        """A count that grows when the kernel lacks room for a command's packets, through any lab's doing."""
        return int(self._ask("shortages"))

    def probe(self, fully: bool = False) -> Reading:
        """Unless `fully`, the last reading itself if the commands since then can be proved to be looks."""
        found: Failures | None = self._ask("probe", fully)
        if found is None:
            return self._reading
        self._reading = self._read(found)
        return self._reading

    def _read(self, found: Failures) -> Reading:
        flows, listed = self._intent.flows, len(self._intent.flows)
        ways = listed + len(self._unlisted)
        violations = tuple(flows[number] for number in found.violated if number < listed)
        violations += tuple(self._intent.way_flows[n - ways] for n in found.violated if n >= ways)
        evidence = Evidence(
            lost=tuple(str(flow) for flow in violations if flow.expected == "reachable" and not flow.way),
            open=tuple(str(flow) for flow in violations if flow.expected == "blocked"),
            dead=tuple(str(self._links[number]) for number in found.dead),
            unlisted=tuple(str(self._unlisted[n - listed]) for n in found.violated if listed <= n < ways),
            astray=tuple(str(flow) for flow in violations if flow.expected == "reachable" and flow.way),
        )
        if self._unjudged:
            evidence = evidence.without(self._unjudged)
        return Reading(evidence, violations, found.overwhelmed)

    def _hear(self, allow: float) -> object:
        while self._connection.poll(_SILENCE_SECONDS + allow):
            if not isinstance(heard := self._connection.recv(), StillThere):
                return heard
        raise ArenaError(f"the lab did not answer for {_SILENCE_SECONDS} s")

    def _ask(self, request: str, *arguments: object, allow: float = 0) -> Any:
        try:
            with suppress(ConnectionError):  # a sandbox that could not start has left its reason
                self._connection.send((request, arguments))
            while isinstance(answer := self._hear(allow), Call):
                name, *words = answer.words
                missing = Answer(1, f"{name}: not available on this machine\n")
                latest = self._read(answer.latest) if answer.latest else self._reading
                given = Arguments(words, answer.machine, latest.evidence)
                self._connection.send(self._tools[name](given) if name in self._tools else missing)
        except (EOFError, OSError):
            raise ArenaError(f"the lab stopped ({_zygote.last_words()}); run `arena doctor`") from None
        if isinstance(answer, ArenaError):
            raise answer
        return answer

    def close(self) -> None:
        if self._group:
            self._group.remove(self._socket)
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # also if a forked child holds a copy
        self._socket.close()
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
