"""All that passes between an agent and the arena."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, GetCoreSchemaHandler

Transport = Literal["icmp", "tcp", "udp"]
Expectation = Literal["reachable", "blocked"]
Claim = Literal["fixed", "unresolved"]
ToolMode = Literal["native", "text"]  # whether a model is offered tools, or asked for JSON in text

REPLY_BYTES = 2**20  # a longer reply ends the episode


def _failing_fast(schema: Any) -> Any:
    if schema["type"] in ("list", "tuple"):
        schema["fail_fast"] = True
    for part in schema["fields"].values() if schema["type"] == "model-fields" else [schema.get("schema")]:
        if part:
            _failing_fast(part)
    return schema


class Frozen(BaseModel):
    """Immutable data that refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> Any:
        """Only the first error is told, and one for each item of a long list would take gigabytes."""
        return _failing_fast(handler(source))


@dataclass(frozen=True, slots=True)
class Flow:
    """Traffic from one machine to another. `size` is that of the IP packet, in bytes."""

    src: str
    dst: str
    protocol: Transport | Literal["dhcp"]
    port: int | None
    size: int
    expected: Expectation
    at: str | None = None  # the name or public address that is called, in place of the destination's own
    ipv6: bool = False
    count: int = 1  # packets sent back to back, none of which may be lost or late
    way: str | None = None  # as in "through fw1 or fw2", if only the packets that go so are meant

    @property
    def traffic(self) -> str:
        """All but its ends, as in `tcp/80 84B at www.corp.test`."""
        text = f"{self.protocol}{'' if self.port is None else f'/{self.port}'} {self.size}B"
        text += f" x{self.count}" if self.count > 1 else ""
        text += " over IPv6" if self.ipv6 else f" at {self.at}" if self.at else ""
        return f"{text} {self.way}" if self.way else text

    def __str__(self) -> str:
        return f"{self.src} -> {self.dst} {self.traffic}"


@dataclass(frozen=True)
class Promise:
    """A line of the intent: one kind of traffic, from each source to each destination but itself."""

    sources: tuple[str, ...]
    destinations: tuple[str, ...]
    flow: Flow  # what all its flows share, so its `src` and `dst` are empty


@dataclass(frozen=True)
class Complaint:
    """One flow that violates the intent, as a user would tell of it: without its size."""

    src: str
    dst: str
    protocol: Transport | Literal["dhcp"]
    port: int | None
    expected: Expectation
    at: str | None = None
    ipv6: bool = False

    @classmethod
    def about(cls, flow: Flow) -> "Complaint":
        return cls(flow.src, flow.dst, flow.protocol, flow.port, flow.expected, flow.at, flow.ipv6)


@dataclass(frozen=True)
class Interface:
    name: str
    address: str | None = None  # with its prefix length
    address6: str | None = None


@dataclass(frozen=True)
class Machine:
    name: str
    kind: Literal["host", "router", "switch"]
    interfaces: tuple[Interface, ...]
    role: str | None = None
    gateway: str | None = None
    loopback: str | None = None
    asn: int | None = None
    is_foreign: bool = False  # a provider's, on which no step can run

    @property
    def addresses(self) -> dict[str, str]:
        """The IPv4 ones, by interface. Flows reach the machine at the first."""
        return {port.name: port.address for port in self.interfaces if port.address}


class End(NamedTuple):
    machine: str
    interface: str


class Cable(NamedTuple):
    a: End
    b: End


class Adjacency(NamedTuple):
    a: End
    b: End
    protocol: str
    area: int | None = None


@dataclass(frozen=True)
class Closed:
    """From each source to each destination, all that the intent does not list must be blocked."""

    sources: tuple[str, ...]
    destinations: tuple[str, ...]
    ipv6: bool = False


@dataclass(frozen=True)
class Failover:
    """Without the cable, pings must still work between these hosts, each of which stands for its LAN."""

    cable: Cable
    pairs: tuple[tuple[str, str], ...]


