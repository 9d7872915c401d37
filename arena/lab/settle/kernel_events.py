"""Notices any change to a node's kernel configuration, even one that a protocol will feel only later."""

import socket
from contextlib import suppress

from arena.lab.kernel.encoding import NETLINK_NETFILTER, NETLINK_XFRM
from arena.lab.kernel.namespace import Namespace
from arena.lab.kernel.netlink import pending

# Links, queues, IPv4 addresses, routes and rules, and next hops. Neighbours come and go with every packet.
_ROUTE_GROUPS = 0x1 | 0x8 | 0x10 | 0x40 | 0x80 | 1 << 31
_ROUTE_GROUPS6 = 0x100 | 0x400 | 1 << 18  # addresses, routes and rules, on which unnumbered sessions rest
_NFTABLES_GROUP = 1 << 6
_XFRM_GROUPS = 0x4 | 0x8
LINK_REPORT = 16  # RTM_NEWLINK


class Watch:
    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace
        self._channels = []
        for protocol, groups in (
            (socket.NETLINK_ROUTE, _ROUTE_GROUPS | _ROUTE_GROUPS6 * namespace.has_ipv6),
            (NETLINK_NETFILTER, _NFTABLES_GROUP),
            (NETLINK_XFRM, _XFRM_GROUPS),
        ):
            with suppress(OSError):  # a kernel without IPsec has no such changes either
                channel = namespace.open_socket(socket.SOCK_RAW, protocol, socket.AF_NETLINK)
                channel.bind((0, groups))
                self._channels.append(channel)

    def events(self) -> set[int]:
        """Their kinds, since the last call."""
        return {kind for channel in self._channels for kind in pending(channel)}

    def settings(self) -> list[object]:
        """What changes without an event."""
        space = self._namespace
        families = ("net/ipv4", "net/ipv6")[: 1 + space.has_ipv6]
        return [space.netlink.pinned_neighbours(space.has_ipv6), *map(space.settings, families)]
