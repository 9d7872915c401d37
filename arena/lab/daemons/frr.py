"""FRR. It is waited for until its protocols have nothing left to do, by their state and not by the clock.

The network has settled when nothing has moved for a few looks, every session that is up has heard its peer
since the last move, every other has had its chance to come up, and no timer that may change a route is due.
Each look passes through every daemon's event loop, so a daemon that is starved of time holds it up.
"""

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager

from arena.lab.daemons.base import Daemon, install_hint
from arena.lab.daemons.routing.router import CORE, PROTOCOLS, Router, RouterState
from arena.lab.kernel.namespace import Namespace
from arena.lab.limits import CONVERGE_SECONDS
from arena.lab.sandbox.jail import Jail
from arena.lab.settle.in_flight import Overwhelmed
from arena.lab.settle.kernel_events import Watch
from arena.topologies.model.network import Adjacency, End, Link, Network

_LOOK_SECONDS = 0.06
_STILL_SECONDS, _STILL_LOOKS = 0.35, 4
_OSCILLATION_MOVES = 8  # in the second half of the time allowed
_LOADED = "".join(protocol.after_loading for protocol in PROTOCOLS.values())
_SCRIPT = r"""description="FRRouting"

launch() {
    local name
    mkdir -p /run/frr /var/tmp/frr
    for name in $(printf '%s\n' "${daemons[@]}" | tac); do
        # The file is searched, not run as Debian runs it, so that editing it starts nothing else.
        [[ $name == zebra || $name == staticd ]] ||
            timeout 5 grep -qE "^\s*$name=[\"']?yes" /etc/frr/daemons || continue
        timeout 30 "/usr/lib/frr/$name" -d -F datacenter -P 0 \
            --log file:/var/log/frr/frr.log --log-level info || return
        read -rt 5 "pids[frr/$name]" <"/run/frr/$name.pid"
    done
    timeout 30 vtysh -b # as on Debian, a line that it rejects is logged and skipped
    loaded
    true
}
"""


