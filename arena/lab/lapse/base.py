"""What the kinds have in common."""

import socket
from collections.abc import Callable, Hashable
from typing import NamedTuple

from arena.lab.kernel.channel import Channel
from arena.lab.kernel.encoding import NETLINK_NETFILTER, NETLINK_XFRM
from arena.lab.kernel.namespace import Namespace
from arena.lab.kernel.nftables import Firewall
from arena.lab.sandbox.jail import Jail

Action = Callable[[], object]


def nothing() -> None:
    """For what needs no doing."""


class Fleeting(NamedTuple):
    """Something that acts one way at present, and would act another way later."""

    key: Hashable  # the same for as long as it is, and if it is loaded again
    name: str  # for the agent
    end: Action  # makes it act for good as it would later
    hold: Action = nothing  # makes it act for good as it does at present
    restore: Action = nothing  # after `hold`
    is_reversible: bool = False  # `hold` undoes `end`
    tidy: Action = nothing  # once it is decided


class Event(NamedTuple):
    protocol: int
    kind: int
    body: bytes


class Place:
    """A node, with the ways to ask it. `look` returns what a command prints there."""

    def __init__(self, namespace: Namespace, jail: Jail, look: Callable[[str], str]) -> None:
        self.namespace, self.jail, self.look = namespace, jail, look
        self.routing = Channel(namespace, socket.NETLINK_ROUTE)
        self.netfilter = Channel(namespace, NETLINK_NETFILTER)
        self.ipsec = Channel(namespace, NETLINK_XFRM)
        self.firewall = Firewall(self.netfilter)
