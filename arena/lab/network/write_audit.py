"""Whether one command wrote to its node's network configuration, even if it undid that.

Reading, test traffic and capturing must never look like a change, and nor must what the kernel's timers or
a daemon do by themselves.
"""

import json
import socket
import struct
import subprocess
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress

from arena.lab.kernel.encoding import NETLINK_NETFILTER, NETLINK_XFRM, attributes
from arena.lab.kernel.namespace import Namespace
from arena.lab.kernel.netlink import is_from_evpn, waiting
from arena.lab.kernel.nftables import NEW_CHAIN, NEW_GENERATION, NEW_TABLE
from arena.lab.sandbox.rootfs import ENVIRONMENT

_LINK, _TC, _ADDRESS, _ROUTE, _RULE, _NETCONF, _NEXTHOP = 0x1, 0x8, 0x10, 0x40, 0x80, 1 << 23, 1 << 31
_GROUPS = {
    "interfaces": (socket.NETLINK_ROUTE, _LINK),
    "addresses": (socket.NETLINK_ROUTE, _ADDRESS),
    "routes": (socket.NETLINK_ROUTE, _ROUTE | _NEXTHOP),
    "rules": (socket.NETLINK_ROUTE, _RULE),
    "queues": (socket.NETLINK_ROUTE, _TC),
    "kernel settings": (socket.NETLINK_ROUTE, _NETCONF),
    "firewall": (NETLINK_NETFILTER, 1 << 6),
    "IPsec policy": (NETLINK_XFRM, 0x4 | 0x8),
}
_GROUPS6 = {"addresses": 0x100, "routes": 0x400, "rules": 1 << 18, "kernel settings": 1 << 24}
_NEWLINK, _NEWADDR, _NEWROUTE, _IFLA_EVENT = 16, 20, 24, 44
_SCOPE_LINK, _BY_KERNEL = 253, 2
_GROUP_MACS = (b"\x01\x00\x5e", b"\x33\x33")
_ADDRESS_NAME_MTU_MASTER = (1, 3, 4, 10)
_UP_AND_NOARP = 0x1 | 0x80
_PERMANENT = 0x80
_NAME_OF_NEW = {NEW_TABLE: 1, NEW_CHAIN: 3}  # the attribute, for a table and for a chain
# Some versions of iptables make these tables and chains when they are asked to list.
_BUILT_IN = b"filter nat mangle raw security broute INPUT FORWARD OUTPUT PREROUTING POSTROUTING BROUTING"
# Named one by one, since `ip` shows timers and counters among them, and each version more.
_SETTINGS = {
    *("ifname", "flags", "mtu", "master", "address", "txqlen", "ifalias", "altnames", "group"),
    *("linkinfo", "info_kind", "info_data", "stp_state", "vlan_filtering", "ageing_time", "forward_delay"),
    *("info_slave_data", "state", "priority", "cost", "isolated", "learning", "flood", "hairpin", "locked"),
    *("hello_time", "max_age", "vlan_protocol", "vlan_default_pvid", "mcast_snooping", "mcast_querier"),
    *("guard", "root_block", "fastleave", "mcast_flood", "bcast_flood", "proxy_arp", "neigh_suppress"),
    *("nf_call_iptables", "nf_call_ip6tables", "nf_call_arptables", "group_fwd_mask", "vlan_tunnel"),
    *("nftables", "chain", "table", "name", "policy"),
}


def link_settings(body: bytes) -> tuple[object, ...]:
    index, flags = struct.unpack_from("=iI", body, 4)
    found = attributes(body, 16)
    return index, flags & _UP_AND_NOARP, *map(found.get, (*_ADDRESS_NAME_MTU_MASTER, _IFLA_EVENT))


def _is_configured(entry: tuple[bytes | None, ...]) -> bool:
    """Traffic to a broadcast address, or on an interface without ARP, leaves NOARP entries."""
    family, state = struct.unpack_from("=B7xH", entry[0] or b"")
    return bool(family == socket.AF_BRIDGE or state & _PERMANENT)


