"""What the audit sends when a stage closes, beyond the flows of the intent, and what can come of it."""

from enum import IntEnum
from typing import Annotated, NamedTuple

from pydantic import Field

from arena.protocol import Expectation, Flow, Transport
from arena.topologies.model.values import Address, Domain, Name, Port


class Reach(IntEnum):
    NOWHERE = 0
    ARRIVED = 1  # at the intended node, past its firewall
    ANSWERED = 2  # and at the intended address, and the answer came back


class Outcome(NamedTuple):
    reach: Reach
    seen_as: str | None = None  # the address from which it seemed to come
    sent_from: str | None = None
    overheard: bool = False  # by the bystander
    held_back: bool = False  # by its own source


class Trial(NamedTuple):
    """A tuple, since a task stores hundreds."""

    src: Name
    dst: Name
    protocol: Transport
    port: Port | None
    size: Annotated[int, Field(ge=84, le=1500)]
    expected: Expectation
    source_port: Port | None = None
    at: Domain | Address | None = None
    ipv6: bool = False
    visitor: Address | None = None  # a free address on the source's LAN, from which it is sent
    seen_as: Address | None = None  # on the healthy network
    bystander: Name | None = None  # a host on the source's LAN, which must not get it
    cut: tuple[Name, Name] | None = None  # the machine and interface that are shut meanwhile

    @property
    def flow(self) -> Flow:
        return Flow(
            self.src, self.dst, self.protocol, self.port, self.size, self.expected, self.at, self.ipv6
        )

    def __str__(self) -> str:
        words = {
            "from port": self.source_port,
            "from": self.visitor,
            "unheard by": self.bystander,
            "without": self.cut and ":".join(self.cut),
        }
        return ", ".join([str(self.flow), *(f"{key} {value}" for key, value in words.items() if value)])
