"""FRR. Its clock is put forward until its protocols have nothing left to do.

The network has settled when no route and no session has moved for longer than any session's timers need.
"""

import math
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import product

from arena.lab.clock.library import LIBRARY
from arena.lab.clock.timekeeper import Clock
from arena.lab.daemons.base import Daemon, install_hint
from arena.lab.daemons.routing import adjacency
from arena.lab.daemons.routing.router import CORE, PROTOCOLS, Router, Session, Timers
from arena.lab.kernel.namespace import Namespace
from arena.lab.limits import CONVERGE_SECONDS, SETTLE_SECONDS
from arena.lab.sandbox.jail import Jail
from arena.lab.settle.in_flight import Overwhelmed
from arena.lab.settle.kernel_events import LINK_REPORT, Watch
from arena.topologies.model.network import Adjacency, Link, Network

_FIRST_SECONDS = 20  # in which most of a change is over
_MOST_SECONDS_UNSEEN = 65  # enough for a keepalive
_LEAST_STILL_SECONDS = 50  # for the timers that belong to no session, such as the delay of a route-map
_LOADED = "".join(protocol.after_loading for protocol in PROTOCOLS.values())
_FIND = "folder=/usr/lib/frr; [[ -x /usr/libexec/frr/zebra ]] && folder=/usr/libexec/frr # Fedora's"
# The allocator then keeps few spare blocks, and the unused megabyte of each BGP peer's buffers takes none.
_LEAN = "mmap_threshold=16384", "arena_max=1", "top_pad=0", "mxfast=0", "tcache_count=0"
_SCRIPT = r"""description="FRRouting"

launch() {
    local name switches options profile=datacenter # for the tasks whose file names none
    mkdir -p /run/frr /var/tmp/frr /var/lib/frr
    # The file is searched, not run as Debian runs it, so that editing it starts nothing else.
    switches=$'\n'$(timeout 5 cat /etc/frr/daemons)
    [[ $switches =~ $'\n'[[:blank:]]*frr_profile=[\"\']?traditional ]] && profile=traditional
    for name in "${starting[@]}"; do
        [[ -x $folder/$name ]] || continue
        [[ " $core " == *" $name "* || $switches =~ $'\n'[[:blank:]]*$name=[\"\']?yes ]] || continue
        options=
        [[ $name == zebra && $switches =~ $'\n'[[:blank:]]*zebra_options=[^$'\n']*(--ecmp\ [0-9]+) ]] &&
            options=${BASH_REMATCH[1]}
        GLIBC_TUNABLES=$lean LD_PRELOAD=$clock timeout 30 "$folder/$name" -d -F $profile -P 0 $options \
            --log file:/var/log/frr/frr.log --log-level info || return
        read -rt 5 "pids[frr/$name]" <"/run/frr/$name.pid"
    done
    # As on Debian, a line that it rejects is logged and skipped. Without that file, each daemon has its own.
    [[ ! -e /etc/frr/frr.conf ]] || timeout 30 vtysh -b
    if [[ -f /etc/frr/unsaved.conf ]]; then
        [[ ! -s /etc/frr/unsaved.conf ]] || timeout 30 vtysh -f /etc/frr/unsaved.conf &>/dev/null
        rm /etc/frr/unsaved.conf
    fi
    [[ ! -f /etc/frr/tie-breaks.conf ]] || timeout 30 vtysh -f /etc/frr/tie-breaks.conf &>/dev/null
    loaded
    true
}
"""


def _activity(sessions: Mapping[str, list[Session]]) -> list[tuple[str, str, object]]:
    return [(name, s.name, s.activity) for name, own in sessions.items() for s in own if s.activity]


class Frr(Daemon):
    unit = "frr"
    trial = rf"""{_FIND}
said=$($folder/zebra --version) || exit
[[ $said =~ ^zebra\ version\ (8\.[1-9]|9\.|[0-9][0-9]) ]] || {{ head -n 1 <<<"$said" >&2 && exit 1; }}
[[ $(cc -print-file-name=crti.o) == /* ]] || {{ echo "no C compiler with its library" >&2 && exit 1; }}"""
    remedy = install_hint("FRR 8.1 or later and a C compiler", "routing", "frr gcc libc6-dev")
    protocols = dict.fromkeys(PROTOCOLS, unit)
    restless = (*(protocol.daemon for protocol in PROTOCOLS.values()), *reversed(CORE))
    on_clock = True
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
Those seconds pass at once on the routers' own clock, so you need never wait for a protocol's timer.
{% for node in inventory.machines if node.loopback %}
- router {{ node.name }} has the loopback and router id {{ node.loopback }}\
{{ ", in AS " ~ node.asn if node.asn else "" }}
{% endfor %}"""
    script = f"""daemons=({" ".join(restless)})
