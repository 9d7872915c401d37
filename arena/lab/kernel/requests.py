"""A network's cables, addresses, queues, routes and rules as netlink requests: what `ip` and `tc` would send.

Starting `ip` once for each node was half the cost of a build. A test holds the two to the same result.
"""

import socket
import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from arena.lab.kernel.encoding import packed
from arena.lab.kernel.netlink import Request
from arena.topologies.model.network import (
    BRIDGE,
    MAX_LINKS,
    QUEUE_HANDLE,
    VXLAN_MTU,
    Interface,
    Node,
    PolicyRule,
    Route,
)

_NEWLINK, _NEWADDR, _NEWROUTE, _NEWNEIGH, _NEWRULE, _NEWQDISC = 16, 20, 24, 28, 32, 36
_ROOT = 0xFFFFFFFF
_CREATE = 0x400 | 0x200  # and fail if it exists
_UP, _LOOPBACK = 0x1, 1
BRIDGE_INDEX = 19  # above the tunnels that some kernels put into every namespace
_BEYOND_CABLES = BRIDGE_INDEX + 2 * MAX_LINKS + 1
_ADDRESS, _NAME, _MTU, _MASTER, _LINKINFO, _NETNS, _TX_QUEUES, _RX_QUEUES = 1, 3, 4, 10, 18, 28, 31, 32
_KIND, _DATA, _PEER, _SNOOPING = 1, 2, 1, 23
_VNI, _REMOTE, _LOCAL, _LEARNING, _UDP_PORT = 1, 2, 4, 7, 15
_ROUTE_KINDS = {"unicast": 1, "blackhole": 6, "unreachable": 7, "prohibit": 8}
_MAIN, _BOOT, _SCOPE_LINK, _SCOPE_HOST, _REACHABLE, _PERMANENT = 254, 3, 253, 254, 0x2, 0x80


class Plug(NamedTuple):
    port: Interface
    device: int  # its index
    namespace: int  # a descriptor
    mtu: int | None = None


def _link(index: int, up: int, values: Mapping[int, bytes | int | None]) -> bytes:
    return struct.pack("=4xiII", index, up, up) + packed(values)


LOOPBACK_UP = Request("lo", _NEWLINK, 0, _link(_LOOPBACK, _UP, {}))


def switching(index: int, is_up: bool) -> Request:
    return Request("an interface", _NEWLINK, 0, struct.pack("=4xiII", index, _UP * is_up, _UP))


def _mac(text: str) -> bytes:
    return bytes.fromhex(text.replace(":", ""))


def _prefix(text: str | None) -> tuple[bytes | None, int]:
    address, _, length = (text or "0.0.0.0/0").partition("/")
    return socket.inet_aton(address) if length != "0" else None, int(length or 32)


def cable(a: Plug, b: Plug) -> Request:
    def end(plug: Plug, info: bytes | None = None) -> bytes:
        about = {_NAME: f"{plug.port.name}\0".encode(), _ADDRESS: _mac(plug.port.mac), _MTU: plug.mtu}
        return _link(
            plug.device, 0, {**about, _NETNS: plug.namespace, _TX_QUEUES: 1, _RX_QUEUES: 1, _LINKINFO: info}
        )

    info = packed({_KIND: b"veth", _DATA: packed({_PEER: end(b)})})
    return Request(f"the cable from {a.port.name} to {b.port.name}", _NEWLINK, _CREATE, end(a, info))


def addressing(address: str, index: int) -> Request:
    own, length = socket.inet_aton(address.partition("/")[0]), _prefix(address)[1]
    head = struct.pack("=BBxBi", socket.AF_INET, length, _SCOPE_HOST * (own[0] == 127), index)
    return Request(f"the address {address}", _NEWADDR, _CREATE, head + packed({2: own, 1: own}))


def learning(address: str, mac: str, index: int) -> Request:
    """A neighbour as if it had just answered, which is forgotten with those that did."""
    head = struct.pack("=B3xiH2x", socket.AF_INET, index, _REACHABLE)
    return Request(
        f"the neighbour {address}",
        _NEWNEIGH,
        _CREATE,
        head + packed({1: socket.inet_aton(address), 2: _mac(mac)}),
    )


def undoing(request: Request) -> Request:
    """Of one that makes something."""
    return request._replace(kind=request.kind + 1, flags=0)


