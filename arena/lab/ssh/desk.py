"""Takes the calls of one step on the monitoring host, and has them run one after another."""

import math
import operator
import time
from collections.abc import Callable
from pathlib import Path

from arena.lab.limits import COMMAND_BYTES, MEMORY_BYTES, PROCESSES, SSH_BYTES, SSH_ROUNDS, SSH_SECONDS
from arena.lab.messages import Failures, Inside, Remote, Result
from arena.lab.sandbox.jail import Launch
from arena.lab.sandbox.shell import Streams
from arena.lab.ssh.guard import Guard
from arena.lab.ssh.lines import Lines, Request, Response, refusal
from arena.lab.step import processes
from arena.topologies.model.network import Network

_OWN_SECONDS = 0.05  # that `system/ssh` may need for itself on a busy machine, and the caller gets back
_REST_SECONDS, _PAUSE_SECONDS = 5, 0.002
_KEPT = 1000  # characters of a call in the record
_TIMED_OUT = 124  # as from `timeout`
_OVERWHELMED = "the network was overwhelmed after a command that ssh ran"

# Of a machine and a command. The last part of what a run gives is the state afterwards, if it may be new.
Runner = Callable[[str, str, Streams], tuple[Result, Inside, Failures | None]]
Prover = Callable[[str, str, bytes], bool]


def _command(request: Request) -> str:
    """Without one, a shell reads the input."""
    return request.command.decode(errors="surrogateescape") if request.command.strip() else "bash"


def _as_typed(request: Request) -> str:
    command, given = request.command.strip(), request.given[:_KEPT].rstrip()
    typed = b"%b <<EOF\n%b\nEOF" % (command, given) if command and given else command or given
    return typed[:_KEPT].decode(errors="replace").replace("\0", "\ufffd")


def _response(machine: str, result: Result, streams: Streams, seconds: float) -> Response:
    caps = f"{MEMORY_BYTES // 2**20} MiB of memory or {PROCESSES} processes"
    remarks = {
        f"only the first {SSH_BYTES // 2**20} MiB of what the command printed is here": streams.is_cut,
        f"the command was stopped after {seconds:g} s": result.timed_out,
        f"the command was stopped, since it went past {caps}": result.over_caps,
        result.output.strip(): result.output,
    }
    said = "".join(f"ssh: {machine}: {remark}\n" for remark, applies in remarks.items() if applies)
    code = _TIMED_OUT if result.timed_out else result.exit_code
    return Response(code, bytes(streams.output), bytes(streams.errors) + said.encode())


class Desk:
    """The `shell.Warden` of that step. `seconds` is the limit of each call, which `run` keeps."""

    def __init__(
        self, control: Path, network: Network, seconds: float, run: Runner, only_looks: Prover
    ) -> None:
        self._lines, self._network, self._seconds = Lines(control), network, seconds
        self._run, self._only_looks = run, only_looks
        addressed = (node for node in reversed(network.nodes) if node.interfaces[0].address)
        self._names = {node.ip: node.name for node in addressed} | {name: name for name in network.by_name}
        self.launch: Launch = operator.call
        self.next_look, self.lost_seconds, self.reason = math.inf, 0.0, ""
        self.calls: list[Remote] = []
        self._guard: Guard | None = None
        self._looks: dict[int, bool] = {}  # by line
        self._spent = 0.0  # seconds
        self._rounds = 0
        self._waiting_since: float | None = None  # for the caller to rest
        self._counted_to = 0.0  # of that wait
        self._is_restless = False

    def fileno(self) -> int:
        return self._lines.fileno()

    def answer(self) -> None:
        self._lines.carry()
        if self._lines.waiting:
            self.next_look = min(self.next_look, time.monotonic())

    def _machine(self, request: Request) -> str:
        return self._names[request.machine.decode(errors="replace")]

    def _objection(self, request: Request) -> str | None:
        if (name := request.machine.decode(errors="replace")) not in self._names:
            return f"there is no machine {name!r:.60}; give a machine's name or its first address"
        machine = self._machine(request)
        objections = {
            f"{machine} is a provider's machine, and you cannot log in to it": self._network[
                machine
            ].is_foreign,
            f"this is {machine}, so run the command without ssh": machine == self._network.monitor,
            f"the command is longer than {COMMAND_BYTES // 1024} KiB": len(request.command) > COMMAND_BYTES,
            f"the input is larger than {SSH_BYTES // 2**20} MiB": len(request.given) > SSH_BYTES,
            f"the calls of a step may run for {SSH_SECONDS} s in all; go on in the next": (
                self._spent >= SSH_SECONDS
            ),
            f"the calls of a step may have the network measured {SSH_ROUNDS} times; go on in the next": (
                self._rounds >= SSH_ROUNDS
            ),
            "too many answers wait to be read; make fewer calls together": self._lines.is_crowded(),
        }
        return next((why for why, applies in objections.items() if applies), None)

    def _is_harmless(self, line: int, request: Request) -> bool:
        if line not in self._looks:
            self._looks[line] = bool(self._objection(request)) or self._only_looks(
                self._machine(request), _command(request), request.given
            )
        return self._looks[line]

    def _choose(self, root: int, has_input: Callable[[], bool]) -> int | None:
        """Calls that were started together may come in any order, and a verdict must not depend on that.

        So looks go first. Any other call waits until the caller can start no more, and then the least goes.
        """
        waiting = self._lines.waiting
        for line, request in waiting.items():
            if self._is_harmless(line, request):
                return line
        if self._waiting_since is None:
            self._waiting_since = self._counted_to = time.monotonic()
        self._is_restless |= time.monotonic() > self._waiting_since + _REST_SECONDS
        if self._is_restless or (
            processes.are_blocked(root, processes.threads_below(root)) and not has_input()
        ):
            return min(waiting, key=waiting.__getitem__)
        return None

    def look(self, root: int, has_input: Callable[[], bool]) -> None:
        self._lines.carry()
        line = self._choose(root, has_input) if self._lines.waiting else None
        began = time.monotonic()
        if self._waiting_since is not None:
            waited, self._counted_to = began - self._counted_to, began
            self.lost_seconds += waited
            self._spent += waited
        if line is None and self._lines.waiting:
            self.next_look = began + _PAUSE_SECONDS
            return
        self._waiting_since = None
        if line is not None:
            self._guard = self._guard or Guard(root)
            self._lines.respond(line, self._serve(self._lines.waiting[line]))
            self.lost_seconds += time.monotonic() - began + _OWN_SECONDS
        self.next_look = began if self._lines.waiting else math.inf

    def _serve(self, request: Request) -> Response:
        if why := self._objection(request):
            return refusal(why)
        machine, streams = self._machine(request), Streams(request.given)
        result, inside, after = self._run(machine, _command(request), streams)
        self.calls.append(Remote(machine, _as_typed(request), result, inside, after))
        self._spent += result.seconds
        self._rounds += inside.rounds + (after is not None)
        if after and after.overwhelmed:
            self.reason = _OVERWHELMED
        return _response(machine, result, streams, self._seconds)

    def concluded(self, result: Result) -> Result:
        """The caller's, with the time of its calls."""
        seconds = result.seconds + _OWN_SECONDS * len(self.calls) + self._spent
        has_struck = bool(self._guard and self._guard.has_struck)
        return result._replace(seconds=max(0, seconds), over_caps=result.over_caps or has_struck)

    def close(self) -> None:
        if self._guard:
            self._guard.close()
        self._lines.close()