def configured_neighbours(namespace: Namespace, has_daemons: bool) -> list[object]:
    pinned = list(
        filter(_is_configured, namespace.netlink.pinned_neighbours(namespace.has_ipv6 or has_daemons))
    )
    if has_daemons:  # they join and leave multicast groups, which are listed with a bridge's entries
        pinned = [entry for entry in pinned if entry[1] or not (entry[2] or b"").startswith(_GROUP_MACS)]
        pinned = [entry for entry in pinned if not is_from_evpn(entry[0] or b"")]
    return [*pinned, *namespace.netlink.proxies()]


def is_new_built_in(kind: int, body: bytes) -> bool:
    return (
        kind in _NAME_OF_NEW
        and attributes(body, 4).get(_NAME_OF_NEW[kind], b"").rstrip(b"\0") in _BUILT_IN.split()
    )


def is_ipv6_coming_up(kind: int, body: bytes, port: int) -> bool:
    """The kernel gives a link its local address and routes in its own time."""
    if port or body[0] != socket.AF_INET6:
        return False
    return (kind, body[3]) == (_NEWADDR, _SCOPE_LINK) or (kind, body[5]) == (_NEWROUTE, _BY_KERNEL)


def _steady(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found = {key: value for key, value in pairs if key in _SETTINGS}
    if isinstance(flags := found.get("flags"), list):
        found["flags"] = [flag for flag in flags if flag not in ("NO-CARRIER", "LOWER_UP", "M-DOWN")]
    return found


class Changes(ExitStack):
    """Make one just before the command."""

    def __init__(self, namespace: Namespace, daemons: Callable[[], Mapping[str, object]] | None) -> None:
        """`daemons` reads their configuration, if the node runs any."""
        super().__init__()
        self._namespace, self._daemons = namespace, daemons
        self._with_ipv6 = namespace.has_ipv6 or daemons is not None
        self._ports = self._ports_of_daemons()
        self._before, self._settings = self._state(), namespace.settings("net")
        self._links = set(map(link_settings, namespace.netlink.links()))
        self._channels = {}
        for part, (protocol, groups) in _GROUPS.items():
            with suppress(OSError):  # a kernel without IPsec has no such changes either
                channel = namespace.open_socket(socket.SOCK_RAW, protocol, socket.AF_NETLINK)
                self.enter_context(channel).bind((0, groups | _GROUPS6.get(part, 0) * self._with_ipv6))
                self._channels[part] = channel

    def _ports_of_daemons(self) -> set[int]:
        """No command runs now, so the sockets that are open are none of its own."""
        return self._namespace.netlink_ports() if self._daemons else set()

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
            **(self._daemons() if self._daemons else {}),
            "interfaces": self._ask("ip", "-j", "-d", "link"),
            "neighbours": configured_neighbours(self._namespace, self._daemons is not None),
            "firewall": [c for c in listed if "'drop'" in str(c)] if isinstance(listed, list) else listed,
        }

    def _has_other_settings(self) -> bool:
        """Any lab may load a module, which brings settings of its own and fills in a logger."""
        return any(
            self._settings.get(key, value) != value and "/nf_log/" not in key
            for key, value in self._namespace.settings("net").items()
        )

    def _is_change(self, part: str, kind: int, body: bytes, port: int) -> bool:
        if _GROUPS[part][0] == socket.NETLINK_ROUTE and (
            port in self._ports or is_ipv6_coming_up(kind, body, port)
        ):
            return False
        if part == "interfaces":  # tcpdump, a late carrier and a bridge's timers have such events too
            return body[:1] == b"\0" and (kind != _NEWLINK or link_settings(body) not in self._links)
        return part != "firewall" or (kind != NEW_GENERATION and not is_new_built_in(kind, body))

    def found(self) -> tuple[str, ...]:
        """The parts that were written to."""
        self._ports |= self._ports_of_daemons()
        parts = [
            part
            for part, channel in self._channels.items()
            if any(self._is_change(part, *event) for event in waiting(channel))
        ]
        parts += [part for part, now in self._state().items() if now != self._before.get(part)]
        parts += ["kernel settings"] * self._has_other_settings()
        return tuple(dict.fromkeys(parts))
