"""Brings Open vSwitch and its controller to rest, and reads what came of it.

Their only timers are the switches': echoes, retries and fail-over. The lab runs the switches' clocks forward
through them, so that what they would do within a minute has happened when the step is judged.
"""

import json
import os
import re
import shlex
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial

from arena.lab.clock.timekeeper import Clock
from arena.lab.daemons.base import Daemon, install_hint
from arena.lab.kernel import linux
from arena.lab.kernel.namespace import Namespace
from arena.lab.lapse.base import Fleeting
from arena.lab.sandbox.jail import Jail
from arena.topologies.model.network import BRIDGE, OVS, Adjacency, Link, Network

_ANSWER_SECONDS = 60
_LEAP_MS = 9000  # beyond the usual time between echoes, 5 s, and between retries, 8 s
_LEAPS_TO_NOTICE, _LEAPS_TO_RECOVER = 2, 4
_ESTABLISHED = b"01"
_OPENFLOW_PORT = b":%04X" % 6653
_FLOW_MODS = re.compile(r".*<->unix#\d+: \d+ flow_mods.*")  # in the log, when a local tool has written flows
_EACH_BRIDGE = "for bridge in $(ovs-vsctl list-br); do ovs-ofctl -O OpenFlow10,OpenFlow13 {}; done"
# The controller rewrites its own flows whenever a switch comes back, and others may expire.
_FLOWS = _EACH_BRIDGE.format("--no-stats dump-flows $bridge | grep -vE 'cookie=0xc0,|_timeout=' | sort")
_TIMED_FLOWS = _EACH_BRIDGE.format('--no-stats dump-flows $bridge | sed -n "/_timeout=/s/^/$bridge /p"')
_TIMEOUTS = re.compile(r"(?:idle|hard)_timeout=\d+,?")
_PORTS = _EACH_BRIDGE.format("dump-ports-desc $bridge | grep -E 'addr:|config:'")
_GROUPS = [_EACH_BRIDGE.format(f"dump-{what} $bridge | sort") for what in ("groups", "meters")]
_APPCTL = """#!/bin/bash
# The real one finds a daemon by its process, which a step cannot see. This one names its socket.
target=ovs-vswitchd flags=()
while [[ $1 == -* && $1 != -- ]]; do
    case $1 in
        -t | --target) target=$2 && shift ;;
        --target=*) target=${1#*=} ;;
        -t*) target=${1#-t} ;;
        -T | --timeout | -f | --format) flags+=("$1" "$2") && shift ;;
        *) flags+=("$1") ;;
    esac
    shift
done
[[ $target == /* ]] || target=/run/openvswitch/$target.ctl
exec /usr/bin/ovs-appctl -t "$target" "${flags[@]}" "$@"
"""


class _Switch:
    """ovs-vswitchd's control socket, as `ovs-appctl` uses it."""

    def __init__(self, jail: Jail) -> None:
        self._jail = jail
        self._channel: socket.socket | None = None
        self._request = b""

    def _reconnect(self) -> None:
        if self._channel:
            self._channel.close()
        self._channel = None
        self._channel = self._jail.connect("/run/openvswitch/ovs-vswitchd.ctl", _ANSWER_SECONDS)
        self._channel.sendall(self._request)

    def ask(self, method: str, *parameters: str) -> None:
        self._request = json.dumps({"method": method, "params": parameters, "id": 0}).encode()
        if self._channel:
            with suppress(OSError):
                self._channel.sendall(self._request)

    def _receive(self) -> str:
        received = b""
        while self._channel and len(received) < 2**22 and (chunk := self._channel.recv(2**16)):
            received += chunk
            with suppress(ValueError):
                return str(json.loads(received).get("result"))
        raise ConnectionError

    def answer(self) -> str:
        """Empty if it does not run. The channel is kept, so that deleting its file hides nothing."""
        with suppress(OSError):
            return self._receive()
        with suppress(OSError):
            self._reconnect()
            return self._receive()
        return ""


def _sessions(namespace: Namespace) -> set[tuple[bytes, bytes]]:
    """The local and remote end of each OpenFlow connection."""
    with namespace.entered():
        descriptor = os.open("/proc/thread-self/net/tcp", os.O_RDONLY)
    with os.fdopen(descriptor, "rb") as table:
        rows = [line.split() for line in table]
    return {(r[1], r[2]) for r in rows if r[3] == _ESTABLISHED and _OPENFLOW_PORT in r[1] + r[2]}


