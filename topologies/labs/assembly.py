"""From a written lab to a network that can be booted. Nothing in it has an address yet."""

import re
from collections import defaultdict
from itertools import count
from typing import NamedTuple

from pydantic import ValidationError

from arena.errors import InputError, explain
from arena.topologies.files.names import node_names
from arena.topologies.files.parsed import Machine, quoted, some
from arena.topologies.labs.software import Software, uses_ipv6
from arena.topologies.labs.written import MAX_SPEAKERS, Device, Socket, Stated, Written
from arena.topologies.model.network import End, Interface, Link, Network, Node
from arena.topologies.site.wiring import mac_address

_INTERFACE = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,14}")
_TABLES = "/etc/iproute2/rt_tables"
# The kernel's timers keep real time, so nothing may wait for one.
_WITHOUT_TIMERS = {"accept_dad": 0, "accept_ra": 0, "router_solicitations": 0, "keep_addr_on_down": 1}


class Assembled(NamedTuple):
    network: Network
    unsorted: frozenset[str]  # the machines that may be hosts or routers
    served: frozenset[int]  # the TCP ports of the services that were left out
    flows: list[Stated]
    remarks: list[str]


def _sysctls(device: Device, ports: list[Interface]) -> dict[str, int]:
    settings = {"net.ipv4.ip_forward": 1} if device.forwards and device.kind != "switch" else {}
    families = ("ipv4", "ipv6")[: 1 + bool(device.has_ipv6)] * (device.kind != "switch")
    settings |= {f"net.{family}.neigh.{port.name}.proxy_delay": 0 for family in families for port in ports}
    if device.has_ipv6:
        for scope in ("all", "default", *(port.name for port in ports)):
            settings |= {f"net.ipv6.conf.{scope}.{key}": value for key, value in _WITHOUT_TIMERS.items()}
        settings["net.ipv6.conf.all.forwarding"] = int(device.forwards6)
        settings["net.ipv6.conf.all.disable_ipv6"] = 0
    return settings


def _cables(written: Written) -> list[tuple[Socket, Socket]]:
    """Adds the switches that shared segments need."""
    cables = []
    for number, (name, sockets) in enumerate(written.segments):
        if len(sockets) == 2:
            cables.append((sockets[0], sockets[1]))
        elif sockets:
            written.devices[key := f"{number} {name}"] = Device(sockets[0].where, "switch")
            cables += [(s, Socket(s.where, key, f"port{at}", None, s.mtu)) for at, s in enumerate(sockets, 1)]
    return cables


def _check(cables: list[tuple[Socket, Socket]]) -> None:
    seen = set()
    for where, device, interface, mac, _ in (socket for cable in cables for socket in cable):
        if not _INTERFACE.fullmatch(interface) or interface == "lo":
            raise InputError(f"{where}: {interface!r:.40} cannot be the name of an interface with a link")
        if (device, interface) in seen:
            raise InputError(f"{where}: {interface} of {quoted(device)} has two links")
        if mac and (int(mac[:2], 16) % 2 or not mac.strip("0:")):
            raise InputError(f"{where}: no interface can have the MAC address {mac}")
        seen.add((device, interface))
    for a, b in cables:
        if a.device == b.device:
            raise InputError(f"{b.where}: {quoted(a.device)} has a link to itself")


def _names(written: Written, own: set[str]) -> dict[str, str]:
    labels = {key: key if key in own else key.partition(" ")[2] for key in written.devices}
    names = node_names({key: Machine("", label, label, "host") for key, label in labels.items()})
    if changes := [
        f"{quoted(key)} to {names[key]}" for key in written.devices if key in own and names[key] != key
    ]:
        written.remarks.append(f"renamed {', '.join(changes)}")
    return names


def assemble(written: Written, family: str) -> Assembled:
    written.check_size()
    own = set(written.devices)
    _check(cables := _cables(written))
    if not cables:
        raise InputError(f"{written.where} has no link")
    cabled = {socket.device for cable in cables for socket in cable}
    if alone := [quoted(key) for key in written.devices if key not in cabled]:
        written.remarks.append(f"left out {some(alone)}, with no link")
    written.devices = {key: device for key, device in written.devices.items() if key in cabled}
    names, software = _names(written, own), Software()
    ports: dict[str, list[Interface]] = defaultdict(list)
    macs = map(mac_address, count(0x4C_0000_0001))
    for socket in (socket for cable in cables for socket in cable):
        ports[socket.device].append(
            Interface(name=socket.interface, mac=socket.mac or next(macs), mtu=socket.mtu)
        )
    nodes, has_ipv6 = [], uses_ipv6(written.devices.values())
    for key, device in written.devices.items():
        software.fit(names[key], device)
        if device.has_ipv6 is None:
            device.has_ipv6 = has_ipv6 and device.kind != "switch"
        if any("/etc/iproute2" in text for text in (*device.files, *(s.text for s in device.scripts))):
            device.files.setdefault(_TABLES, "255 local\n254 main\n253 default\n")
        ports[key].sort(key=lambda port: (len(port.name), port.name))
        try:
            node = Node(
                name=names[key],
                kind=device.kind or "host",
                role=device.role,
                interfaces=tuple(ports[key]),
                sysctls=_sysctls(device, ports[key]),
                files=device.files,
                units=("frr",) * device.runs_frr,
                is_scripted=True,
                scripts=tuple(device.scripts),
            )
        except ValidationError as error:
            raise InputError(f"{device.where}: {quoted(key)}: {explain(error)}") from None
        nodes.append(node)
    if (speakers := sum(bool(node.units) for node in nodes)) > MAX_SPEAKERS:
        raise InputError(f"{written.where} has {speakers} machines with FRR; a lab may have {MAX_SPEAKERS}")
    ends = ([End(node=names[s.device], interface=s.interface) for s in cable] for cable in cables)
    links = tuple(Link(a=a, b=b) for a, b in ends)
    return Assembled(
        Network(family=family, nodes=tuple(nodes), links=links, has_real_clients=True),
        frozenset(names[key] for key, device in written.devices.items() if not device.kind),
        frozenset(software.served),
        written.flows,
        written.remarks + software.remarks,
    )