def _queue(port: Interface, index: int) -> Request:
    head = struct.pack("=4xiII4x", index, QUEUE_HANDLE << 16, _ROOT)
    return Request(
        f"a queue on {port.name}", _NEWQDISC, _CREATE, head + packed({1: b"pfifo\0", 2: port.queue})
    )


def _route(route: Route, indexes: Mapping[str, int]) -> Request:
    target, length = _prefix(route.prefix)
    scope = _SCOPE_LINK * (route.kind == "unicast" and not route.via)
    head = struct.pack("=BB3xBBB4x", socket.AF_INET, length, _BOOT, scope, _ROUTE_KINDS[route.kind])
    via = socket.inet_aton(route.via) if route.via else None
    device = indexes.get(route.dev, 2**31 - 1) if route.dev else None  # the kernel refuses an unknown one
    values = {1: target, 4: device, 5: via, 6: route.metric or None, 15: route.table or _MAIN}
    return Request(route, _NEWROUTE, _CREATE, head + packed(values))


def _rule(rule: PolicyRule) -> Request:
    (src, src_length), (dst, dst_length) = _prefix(rule.src), _prefix(rule.dst)
    action = _ROUTE_KINDS["unicast" if rule.table else "prohibit"]
    head = struct.pack("=BBB4xB4x", socket.AF_INET, dst_length, src_length, action)
    values = {1: dst, 2: src, 6: rule.preference, 10: rule.mark or None, 15: rule.table or None}
    return Request(f"the rule {rule}", _NEWRULE, _CREATE, head + packed(values))


def _device(port: Interface, index: int) -> Request:
    """A bridge or a tunnel."""
    kind, mtu, data = b"bridge", None, packed({_SNOOPING: b"\0"})
    if tunnel := port.tunnel:
        ends = {_REMOTE: socket.inet_aton(tunnel.remote), _LOCAL: socket.inet_aton(tunnel.local)}
        kind, mtu = b"vxlan", VXLAN_MTU
        data = packed({**ends, _VNI: tunnel.vni, _LEARNING: b"\0", _UDP_PORT: tunnel.port.to_bytes(2)})
    mac = _mac(port.mac) if any(_mac(port.mac)) else None  # a bridge then takes one of its ports'
    info = packed({_KIND: kind, _DATA: data})
    about = {_NAME: f"{port.name}\0".encode(), _ADDRESS: mac, _MTU: mtu, _LINKINFO: info}
    return Request(port.name, _NEWLINK, _CREATE, _link(index, _UP, about))


def requests(node: Node, ports: Mapping[str, int], is_bridge: bool) -> Iterator[Request]:
    """For a node whose cables have been laid, with their indexes."""
    if node.is_scripted:
        bare = tuple(port.model_copy(update={"address": None}) for port in node.ports)
        node = node.model_copy(update={"interfaces": bare, "aliases": (), "routes": ()})
    indexes = {"lo": _LOOPBACK, **ports}
    yield LOOPBACK_UP
    devices = {index: p for index, p in enumerate(node.interfaces, _BEYOND_CABLES) if p.name not in indexes}
    if is_bridge:
        members = tuple(port.name for port in node.interfaces if port.name != "lo")
        devices[BRIDGE_INDEX] = Interface(name=BRIDGE, members=members)
    yield from (_device(port, index) for index, port in devices.items())
    indexes |= {port.name: index for index, port in devices.items()}
    masters = {member: index for index, port in devices.items() for member in port.members}
    for port in node.interfaces:
        yield Request(
            port.name, _NEWLINK, 0, _link(indexes[port.name], _UP, {_MASTER: masters.get(port.name)})
        )
        if port.address:
            yield addressing(port.address, indexes[port.name])
    yield from (addressing(alias.address, indexes.get(alias.dev, 0)) for alias in node.aliases)
    taps = (tap.name for tap in node.taps if tap.needs_device)
    yield from (_device(Interface(name=name), 0) for name in taps)  # numbered as `ip` would
    yield from (_queue(port, indexes[port.name]) for port in node.interfaces if port.queue)
    yield from (_route(route, indexes) for route in node.routes)
    yield from map(_rule, node.rules)
    for each in node.neighbours:
        head = struct.pack("=B3xiH2x", socket.AF_INET, indexes.get(each.dev, 0), _PERMANENT)
        about = {1: socket.inet_aton(each.address), 2: _mac(each.mac)}
        yield Request(f"the neighbour {each}", _NEWNEIGH, _CREATE, head + packed(about))
