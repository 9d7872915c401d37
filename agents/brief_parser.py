"""Reads the brief's machines, cables and intent, for the built-in agents that need them as data."""

import re
from dataclasses import dataclass
from typing import cast

from arena.protocol import Expectation, Flow, Transport

_MACHINE = re.compile(r"^- (\S+) \((host|router|switch)[^)]*\)(.*)$", re.MULTILINE)
_CABLE = re.compile(r"^- (\S+):(\S+) -- (\S+):(\S+)$", re.MULTILINE)
_PROMISE = re.compile(
    r"^- must (work|be blocked): (icmp|tcp|udp)/?(\d*) (\d+)B from (.*) to (.*)$", re.MULTILINE
)
_LINKS = re.compile(r"an MTU of (\d+)\. A switch is the [\w ]+ bridge (\w+)")
_TUNNEL = re.compile(r"^(\S+) has the VXLAN tunnel (\w+)", re.MULTILINE)
_COMPLAINT = re.compile(r"(\S+) (?:gets through to|has trouble reaching) (\S+) by ")


@dataclass(frozen=True)
class Machine:
    name: str
    kind: str
    addresses: dict[str, str]  # by interface, each with its prefix length
    cables: dict[str, tuple[str, str]]  # by interface: the machine and the interface at the far end
    gateway: str | None


class Plan:
    def __init__(self, brief: str) -> None:
        self.machines: dict[str, Machine] = {}
        for name, kind, rest in _MACHINE.findall(brief):
            gateway = re.search(r"gateway (\S+)$", rest)
            addresses = dict(re.findall(r"(\S+) ([\d.]+/\d+)", rest))
            self.machines[name] = Machine(name, kind, addresses, {}, gateway[1] if gateway else None)
        for a, a_port, b, b_port in _CABLE.findall(brief):
            self.machines[a].cables[a_port] = b, b_port
            self.machines[b].cables[b_port] = a, a_port
        self.tunnels = set(_TUNNEL.findall(brief))  # machine and interface
        self._promises = _PROMISE.findall(brief)
        links = _LINKS.search(brief)
        self.mtu, self.bridge = (int(links[1]), links[2]) if links else (1500, "br0")
        complaint = _COMPLAINT.search(brief)
        self.complaint = (complaint[1], complaint[2]) if complaint else None  # its source and destination

    def flows(self) -> list[Flow]:
        """The plain ones: single packets over IPv4, to the destination's own address."""
        found = []
        for verb, protocol, port, size, sources, destinations in self._promises:
            expected: Expectation = "reachable" if verb == "work" else "blocked"
            found += [
                Flow(src, dst, cast(Transport, protocol), int(port) if port else None, int(size), expected)
                for src in sources.split()
                for dst in destinations.split()
                if src != dst
            ]
        return found
