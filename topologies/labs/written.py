"""What the files of a lab say, in any format. `where` is the place to which a message sends the user."""

from dataclasses import dataclass, field
from typing import NamedTuple

from arena.errors import InputError
from arena.topologies.files.parsed import Kind
from arena.topologies.model.intent import Promise
from arena.topologies.model.network import MAX_SCRIPT_CHARACTERS, MTU, Script

MAX_MACHINES, MAX_SPEAKERS, MAX_PORTS = 100, 60, 600


@dataclass
class Device:
    where: str
    kind: Kind | None = None  # None if it is to be learned
    role: str | None = None
    image: str = ""
    files: dict[str, str] = field(default_factory=dict)
    scripts: list[Script] = field(default_factory=list)
    runs_frr: bool = False  # whether or not a script starts it
    has_ipv6: bool | None = None  # None if that depends on whether the lab uses it
    forwards: bool = True  # as a container does
    forwards6: bool = True

    def add_script(self, name: str, text: str, first: str = "") -> None:
        if len((first + text).encode()) > MAX_SCRIPT_CHARACTERS or "\0" in first + text:
            raise InputError(
                f"{self.where}: {name} must be text of at most {MAX_SCRIPT_CHARACTERS} characters"
            )
        if text.strip():
            self.scripts.append(Script(name=name[-200:], text=text, first=first))


class Socket(NamedTuple):
    where: str
    device: str
    interface: str
    mac: str | None = None
    mtu: int = MTU


class Segment(NamedTuple):
    """Two sockets are joined by a cable, and any other number by a switch of this name."""

    name: str
    sockets: list[Socket]


class Stated(NamedTuple):
    where: str
    promise: Promise


@dataclass
class Written:
    where: str
    devices: dict[str, Device] = field(default_factory=dict)  # in the order in which they start
    segments: list[Segment] = field(default_factory=list)
    flows: list[Stated] = field(default_factory=list)  # that must be in the intent, beside what is learned
    remarks: list[str] = field(default_factory=list)  # on how the network differs from the files

    def check_size(self) -> None:
        check_size(self.where, len(self.devices), sum(len(segment.sockets) for segment in self.segments))


def check_size(where: str, machines: int, interfaces: int) -> None:
    for what, count, most in (("machines", machines, MAX_MACHINES), ("interfaces", interfaces, MAX_PORTS)):
        if count > most:
            raise InputError(f"{where} has too many {what}; a lab may have at most {most}")