class OpenVswitch(Daemon):
    unit = OVS
    trial = "ovs-vswitchd --version"
    remedy = install_hint("Open vSwitch", "sdn", "openvswitch-switch")
    programs = {"lib/units/ovs-appctl": _APPCTL}  # `system/client` runs it
    protocols = {"OpenFlow": "controller"}
    switch = (
        f"the Open vSwitch bridge {BRIDGE}, with all its interfaces but the one to the controller as ports"
    )
    brief = """\
On a switch, use ovs-vsctl, ovs-appctl and `ovs-ofctl -O OpenFlow13`. Its datapath type is "dummy", which is the
userspace one, and it loads /etc/openvswitch/flows when it starts. The controller listens on tcp/6653 and reads
/etc/controller/fabric.conf. It owns the flows with the cookie 0xc0, and rewrites them when a switch connects or a
link changes. A cable whose port is in no bridge counts as stopped. After every step the switches' clocks are run
forward by up to a minute, so a flow with a time-out will not last."""  # noqa: E501
    script = r"""description="Open vSwitch"
daemons=(ovs-vswitchd ovsdb-server)

daemon() {
    timeout 30 "$@" --detach --pidfile "--unixctl=/run/openvswitch/$1.ctl" -vconsole:err -vsyslog:off \
        "--log-file=/var/log/$unit/$unit.log" &&
        read -rt 5 "pids[$unit/$1]" <"/run/openvswitch/$1.pid"
}

launch() {
    local etc=/etc/openvswitch
    mkdir -p /run/openvswitch $etc
    [[ -e $etc/conf.db ]] || timeout 30 ovsdb-tool create $etc/conf.db || return
    daemon ovsdb-server $etc/conf.db --remote=punix:/run/openvswitch/db.sock || return
    # Arguments of ovs-vsctl, from before there was a database. One transaction, so its log has no order.
    if [[ -f $etc/pending ]]; then
        timeout 30 xargs -a $etc/pending ovs-vsctl --no-wait --no-syslog >/dev/null
        rm -f $etc/pending
        timeout 30 ovs-appctl -t ovsdb-server ovsdb-server/compact
    fi
    # The userspace datapath, in the form that needs no /dev/net/tun.
    daemon ovs-vswitchd --enable-dummy --disable-system -v{dpif_netdev,memory,ofproto_dpif}:file:warn \
        -v{ofproto_dpif_upcall,ovs_rcu,timeval}:off || return
    [[ ! -s $etc/flows ]] || timeout 30 ovs-ofctl -O OpenFlow10,OpenFlow13 add-flows br0 $etc/flows
    true
}
"""

    def __init__(
        self, network: Network, spaces: Mapping[str, Namespace], jails: Mapping[str, Jail], clock: Clock
    ) -> None:
        self._switches = {name: _Switch(jail) for name, jail in jails.items()}
        self._jails, self._flow_mods = jails, {name: set[str]() for name in jails}
        self._planned = [each for each in network.adjacencies if each.protocol in self.protocols]
        self._controllers = {each.b.node: spaces[each.b.node] for each in self._planned}
        self._namespaces = spaces
        self._management = {each.a for each in self._planned}
        self._connected: set[Adjacency] = set()
        self._ports: dict[str, set[str]] = {}
        for near, far in network.cable_ends():
            if far.node in jails:  # in userspace, it would pass unfinished ones on
                with spaces[near.node].open_socket(socket.SOCK_DGRAM) as handle:
                    linux.finish_checksums(handle, near.interface)

    def configuration(self, machine: str, look: Callable[[str], str]) -> Mapping[str, object]:
        database = {}
        with suppress(ValueError, IndexError):  # a backup has no counters or states
            database = json.loads(look("ovsdb-client backup").splitlines()[-1]) | {"_date": None}
        flows, ports = look("\n".join([_FLOWS, *_GROUPS])), look(_PORTS)
        self._flow_mods[machine].update(
            _FLOW_MODS.findall(self._jails[machine].read(f"/var/log/{OVS}/{OVS}.log"))
        )
        return {
            "Open vSwitch database": database,
            "flow tables": (flows, len(self._flow_mods[machine])),
            "port settings": ports,
        }

    def fleeting(self, machine: str, look: Callable[[str], str]) -> Iterator[Fleeting]:
        """Flows with a time-out. One is ended by a short one, which the clock's next leap runs past."""
        for bridge, _, flow in (line.partition(" ") for line in look(_TIMED_FLOWS).splitlines()):
            match, _, actions = flow.partition(" actions=")
            if (bare := _TIMEOUTS.sub("", match)) != match:  # else it is in a `learn` action
                versions = (
                    f"{prefix} actions={actions}" for prefix in (f"hard_timeout=1,{bare}", bare, match)
                )
                adding = f"ovs-ofctl -O OpenFlow10,OpenFlow13 add-flow {shlex.quote(bridge)}"
                end, hold, restore = (partial(look, f"{adding} {shlex.quote(each)}") for each in versions)
                name = " ".join(f"the flow {bare}".split())
                yield Fleeting((bridge, bare, actions), f"{name:.100} on {bridge}", end, hold, restore)

    def _ask_all(self, method: str, *parameters: str) -> dict[str, str]:
        for switch in self._switches.values():
            switch.ask(method, *parameters)
        return {name: switch.answer() for name, switch in self._switches.items()}

    def _read_sessions(self) -> set[Adjacency]:
        """At rest, a connection that both ends hold has got through its handshake."""
        held = {name: {(b, a) for a, b in _sessions(space)} for name, space in self._controllers.items()}
        return {
            each for each in self._planned if held[each.b.node] & _sessions(self._namespaces[each.a.node])
        }

    def settle(self, rest: Callable[[], None]) -> None:
        def leap(times: int) -> None:
            for _ in range(times):
                self._ask_all("time/warp", str(_LEAP_MS))
                self._ask_all("version")  # it naps after a leap, which would look like rest
                rest()

        rest()
        leap(_LEAPS_TO_NOTICE)
        before, self._connected = self._connected, self._read_sessions()
        if self._connected != before or len(before) < len(self._planned):
            leap(_LEAPS_TO_RECOVER)
            self._connected = self._read_sessions()
        listed = self._ask_all("dpif/show")
        self._ports = {
            name: {line.split()[0] for line in text.splitlines() if line.endswith("(system)")}
            for name, text in listed.items()
        }

    def cool(self) -> None:
        self._ask_all("fdb/flush")
        self._ask_all("revalidator/purge")

    def is_up(self, link: Link) -> bool:
        if isinstance(link, Adjacency):
            return link in self._connected
        ends = (end for end in (link.a, link.b) if end.node in self._ports and end not in self._management)
        return all(end.interface in self._ports[end.node] for end in ends)