class Frr(Daemon):
    unit = "frr"
    trial = r"/usr/lib/frr/zebra --version | grep 'version 8\.'"  # its timers are known by their names
    remedy = install_hint("FRR 8", "routing", "frr")
    protocols = dict.fromkeys(PROTOCOLS, unit)
    restless = (*(protocol.daemon for protocol in PROTOCOLS.values()), *reversed(CORE))
    files = {
        "passwd": "frr:x:0:0::/:/bin/false\n",
        "group": "frr:x:0:\nfrrvty:x:0:root,frr\n",
        "pam.d/frr": "auth sufficient pam_permit.so\naccount sufficient pam_permit.so\n",
        "frr/vtysh.conf": "service integrated-vtysh-config\n",
    }
    brief = """\
The routers run FRR: use vtysh and /etc/frr. After a step that changes something, the protocols get up to \
{{ limits.CONVERGE_SECONDS }} s to
converge, and BGP sessions that are down are retried at once. If they keep oscillating, everything counts as
broken and the work ends.
{% for node in inventory.machines if node.loopback %}
- router {{ node.name }} has the loopback and router id {{ node.loopback }}\
{{ ", in AS " ~ node.asn if node.asn else "" }}
{% endfor %}"""
    script = f"daemons=({' '.join(restless)})\nloaded() {{{_LOADED}\n}}\n{_SCRIPT}"

    def __init__(self, network: Network, spaces: Mapping[str, Namespace], jails: Mapping[str, Jail]) -> None:
        self._network = network
        self._watches = {name: Watch(namespace) for name, namespace in spaces.items()}
        self._routers = {name: Router(jail, self._stub_ports(name)) for name, jail in jails.items()}
        self._readings: dict[str, RouterState] = {}
        self._stirred = True

    def _stub_ports(self, name: str) -> set[str]:
        return {"lo"} | {
            near.interface
            for near, far in self._network.cable_ends()
            if near.node == name and self._network[far.node].kind != "router"
        }

    def configuration(self, machine: str, look: Callable[[str], str]) -> Mapping[str, object]:
        return {
            "FRR configuration": [self._routers[machine].ask(d, "show running-config") for d in self.restless]
        }

    def sessions(self, machine: str) -> Mapping[str, object]:
        router = self._routers[machine]
        marks = {
            f"{p.name} {name}": mark for p in PROTOCOLS.values() for name, mark in p.marks(router).items()
        }
        return {name: (router.connections, mark) for name, mark in marks.items()}

    def reset_since(self, machine: str, marks: Mapping[str, object], said: str) -> Iterator[str]:
        router, now = self._routers[machine], self.sessions(machine)
        for name, before in marks.items():
            protocol = PROTOCOLS.get(name.partition(" ")[0])
            # A daemon that has stopped or started since is the service manager's to report.
            if protocol and isinstance(before, tuple) and before[0] == router.connections:
                mark = now.get(name)
                if protocol.was_reset(before[1], mark[1] if isinstance(mark, tuple) else None, said):
                    yield name

    @contextmanager
    def suspended(self, machine: str, sessions: Collection[str]) -> Iterator[None]:
        router, named = self._routers[machine], (session.partition(" ") for session in sessions)
        own = [(PROTOCOLS[kind], name) for kind, _, name in named if kind in PROTOCOLS]
        for protocol, name in own:
            protocol.suspend(router, name, True)
        yield
        for protocol, name in own:
            protocol.suspend(router, name, False)

    def note_command(self, machine: str) -> None:
        self._stirred |= self._watches[machine].settings_changed()

    def has_moved(self) -> bool:
        """Takes a look."""
        before, self._readings = (
            self._readings,
            {name: router.read() for name, router in self._routers.items()},
        )
        moved = sum(watch.had_events() for watch in self._watches.values()) > 0
        moved |= any(
            name not in before or before[name].state != now.state for name, now in self._readings.items()
        )
        self._stirred |= moved
        return moved

    def _is_waiting(self, first: Mapping[str, RouterState], since: float) -> bool:
        still = time.monotonic() - since
        for name, reading in self._readings.items():
            for old, session in zip(first[name].sessions, reading.sessions, strict=True):
                mark = since if PROTOCOLS[session.protocol].hears_by_clock else old.heard
                if session.heard <= mark if session.state == "up" else still < session.patience:
                    return True
        return still < _STILL_SECONDS

    def settle(self, rest: Callable[[], None]) -> None:
        """Returns at once if nothing has changed. Raises Overwhelmed if the network never comes to rest."""
        is_boot = not self._readings
        self.has_moved()
        if not self._stirred:
            return
        for router in self._routers.values():
            for protocol in PROTOCOLS.values():
                protocol.hurry(router)
        first, since, looks = self._readings, time.monotonic(), 0
        deadline, late_moves = since + CONVERGE_SECONDS, 0
        while (room := deadline - time.monotonic()) > 0:
            time.sleep(_LOOK_SECONDS)
            moved = self.has_moved()
            late_moves += moved and room < CONVERGE_SECONDS / 2
            # A timer counts as a move until it has fired, since its effects get their time only then.
            if moved or any(due <= room for reading in self._readings.values() for due in reading.due):
                first, since, looks = self._readings, time.monotonic(), 0
            elif (looks := looks + 1) >= _STILL_LOOKS and not self._is_waiting(first, since):
                break
        else:
            if late_moves >= _OSCILLATION_MOVES:
                raise Overwhelmed
        if is_boot:  # the daemons' own doing is no step's
            for name in self._routers:
                self._watches[name].settings_changed()
        self._stirred = False

    def _sees(self, adjacency: Adjacency, near: End, far: End) -> bool:
        names = PROTOCOLS[adjacency.protocol].session_names(near, self._network[far.node])
        return any(
            s.protocol == adjacency.protocol and s.name in names and s.state == "up"
            for s in self._readings[near.node].sessions
        )

    def is_up(self, link: Link) -> bool:
        if not isinstance(link, Adjacency):
            return True
        return self._sees(link, link.a, link.b) and self._sees(link, link.b, link.a)