class Inventory(Frozen):
    """What the brief says of the network and its intent, as data. It is the plan, and not the state."""

    machines: tuple[Machine, ...] = ()
    cables: tuple[Cable, ...] = ()
    adjacencies: tuple[Adjacency, ...] = ()
    intent: tuple[Promise, ...] = ()
    complaint: Complaint | None = None
    notes: tuple[str, ...] = ()
    daemons: tuple[str, ...] = ()  # as systemctl names them
    mtu: int = 1500
    bridge: str = "br0"
    rules: int = 1  # the version by which the task is judged. The rest are empty under the first
    closed: tuple[Closed, ...] = ()
    failover: tuple[Failover, ...] = ()  # of static routes. Protocols must route round whatever they can
    monitor: str | None = None  # the host from which `ssh` reaches the others. It has no cable and no address
    ways: tuple[Promise, ...] = ()  # whose `flow.way` says which packets must work, or be blocked
    protected: tuple[Promise, ...] = ()  # the lines of the intent that survive the loss of any one cable

    def flows(self) -> list[Flow]:
        """Every flow of the intent, in the brief's order."""
        ends = ((p, src, dst) for p in self.intent for src in p.sources for dst in p.destinations)
        return [replace(p.flow, src=src, dst=dst) for p, src, dst in ends if src != dst]

    def without_monitor(self) -> "Inventory":
        """The network that carries the traffic."""
        machines = tuple(each for each in self.machines if each.name != self.monitor)
        return self.model_copy(update={"machines": machines, "monitor": None})

    @property
    def ours(self) -> list[Machine]:
        """The machines that carry traffic, and on which a step can run."""
        return [each for each in self.machines if each.name != self.monitor and not each.is_foreign]

    def peers(self, machine: str) -> dict[str, End]:
        """For each interface of the machine, the far end of its cable."""
        ends = (pair for a, b in self.cables for pair in ((a, b), (b, a)))
        return {near.interface: far for near, far in ends if near.machine == machine}


class Command(Frozen):
    """One step: any bash, on one machine."""

    machine: str
    command: str

    def __init__(self, /, machine: str | None = None, command: str | None = None, **extra: object) -> None:
        given = {"machine": machine, "command": command}
        super().__init__(**{key: value for key, value in given.items() if value is not None}, **extra)


class Finish(Frozen):
    """The agent's last word in a stage. It is not a step. The brief says if the answer is graded."""

    claim: Claim
    answer: str | None = None

    def __init__(self, /, claim: Claim | None = None, answer: str | None = None, **extra: object) -> None:
        super().__init__(**{"claim": claim, "answer": answer}, **extra)


@dataclass(frozen=True)
class Garbled:
    """A reply in which an interface found no one action. It costs a step, and the agent is told why."""

    reason: str


class Usage(Frozen):
    """None is unknown, which is never the same as 0."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None  # US dollars

    @classmethod
    def total(cls, parts: Sequence["Usage"]) -> "Usage":
        columns = {name: [getattr(part, name) for part in parts] for name in cls.model_fields}
        return cls(**{name: sum(values) for name, values in columns.items() if values and None not in values})


@dataclass(frozen=True)
class ToolCall:
    """A model's native call, as it came."""

    name: str
    arguments: str  # meant to be JSON

    def __str__(self) -> str:
        return f"{self.name} {self.arguments}"


@dataclass(frozen=True)
class Reply:
    """An action from a service, with what it took to get it."""

    action: object  # whatever `Episode.step` takes
    text: str | None = None  # as it came, with any reasoning
    usage: Usage | None = None
    waited_seconds: float = 0.0  # lost to the service's failures, so not the agent's
    calls: tuple[ToolCall, ...] = ()  # with which `text` ends
    tools: ToolMode | None = None


class Observation(Frozen):
    """What an agent knows: the brief, the result of its last step, and what is still wrong."""

    brief: str
    step: int = 0
    output: str = ""
    exit_code: int | None = None
    timed_out: bool = False
    error: str | None = None
    violations: tuple[Flow, ...] | None = None
    done: bool = False
    stage: int = 1
    stages: int = 1
    notice: str | None = None  # when a later stage has just begun, and the brief is new
    # It repeats the brief, so a program that prints or sends an observation does not get it twice.
    inventory: Inventory = Field(default=Inventory(), exclude=True, repr=False)
