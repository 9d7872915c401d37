"""What a network is for: the flows that must work and those that must stay blocked."""

from functools import cached_property
from typing import Annotated, Self

from pydantic import Field, model_validator

from arena.protocol import Expectation, Flow, Frozen, Transport
from arena.topologies.network import MTU
from arena.topologies.values import Name, Port

MAX_FLOWS = 60_000
PING_SIZE = 84  # what `ping` sends by default


class Promise(Frozen):
    """One kind of traffic, from each source to each destination other than itself."""

    sources: tuple[Name, ...]
    destinations: tuple[Name, ...]
    protocol: Transport = "icmp"
    port: Port | None = None
    size: Annotated[int, Field(ge=PING_SIZE, le=MTU)] = PING_SIZE
    expected: Expectation = "reachable"

    @model_validator(mode="after")
    def _has_a_port_if_it_can(self) -> Self:
        if (self.port is None) != (self.protocol == "icmp"):
            raise ValueError("tcp and udp need a port, and icmp takes none")
        return self


class Intent(Frozen):
    promises: tuple[Promise, ...]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if sum(len(p.sources) * len(p.destinations) for p in self.promises) > MAX_FLOWS:
            raise ValueError(f"the intent has more than {MAX_FLOWS} flows")
        seen: set[str] = set()
        for name in map(str, self.flows):
            if name in seen:
                raise ValueError(f"the intent states {name} twice")
            seen.add(name)
        return self

    @cached_property
    def flows(self) -> tuple[Flow, ...]:
        return tuple(
            Flow(src, dst, promise.protocol, promise.port, promise.size, promise.expected)
            for promise in self.promises
            for src in promise.sources
            for dst in promise.destinations
            if src != dst
        )
