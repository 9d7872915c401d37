"""What one router's FRR daemons are doing, read from their own sockets. `vtysh` would cost 100 times more.

Only commands and keys that FRR 8.1 to 10 all have are used.
"""

import json
import math
import socket
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple

from arena.lab.sandbox.jail import Jail
from arena.registry import Registry
from arena.topologies.model.network import End, Node

PROTOCOLS: Registry["Protocol"] = Registry("arena.lab.daemons.routing")
CORE = ("mgmtd", "zebra", "staticd")  # they always run, but there is no mgmtd before FRR 9
_ANSWER_SECONDS = 30


class Timers(NamedTuple):
    """Of one session, in seconds."""

    patience: float  # within which they will raise it or drop it
    leeway: float  # by which its hello may be late
    silence: float = math.inf  # since the peer was heard, which spares the wait


class Session(NamedTuple):
    """One that is up, or that could come up."""

    protocol: str
    name: str  # OSPF's interface, or BGP's peer address
    timers: Timers | None
    activity: object = None  # if it is up. It changes when the session comes up anew, or carries news.
    age: float = math.inf  # in seconds, where `activity` could be that of an earlier session


def number(fields: dict[str, Any], key: str) -> float:
    """FRR leaves out a timer that is not running, or gives a word for it."""
    value = fields.get(key)
    return value if isinstance(value, int | float) else 0


class Router:
    def __init__(self, jail: Jail, stub_ports: set[str], now: Callable[[], float]) -> None:
        self._jail, self.stub_ports = jail, stub_ports  # on which no router could answer
        self.now = now  # by its own clock
        self._channels: dict[str, socket.socket] = {}
        self.connections = 0  # grows when a daemon is found to have stopped

    def _connect(self, daemon: str) -> socket.socket:
        channel = self._jail.connect(f"/run/frr/{daemon}.vty", _ANSWER_SECONDS)
        self._exchange(channel, "enable")
        return channel

    @staticmethod
    def _exchange(channel: socket.socket, command: str) -> str:
        channel.sendall(f"{command}\0".encode())
        answer = b""
        while answer[-4:-1] != b"\0\0\0":  # then the command's status
            if not (chunk := channel.recv(2**16)) or len(answer) > 2**24:
                raise ConnectionError
            answer += chunk
        return answer[:-4].decode(errors="replace")

    def ask(self, daemon: str, command: str) -> str:
        """Empty if the daemon does not run. The channel is kept, so that deleting its file hides nothing."""
        for _ in range(1 + (daemon in self._channels)):
            try:
                if daemon not in self._channels:
                    self._channels[daemon] = self._connect(daemon)
                return self._exchange(self._channels[daemon], command)
            except OSError:
                if old := self._channels.pop(daemon, None):
                    old.close()
                    self.connections += 1
        return ""

    def configure(self, daemon: str, *lines: str) -> None:
        for line in ("configure terminal", *lines, "end"):
            self.ask(daemon, line)

    def json(self, daemon: str, command: str) -> dict[str, Any]:
        with suppress(ValueError):
            return dict(json.loads(self.ask(daemon, f"{command} json")))
        return {}

    def json_list(self, daemon: str, command: str) -> list[dict[str, Any]]:
        with suppress(ValueError):
            return list(json.loads(self.ask(daemon, f"{command} json")))
        return []

    def running_config(self) -> list[str]:
        daemons = (*CORE, *(protocol.daemon for protocol in PROTOCOLS.values()))
        return [self.ask(daemon, "show running-config") for daemon in daemons]


class Protocol:
    name: ClassVar[str]  # as an `Adjacency` gives it
    daemon: ClassVar[str]  # it starts if /etc/frr/daemons says so
    spans_hops = False  # its ends need share no segment
    after_loading = ""  # bash, run once FRR has read its file

    def __init_subclass__(cls) -> None:
        PROTOCOLS.add(cls.name, cls())

    def sessions(self, router: Router) -> Iterable[Session]:
        raise NotImplementedError

    def session_names(self, near: End, far: End, peer: Node) -> Collection[str | None]:
        """Those under which `sessions` may list the one from `near` to `far`, which is on `peer`."""
        return {near.interface}

    def agree(self, near: Collection[object], far: Collection[object]) -> bool:
        """Whether an adjacency holds, from the `activity` of each end's sessions with the other."""
        return bool(near and far)

    def marks(self, router: Router) -> Mapping[str, Any]:
        """The sessions that are up, each with what `was_reset` needs to tell it from a later one."""
        return {}

    def was_reset(self, before: Any, now: Any, said: str) -> bool:
        """From two marks of one session. `now` is None if it is down. `said` is the text of the commands."""
        return bool(before != now)

    def suspend(self, router: Router, session: str, wanted: bool) -> None:
        """Keeps down one that `marks` has named, or lets it come up again."""
        raise NotImplementedError

    def hurry(self, router: Router) -> None:
        """Before the network is waited for."""
