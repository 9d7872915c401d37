"""Whether one command wrote to its node's network configuration, even if it undid that.

Reading, test traffic and capturing must never look like a change, and nor must the kernel's own timers.
"""

import json
import socket
import struct
import subprocess
from contextlib import ExitStack, suppress

from arena.lab.namespace import Namespace
from arena.lab.netlink import NETLINK_NETFILTER, attributes, waiting
from arena.lab.rootfs import ENVIRONMENT

_LINK, _TC, _ADDRESS, _ROUTE, _RULE, _NETCONF, _NEXTHOP = 0x1, 0x8, 0x10, 0x40, 0x80, 1 << 23, 1 << 31
_GROUPS = {
    "interfaces": (socket.NETLINK_ROUTE, _LINK),
    "addresses": (socket.NETLINK_ROUTE, _ADDRESS),
    "routes": (socket.NETLINK_ROUTE, _ROUTE | _NEXTHOP),
    "rules": (socket.NETLINK_ROUTE, _RULE),
    "queues": (socket.NETLINK_ROUTE, _TC),
    "kernel settings": (socket.NETLINK_ROUTE, _NETCONF),
    "firewall": (NETLINK_NETFILTER, 1 << 6),
    "IPsec policy": (6, 0x4 | 0x8),
}
_NEWLINK, _IFLA_EVENT = 16, 44
_ADDRESS_NAME_MTU_MASTER = (1, 3, 4, 10)
_UP_AND_NOARP = 0x1 | 0x80
_PERMANENT = 0x80
# A new table, chain and generation. Some versions of iptables make these when they are asked to list.
_MADE_BY_LISTING = (0xA00, 0xA03, 0xA0F)
# Named one by one, since `ip` shows timers and counters among them, and each version more.
_SETTINGS = {
    *("ifname", "flags", "mtu", "master", "address", "txqlen", "ifalias", "altnames", "group"),
    *("linkinfo", "info_kind", "info_data", "stp_state", "vlan_filtering", "ageing_time", "forward_delay"),
    *("info_slave_data", "state", "priority", "cost", "isolated", "learning", "flood", "hairpin", "locked"),
    *("nftables", "chain", "table", "name", "policy"),
}


def _link(body: bytes) -> tuple[object, ...]:
    index, flags = struct.unpack_from("=iI", body, 4)
    found = attributes(body, 16)
    return index, flags & _UP_AND_NOARP, *map(found.get, (*_ADDRESS_NAME_MTU_MASTER, _IFLA_EVENT))


def _is_configured(entry: tuple[bytes | None, ...]) -> bool:
    """Traffic to a broadcast address, or on an interface without ARP, leaves NOARP entries."""
    family, state = struct.unpack_from("=B7xH", entry[0] or b"")
    return bool(family == socket.AF_BRIDGE or state & _PERMANENT)


def _steady(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found = {key: value for key, value in pairs if key in _SETTINGS}
    if isinstance(flags := found.get("flags"), list):
        found["flags"] = [flag for flag in flags if flag not in ("NO-CARRIER", "LOWER_UP", "M-DOWN")]
    return found


class Changes(ExitStack):
    """Make one just before the command."""

    def __init__(self, namespace: Namespace) -> None:
        super().__init__()
        self._namespace = namespace
        self._before = self._state()
        self._links = set(map(_link, namespace.netlink.links()))
        self._channels = {}
        for part, (protocol, groups) in _GROUPS.items():
            with suppress(OSError):  # a kernel without IPsec has no such changes either
                channel = namespace.open_socket(socket.SOCK_RAW, protocol, socket.AF_NETLINK)
                self.enter_context(channel).bind((0, groups))
                self._channels[part] = channel

    def _ask(self, *words: str) -> list[object] | dict[str, object]:
        with self._namespace.entered():
            text = subprocess.run(words, env=ENVIRONMENT, capture_output=True).stdout
        try:
            found: list[object] | dict[str, object] = json.loads(text, object_pairs_hook=_steady)
        except ValueError:  # an agent's alias or comment need not be text
            return [text]
        return found

    def _state(self) -> dict[str, object]:
        """What can change without an event, or with one that is no sign of a change."""
        chains = self._ask("nft", "-j", "list", "chains")
        listed = chains.get("nftables") if isinstance(chains, dict) else chains
        return {
            "interfaces": self._ask("ip", "-j", "-d", "link"),
            "neighbours": list(filter(_is_configured, self._namespace.netlink.pinned_neighbours())),
            "kernel settings": self._namespace.settings(),
            "firewall": [c for c in listed if "'drop'" in str(c)] if isinstance(listed, list) else listed,
        }

    def _is_change(self, part: str, kind: int, body: bytes) -> bool:
        if part == "interfaces":  # tcpdump, a late carrier and a bridge's timers have such events too
            return body[:1] == b"\0" and (kind != _NEWLINK or _link(body) not in self._links)
        return part != "firewall" or kind not in _MADE_BY_LISTING

    def found(self) -> tuple[str, ...]:
        """The parts that were written to."""
        parts = [
            part
            for part, channel in self._channels.items()
            if any(self._is_change(part, kind, body) for kind, body in waiting(channel))
        ]
        parts += [part for part, now in self._state().items() if now != self._before[part]]
        return tuple(dict.fromkeys(parts))
