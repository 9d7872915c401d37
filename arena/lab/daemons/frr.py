"""What one router's FRR daemons are doing, read from their own sockets. `vtysh` would cost 100 times more."""

import json
import re
import socket
import time
from contextlib import suppress
from typing import Any, NamedTuple

from arena.lab.sandbox.jail import Jail

_DAEMONS = ("zebra", "staticd", "ospfd", "bgpd")
_ANSWER_SECONDS = 30
_TIMER = re.compile(r"^\s+\(?&?(\w+)\)?\s+(\d+):(\d+):([\d.]+)", re.MULTILINE)
# Timers that run for ever or change no route. Those of hellos and retries are judged through their sessions.
_ROUTINE = re.compile(
    r"ospf_(hello|inactivity|ls_ack|ls_upd|ls_req|db_desc|wait)_timer|ospf_lsa_(refresh|maxage)_walker|ospf_maxage_lsa"
    r"|bgp_(start|connect|holdtime)_timer|bgp_startup_timer|bgp_config_finish|if_zebra_speed|zebra_evpn|vty_timeout"
)
_COUNTERS = re.compile(r"lsa\w*(Number|Counter|Checksum)")


class Session(NamedTuple):
    protocol: str
    name: str  # OSPF's interface, or BGP's peer address
    state: str  # "up", or how far it got
    heard: float = 0  # grows whenever the peer is heard
    patience: float = 0  # seconds within which one that can come up will have shown it


class RouterState(NamedTuple):
    state: list[object]  # stands still on a settled network
    sessions: list[Session]
    due: list[float]  # seconds until each timer that may change a route


def _checksums(value: object) -> list[object]:
    if not isinstance(value, dict):
        return []
    return [
        item if _COUNTERS.fullmatch(key) else _checksums(item)
        for key, item in value.items()
        if _COUNTERS.fullmatch(key) or isinstance(item, dict)
    ]


def _number(fields: dict[str, Any], key: str) -> float:
    """FRR leaves out a timer that is not running, or gives a word for it."""
    value = fields.get(key)
    return value if isinstance(value, int | float) else 0


class Router:
    def __init__(self, jail: Jail, stub_ports: set[str]) -> None:
        self._jail, self._stub_ports = jail, stub_ports  # on which no router could answer
        self._channels: dict[str, socket.socket] = {}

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

    def _ask(self, daemon: str, command: str) -> str:
        """Empty if the daemon does not run. The channel is kept, so that deleting its file hides nothing."""
        for _ in range(1 + (daemon in self._channels)):
            try:
                if daemon not in self._channels:
                    self._channels[daemon] = self._connect(daemon)
                return self._exchange(self._channels[daemon], command)
            except OSError:
                if old := self._channels.pop(daemon, None):
                    old.close()
        return ""

    def _json(self, daemon: str, command: str) -> dict[str, Any]:
        with suppress(ValueError):
            return dict(json.loads(self._ask(daemon, f"{command} json")))
        return {}

    def _ospf(self, reading: RouterState) -> bool:
        """Returns whether there are external routes."""
        overview = self._json("ospfd", "show ip ospf")
        reading.state.append(_checksums(overview))
        asked = time.monotonic()  # so that a slow answer can only make a hello look older
        found = self._json("ospfd", "show ip ospf neighbor").get("neighbors", {})
        neighbours = [each for entries in found.values() for each in entries]
        for name, port in self._json("ospfd", "show ip ospf interface").get("interfaces", {}).items():
            if (
                name in self._stub_ports
                or port.get("timerPassiveIface")
                or not port.get("ifUp")
                or "timerDeadSecs" not in port
            ):
                continue
            interval, next_hello = (_number(port, key) / 1000 for key in ("timerMsecs", "timerHelloInMsecs"))
            patience = 2 * interval + 0.2
            if next_hello > interval + 0.1:  # on an interval that it had before
                reading.due.append(next_hello)
            if port["state"] == "Waiting":  # for a designated router
                reading.sessions.append(
                    Session("OSPF", name, "Waiting", 0, _number(port, "timerWaitSecs") + 1)
                )
            here = [each for each in neighbours if each["ifaceName"].partition(":")[0] == name]
            # A neighbour heard one way carries no route, so its coming and going is no move.
            two_way = [each for each in here if each["converged"] != "Init"]
            patience += _number(port, "timerRetransmitSecs") if here else 0
            for each in two_way:
                state = each["converged"]
                heard = asked - _number(port, "timerDeadSecs") + _number(each, "deadTimeMsecs") / 1000
                if state == "Full":
                    reading.sessions.append(Session("OSPF", name, "up", heard))
                else:
                    reading.sessions.append(Session("OSPF", name, state, 0, patience))
            if not two_way:
                reading.sessions.append(Session("OSPF", name, "down", 0, patience))
        return bool(
            overview.get("lsaExternalCounter")
            or any(area.get("lsaNssaNumber") for area in overview.get("areas", {}).values())
        )

    def _bgp(self, reading: RouterState) -> None:
        for address, peer in self._json("bgpd", "show bgp neighbors").items():
            if peer["bgpState"] == "Established":
                stats = peer["messageStats"]
                reading.state.append(
                    (peer["connectionsEstablished"], stats["updatesSent"], stats["updatesRecv"])
                )
                has_timer = _number(peer, "bgpTimerHoldTimeMsecs") > 0
                reading.sessions.append(
                    Session("BGP", address, "up", stats["totalRecv"] if has_timer else time.monotonic())
                )
            else:
                # It cycles through its states for as long as it is down. A second try follows within 2 s.
                patience = 0 if peer.get("adminShutDown") else _number(peer, "connectRetryTimer") + 2.3
                reading.sessions.append(Session("BGP", address, "down", 0, patience))

    def read(self) -> RouterState:
        reading, timers = RouterState([], [], []), ""
        for daemon in _DAEMONS:
            reading.state.append(self._ask(daemon, "show running-config"))
            timers += self._ask(daemon, "show thread timers") if daemon in self._channels else ""
        has_externals = "ospfd" in self._channels and self._ospf(reading)
        if "bgpd" in self._channels:
            self._bgp(reading)
        reading.state.append([session[:3] for session in reading.sessions])
        idle = {
            "ospf_ase_calculate_timer": not has_externals,
            "update_group_refresh_default_originate_route_map": "default-originate" not in str(reading.state),
        }
        for name, hours, minutes, seconds in _TIMER.findall(timers):
            if not _ROUTINE.match(name) and not idle.get(name):
                reading.due.append(3600 * int(hours) + 60 * int(minutes) + float(seconds))
        return reading

    def hurry(self) -> None:
        """A refused session backs off for minutes, so a repair's effect would depend on its timing."""
        for address, peer in self._json("bgpd", "show bgp neighbors").items():
            if _number(peer, "nextStartTimerDueInMsecs") > 0:
                self._ask("bgpd", f"clear bgp {address}")
