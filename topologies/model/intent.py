"""What a network is for: the flows that must work and those that must stay blocked."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from arena.protocol import Expectation, Flow, Frozen, Transport
from arena.topologies.model.network import MTU, End
from arena.topologies.model.values import Address, Domain, Name, Port

MAX_FLOWS = 60_000
PING_SIZE = 84  # what `ping` sends by default
PING6_SIZE = 104
DHCP_SIZE = 328


class Promise(Frozen):
    """One kind of traffic, from each source to each destination other than itself."""

    sources: tuple[Name, ...]
    destinations: tuple[Name, ...]
    protocol: Transport | Literal["dhcp"] = "icmp"
    port: Port | None = None
    size: Annotated[int, Field(ge=PING_SIZE, le=MTU)] = PING_SIZE
    expected: Expectation = "reachable"
    at: Domain | Address | None = None
    ipv6: bool = False
    count: Annotated[int, Field(ge=1, le=40)] = 1  # more would not fit a socket's buffer
    is_protected: bool = False  # it holds without any one cable, other than a host's own

    @model_validator(mode="after")
    def _can_be_probed(self) -> Self:
        is_blocked = self.expected == "blocked"
        if (self.port is None) == (self.protocol in ("tcp", "udp")):
            raise ValueError("tcp and udp need a port, and nothing else takes one")
        is_by_name = bool(self.at and self.at[-1].isalpha())
        if (self.at and (self.ipv6 or self.protocol == "dhcp")) or (
            is_by_name and (is_blocked or not self.port)
        ):
            raise ValueError("`at` is for IPv4, and only tcp or udp that must work can be at a name")
        if self.ipv6 and (self.protocol not in ("icmp", "tcp") or self.size < PING6_SIZE):
            raise ValueError(f"a flow over IPv6 is icmp or tcp, of at least {PING6_SIZE} bytes")
        if self.count > 1 and (self.protocol != "udp" or is_blocked):
            raise ValueError("`count` is for udp that must work")
        if self.protocol == "dhcp" and (is_blocked or self.size != DHCP_SIZE):
            raise ValueError(f"dhcp must work, and has {DHCP_SIZE} bytes")
        return self

    @classmethod
    def of(cls, flow: Flow, sources: tuple[str, ...] = (), destinations: tuple[str, ...] = ()) -> Self:
        """Between its own ends, unless others are given."""
        traffic = {name: getattr(flow, name) for name in cls.model_fields if hasattr(flow, name)}
        return cls(sources=sources or (flow.src,), destinations=destinations or (flow.dst,), **traffic)

    def flow(self, src: str, dst: str) -> Flow:
        return Flow(
            src, dst, self.protocol, self.port, self.size, self.expected, self.at, self.ipv6, self.count
        )


class Way(Frozen):
    """By which machines or cables some UDP goes, or else its answers.

    It `crosses` at least one of the places, or `avoids` them all, and anything else is a hole. While nothing
    is broken, it `prefers` one of them, or `spreads` over them all.
    """

    rule: Literal["crosses", "avoids", "prefers", "spreads"]
    sources: tuple[Name, ...]
    destinations: tuple[Name, ...]
    port: Port
    places: Annotated[tuple[Name | End, ...], Field(min_length=1, max_length=64)]
    at: Address | None = None
    of_answers: bool = False

    @property
    def words(self) -> str:
        """For the packets that must work, or be blocked."""
        opening, joint = {
            "crosses": ("going round", "and"),
            "avoids": ("going by", "or"),
            "prefers": ("going by", "or"),
            "spreads": ("spread over", "and"),
        }[self.rule]
        return f"{'with answers ' * self.of_answers}{opening} {f' {joint} '.join(map(str, self.places))}"

    @property
    def expected(self) -> Expectation:
        return "blocked" if self.rule in ("crosses", "avoids") else "reachable"

    def flow(self, src: str, dst: str) -> Flow:
        return Flow(src, dst, "udp", self.port, PING_SIZE, self.expected, self.at, way=self.words)

    @property
    def flows(self) -> list[Flow]:
        return [self.flow(a, b) for a in self.sources for b in self.destinations if a != b]


class Intent(Frozen):
    promises: tuple[Promise, ...]
    ways: Annotated[tuple[Way, ...], Field(max_length=500)] = ()

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        lines: list[Promise | Way] = [*self.promises, *self.ways]
        if sum(len(line.sources) * len(line.destinations) for line in lines) > MAX_FLOWS:
            raise ValueError(f"the intent has more than {MAX_FLOWS} flows")
        seen: set[str] = set()
        # Without making the flows, which would take megabytes for each few lines of a file.
        kinds = ((p, p.flow("", "").traffic) for p in self.promises)
        keys = [(kind, a, b) for p, kind in kinds for a in p.sources for b in p.destinations if a != b]
        for name in map(str, self.flows if len(set(keys)) < len(keys) else ()):
            if name in seen:
                raise ValueError(f"the intent states {name} twice")
            seen.add(name)
        return self

    def each_flow(self) -> Iterator[Flow]:
        for promise in self.promises:
            yield from (promise.flow(a, b) for a in promise.sources for b in promise.destinations if a != b)

    @cached_property
    def flows(self) -> tuple[Flow, ...]:
        return tuple(self.each_flow())

    @cached_property
    def way_flows(self) -> tuple[Flow, ...]:
        return tuple(flow for way in self.ways for flow in way.flows)
