"""What the audit sends when a stage closes, beyond the flows of the intent, and what can come of it."""

from enum import IntEnum
from typing import Annotated, Literal, NamedTuple, cast

from pydantic import Field

from arena.protocol import Closed, Expectation, Flow, Frozen, Transport
from arena.topologies.model.network import MAX_NODES, Network
from arena.topologies.model.values import Address, Device, Domain, Name, Port

MAX_TRIALS = 12_000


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
    protocol: Transport | Literal["gre"]  # which stands for all others, and is only ever to be blocked
    port: Port | None
    size: Annotated[int, Field(ge=84, le=1500)]
    expected: Expectation
    source_port: Port | None = None
    at: Domain | Address | None = None
    ipv6: bool = False
    visitor: Address | None = None  # a free address on the source's LAN, from which it is sent
    seen_as: Address | None = None  # on the healthy network
    bystander: Name | None = None  # a host on the source's LAN, which must not get it
    cut: tuple[Name, Device] | None = None  # the machine and interface that are shut meanwhile
    is_cold: bool = False  # nobody knows the destination as a neighbour beforehand

    @property
    def flow(self) -> Flow:
        return Flow(
            self.src,
            self.dst,
            cast(Transport, self.protocol),
            self.port,
            self.size,
            self.expected,
            self.at,
            self.ipv6,
        )

    @property
    def is_by_name(self) -> bool:
        return bool(self.at and self.at[-1].isalpha())

    def __str__(self) -> str:
        words = {
            "from port": self.source_port,
            "from": self.visitor,
            "unheard by": self.bystander,
            "with": self.is_cold and "cold caches",
            "without": self.cut and ":".join(self.cut),
        }
        return ", ".join([str(self.flow), *(f"{key} {value}" for key, value in words.items() if value)])


def as_trial(flow: Flow) -> Trial:
    protocol = cast(Transport, flow.protocol)
    return Trial(
        flow.src, flow.dst, protocol, flow.port, flow.size, flow.expected, at=flow.at, ipv6=flow.ipv6
    )


class Sample(Frozen):
    """The trials that the healthy network passed, and what the brief must say for them to be fair."""

    trials: Annotated[tuple[Trial, ...], Field(max_length=MAX_TRIALS)]
    closed: Annotated[tuple[Closed, ...], Field(max_length=2 * MAX_NODES)] = ()
    unproven: tuple[int, ...] = ()  # the positions of those that a fault fails, so that no agent harmed them

    def check_in(self, plan: Network) -> None:
        """Raises ValueError if it does not fit."""
        ends = {(end.node, end.interface) for end, _ in plan.cable_ends()}
        for trial in self.trials:
            ports = [plan[name].interfaces[0] for name in trial[:2] if name in plan.by_name]
            has_ends = len(ports) == 2 and all(p.address6 if trial.ipv6 else p.address for p in ports)
            has_rest = (not trial.cut or trial.cut in ends) and (trial.bystander or trial.src) in plan.by_name
            has_port = trial.protocol in ("tcp", "udp")
            is_sendable = bool(trial.port) == has_port and trial.size >= 84 + 20 * trial.ipv6
            if not (has_ends and has_rest and is_sendable) or (
                trial.is_by_name and trial.expected == "blocked"
            ):
                raise ValueError(f"the audit's trial {trial!s:.100} does not fit the network")
