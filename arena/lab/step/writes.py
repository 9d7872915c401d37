"""What a command has changed in its node's kernel and files, found for about a millisecond.

The kernel reports most changes. `network.write_audit` names the parts too, and takes far longer.
"""

import socket
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from arena.lab.kernel import nftables
from arena.lab.kernel.channel import listen
from arena.lab.kernel.encoding import NETLINK_NETFILTER, NETLINK_XFRM, attributes
from arena.lab.kernel.netlink import waiting
from arena.lab.lapse import ipsets
from arena.lab.lapse.base import Event, Place
from arena.lab.network.write_audit import (
    configured_neighbours,
    is_ipv6_coming_up,
    is_new_built_in,
    link_settings,
)

# Links, queues, addresses, routes, rules, forwarding, next hops and VLANs, with IPv6's where it has its own.
_GROUPS = {
    socket.NETLINK_ROUTE: (1, 4, 5, 7, 8, 9, 11, 19, 24, 25, 32, 33),
    NETLINK_NETFILTER: (7,),
    NETLINK_XFRM: (3, 4),
}
_NEWLINK, _DELLINK = 16, 17
_QUEUE_LENGTH, _LINKINFO, _ALIAS, _GROUP = 13, 18, 20, 27
_KIND, _DATA, _PORT_KIND, _PORT_DATA = 1, 2, 4, 5
_BRIDGE_STATE, _PORT_STATE = range(10, 20), range(13, 24)  # what spanning tree has learned, and timers
_RESOLVER = ("/etc/hosts", "/etc/nsswitch.conf", "/etc/resolv.conf")
_MOST_EVENTS = 100_000


def _link(body: bytes) -> tuple[object, ...]:
    """Less what tcpdump, a carrier and timers change."""
    about = attributes(body, 16)
    info, own = attributes(about.get(_LINKINFO, b"")), []
    for kind, data, state in ((_KIND, _DATA, _BRIDGE_STATE), (_PORT_KIND, _PORT_DATA, _PORT_STATE)):
        left_out = state if info.get(kind) == b"bridge\0" else ()
        own += [pair for pair in attributes(info.get(data, b"")).items() if pair[0] not in left_out]
    return link_settings(body), *map(about.get, (_QUEUE_LENGTH, _ALIAS, _GROUP)), *own


class Writes(ExitStack):
    """Make one just before the command. `files` are those that the node's daemons and its boot read."""

    def __init__(self, place: Place, files: Iterable[str], has_daemons: bool) -> None:
        super().__init__()
        self._place, self._namespace, self._has_daemons = place, place.namespace, has_daemons
        self.events: list[Event] = []  # the command's
        self._channels = {}
        for protocol, groups in _GROUPS.items():
            with suppress(OSError):  # a kernel without IPsec has no such changes either
                self._channels[protocol] = self.enter_context(listen(self._namespace, protocol, groups))
        self._ports = self._namespace.netlink_ports() if has_daemons else set()
        self._files = {path: place.jail.read_bytes(path) for path in files}
        self._settings: dict[str, bytes] = {}
        self._were_any = False
        self._remember()

    def _remember(self) -> None:
        self._are_new = False
        self._links = list(self._namespace.netlink.links())
        self._firewall = self._place.firewall.listing()
        self._silent = self._read_silent()

    def start_afresh(self) -> None:
        """After a reading. What the lab did for that is not the command's."""
        for channel in self._channels.values():
            list(waiting(channel))
        self._settings = {path: self._read_setting(path) for path in self._settings}
        self._remember()

    def _read_silent(self) -> list[object]:
        """What changes without an event."""
        return [
            configured_neighbours(self._namespace, self._has_daemons),
            ipsets.contents(self._place),
            *map(self._place.jail.read_bytes, _RESOLVER),
        ]

    def _read_setting(self, path: str) -> bytes:
        with self._namespace.entered(), suppress(OSError):
            return Path(path).read_bytes()
        return b""

    def note_setting(self, path: str) -> None:
        """It is about to be opened for writing. Reading them all would take longer than the step."""
        value = self._read_setting(path)
        if self._settings.setdefault(path, value) != value:
            self._are_new = self._were_any = True

    def _is_change(self, event: Event, port: int, links: set[tuple[object, ...]]) -> bool:
        if event.protocol == NETLINK_NETFILTER:
            return event.kind != nftables.NEW_GENERATION and not is_new_built_in(event.kind, event.body)
        if event.protocol == NETLINK_XFRM:
            return True
        if event.kind in (_NEWLINK, _DELLINK):
            links |= links or set(map(_link, self._links))
            return not event.body[0] and (
                event.kind == _DELLINK or link_settings(event.body) not in {each[0] for each in links}
            )
        return port not in self._ports and not is_ipv6_coming_up(event.kind, event.body, port)

    def _read_events(self) -> None:
        links: set[tuple[object, ...]] = set()
        has_rules = False
        for protocol, channel in self._channels.items():
            for kind, body, port in waiting(channel):
                # Rules that only count or log need no reading, which would add to what they show.
                is_rule = protocol == NETLINK_NETFILTER and (
                    kind <= nftables.DEL_RULE or kind == nftables.NEW_GENERATION
                )
                has_rules |= is_rule
                if self._is_change(event := Event(protocol, kind, body), port, links):
                    self.events += [event] * (len(self.events) < _MOST_EVENTS)
                    self._were_any, self._are_new = True, self._are_new or not is_rule
        if has_rules and not self._are_new:
            self._are_new = nftables.what_acts(self._place.firewall.listing()) != nftables.what_acts(
                self._firewall
            )
        if links and not self._are_new:
            self._are_new = set(map(_link, self._namespace.netlink.links())) != links

    def are_new(self) -> bool:
        """Whether any since the last reading could change a packet's fate."""
        self._read_events()
        self._are_new = (
            self._are_new
            or any(self._read_setting(path) != value for path, value in self._settings.items())
            or self._read_silent() != self._silent
        )
        self._were_any |= self._are_new
        return self._are_new

    def were_any(self) -> bool:
        """In the whole step, up to the last call of `are_new`."""
        return self._were_any or any(self._place.jail.read_bytes(p) != was for p, was in self._files.items())