local starting=({" ".join(reversed(restless))}) core="{" ".join(CORE)}" clock={LIBRARY} folder
local lean={":".join(f"glibc.malloc.{each}" for each in _LEAN)}
{_FIND}
loaded() {{{_LOADED}
}}
{_SCRIPT}"""

    def __init__(
        self, network: Network, spaces: Mapping[str, Namespace], jails: Mapping[str, Jail], clock: Clock
    ) -> None:
        self._network, self._clock = network, clock
        self._spaces = [spaces[name] for name in jails]
        self._watches = {name: Watch(namespace) for name, namespace in spaces.items()}
        self._routers = {
            name: Router(jail, self._stub_ports(name), clock.now) for name, jail in jails.items()
        }
        self._sessions: dict[str, list[Session]] = {}
        self._read_at = 0.0
        self._before: dict[str, object] = {}  # of the machines that have had a command since it settled
        self._stirred = True
        self._has_rerouted = False  # whether the last look saw more than reports of links
        self._moving: list[str] = []

    def _stub_ports(self, name: str) -> set[str]:
        if self._network.is_learned:  # any segment may have routers
            return {"lo"}
        return {"lo"} | {
            near.interface
            for near, far in self._network.cable_ends()
            if near.node == name and self._network[far.node].kind != "router"
        }

    def configuration(self, machine: str, look: Callable[[str], str]) -> Mapping[str, object]:
        return {"FRR configuration": self._routers[machine].running_config()}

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

    def expect_command(self, machine: str) -> None:
        if not self._stirred and machine not in self._before:
            self._before[machine] = self._unannounced(machine)

    def _unannounced(self, machine: str) -> object:
        """What a command can change there without an event from the kernel."""
        router = self._routers.get(machine)
        return self._watches[machine].settings(), router and router.running_config()

    def _read_sessions(self) -> bool:
        """Returns whether any has come, gone or carried news."""
        before, last, self._read_at = self._sessions, self._read_at, self._clock.now()
        self._sessions = {
            name: [session for protocol in PROTOCOLS.values() for session in protocol.sessions(router)]
            for name, router in self._routers.items()
        }
        is_new = any(s.age < self._read_at - last for own in self._sessions.values() for s in own)
        now, then = _activity(self._sessions), _activity(before)
        self._moving = sorted({each[0] for each in set(now) ^ set(then)}) or self._moving
        return is_new or now != then

    def has_moved(self) -> bool:
        """Takes a look."""
        moved = self._clock.now() != self._read_at and self._read_sessions()  # none moves while time stands
        events = {name: kinds for name, watch in self._watches.items() if (kinds := watch.events())}
        self._has_rerouted = moved or any(kinds != {LINK_REPORT} for kinds in events.values())
        if events:
            moved, self._moving = True, list(events)
        self._stirred |= moved
        return moved

    def _timers(self) -> list[Timers]:
        return [each.timers for own in self._sessions.values() for each in own if each.timers]

    def _stays_still(self) -> bool:
        """Waits as long as the sessions' timers need, unless something moves."""
        for space in self._spaces:  # the kernel would repeat an ARP request only after a real second
            space.forget_neighbours()
        still = 0.0
        while True:
            timers = self._timers()
            needed = max([_LEAST_STILL_SECONDS, *(each.patience for each in timers if each.silence >= still)])
            if (left := min(needed, CONVERGE_SECONDS) - still) <= 0:
                return True
            leeway = min((each.leeway for each in timers), default=math.inf)
            self._clock.advance(seconds := min(left, _MOST_SECONDS_UNSEEN), leeway / 4)
            still += seconds
            if self.has_moved():
                return False

    def settle(self, rest: Callable[[], None]) -> None:
        """Returns at once if nothing has changed. Raises Overwhelmed if the network never comes to rest."""
        self._clock.advance(0)  # they may have yet to hear of what a command did
        self.has_moved()
        before, self._before = self._before, {}
        self._stirred = self._stirred or any(self._unannounced(name) != was for name, was in before.items())
        if not self._stirred:
            return
        deadline, real_deadline = self._clock.now() + CONVERGE_SECONDS, math.inf
        while time.monotonic() < real_deadline:
            for router, protocol in product(self._routers.values(), PROTOCOLS.values()):
                protocol.hurry(router)
            self._clock.advance(_FIRST_SECONDS)
            self.has_moved()
            if self._stays_still():
                self._stirred = False
                return
            if self._clock.now() >= deadline:
                if self._has_rerouted:
                    break
                # A bridge reports on the kernel's clock, which may be at any time of the routers'.
                real_deadline = min(real_deadline, time.monotonic() + SETTLE_SECONDS)
        raise Overwhelmed

    def moving(self) -> list[str]:
        return self._moving

    def is_up(self, link: Link) -> bool:
        return not isinstance(link, Adjacency) or adjacency.is_up(link, self._network, self._sessions)

    def adjacencies(self, plan: Network) -> Iterator[Adjacency]:
        return adjacency.find(plan, self._sessions)
