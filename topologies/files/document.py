"""Our own format, in YAML or JSON. Its JSON Schema is generated from these models."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from arena.errors import InputError, explain
from arena.protocol import Expectation, Transport
from arena.topologies.files.parsed import (
    MAX_LINKS,
    Cable,
    GivenFlow,
    GivenRoute,
    Kind,
    Machine,
    Plug,
    Sketch,
    check_size,
    quoted,
)
from arena.topologies.files.yamltree import Steps, nearest_line
from arena.topologies.model.intent import PING_SIZE
from arena.topologies.model.network import MAX_FILE_CHARACTERS, MAX_NODES, MTU, Mtu
from arena.topologies.model.values import DEFAULT, Address

T = TypeVar("T", bound=BaseModel)

_MOST_FLOWS, _MOST_ROUTES = 1000, 500


def _no_truth_value(value: object) -> object:
    if isinstance(value, bool):  # pydantic would read 1 or 0
        raise ValueError("must be a number")
    return value


def _folded(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _short_for(key: str, schema: Any) -> BeforeValidator:
    return BeforeValidator(
        lambda value: value if isinstance(value, dict) else {key: value}, json_schema_input_type=schema
    )


_Number, _AnyCase = BeforeValidator(_no_truth_value), BeforeValidator(_folded)
Text = Annotated[str, Field(min_length=1, max_length=200)]
Group = Annotated[
    list[Text],
    Field(min_length=1, max_length=MAX_NODES, fail_fast=True),
    BeforeValidator(
        lambda value: value if isinstance(value, list) else [value], json_schema_input_type=str | list[str]
    ),
]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_is_absent(cls, given: object) -> object:
        if not isinstance(given, dict):
            raise ValueError("must be a mapping of keys to values")
        return {key: value for key, value in given.items() if value is not None}


class Route(Part):
    """A static route. It is obeyed, and routes to whatever it does not cover are added."""

    to: Text = Field(description="A prefix such as 10.2.0.0/24, or `default`.")
    via: Text = Field(description="The address or the name of a router on one of the node's subnets.")
    metric: Annotated[int, Field(ge=0, lt=2**32), _Number] = 0


class Source(Part):
    """Text that is kept in another file."""

    path: Annotated[str, Field(min_length=1, max_length=2000)] = Field(
        alias="from", description="Its path from this file, within the same folder. It may be a folder."
    )


def _text_or_source(value: object) -> object:
    if not isinstance(value, str) and not (isinstance(value, dict) and list(value) == ["from"]):
        raise ValueError("must be text, or {from: PATH}")
    return value


_Literal = Annotated[str, StringConstraints(strip_whitespace=False, max_length=MAX_FILE_CHARACTERS)]
Content = Annotated[_Literal | Source, BeforeValidator(_text_or_source)]
_Lines = BeforeValidator(
    lambda value: (
        "\n".join(value) if isinstance(value, list) and all(isinstance(v, str) for v in value) else value
    ),
    json_schema_input_type=str | list[str] | Source,
)


class Node(Part):
    """A machine."""

    kind: Annotated[Kind, _AnyCase]
    role: Text | None = Field(None, description="A host's group: servers, staff, guests or your own word.")
    address: Text | None = Field(None, description="Of its first interface, such as 10.1.0.10/24.")
    gateway: Text | None = Field(None, description="Short for a default route via this address or router.")
    routes: list[Route] = Field([], max_length=_MOST_ROUTES, fail_fast=True)
    address6: Text | None = Field(None, description="Of its first interface, such as 2001:db8:1::10/64.")
    files: dict[Text, Content] = Field(
        {}, description="By their whole paths. With any in /etc/frr, it runs FRR."
    )
    setup: Annotated[Content, _Lines] = Field("", description="Bash that it runs last when it starts.")
    firewall: Content = Field("", description="As `nft -f` or `iptables-restore` takes it.")


class Addresses(Part):
    """Of one tagged interface."""

    address: Text | None = None
    address6: Text | None = None


def _tags(value: object) -> object:
    if isinstance(value, list) and all(isinstance(tag, str | int) for tag in value):
        return {tag: {} for tag in value}
    return {tag: own or {} for tag, own in value.items()} if isinstance(value, dict) else value


Tag = Annotated[int, Field(ge=1, le=4094), _Number]
Tags = dict[Tag, Annotated[Addresses, _short_for("address", str | Addresses)]]


class End(Part):
    """One end of a link."""

    node: Text
    interface: Text | None = Field(None, description="Its name, which must end in a digit.")
    address: Text | None = Field(None, description="With the prefix length, such as 10.0.0.1/30.")
    address6: Text | None = Field(None, description="With the prefix length, such as 2001:db8::1/64.")
    mtu: Annotated[Mtu, _Number] | None = Field(
        None, description="The other end has it too, unless it gives one."
    )
    vlan: Tag | None = Field(None, description="On a switch: the VLAN of the port's untagged frames.")
    vlans: Annotated[
        Tags, BeforeValidator(_tags, json_schema_input_type=list[int] | dict[str, str | Addresses | None])
    ] = Field(
        {}, max_length=64, description="On a host or router: its tagged interfaces, each with any address."
    )


class Flow(Part):
    """Traffic that must work or be blocked, from each source to each destination."""

    sources: Group = Field(alias="from", description="Hosts or roles, or `all`.")
    destinations: Group = Field(alias="to", description="Hosts or roles, or `all`.")
    protocol: Annotated[Transport, _AnyCase] = "icmp"
    port: Annotated[int, Field(ge=1, le=65535), _Number] | None = Field(None, description="For tcp and udp.")
    size: Annotated[int, Field(ge=PING_SIZE, le=MTU)] = Field(PING_SIZE, description="Of the IP packet.")
    expected: Annotated[Expectation, _AnyCase] = "reachable"
    at: Address | None = Field(
        None, description="The address that is called, if not the destination's first."
    )
    ipv6: bool = False

    @model_validator(mode="after")
    def _has_a_port_if_it_can(self) -> Self:
        if (self.port is None) != (self.protocol == "icmp"):
            raise ValueError("protocol tcp or udp needs a port, and icmp takes none")
        return self


def _two_ends(link: object) -> object:
    if not isinstance(link, list) or len(link) != 2:
        raise ValueError("a link is a list of its two ends, such as [r1, s1]")
    return link


_End = Annotated[End, _short_for("node", str | int | End)]


class Topology(Part):
    """A network for netfault-arena's `--topology FILE`."""

    schema_: str | None = Field(None, alias="$schema", description="For editors.")
    format: Annotated[Literal[1], BeforeValidator(lambda value: 1 if value == "1" else value)] = 1
    nodes: dict[Text, Annotated[Node, _short_for("kind", Kind | Node)]] = Field(
        min_length=1, max_length=MAX_NODES, description="By name. A kind alone is short for {kind: ...}."
    )
    links: list[Annotated[tuple[_End, _End], BeforeValidator(_two_ends)]] = Field([], max_length=MAX_LINKS)
    flows: list[Flow] | None = Field(
        None, max_length=_MOST_FLOWS, description="With a ping between all other hosts, the whole intent."
    )


def schema(model: type[BaseModel] = Topology) -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **model.model_json_schema()}


def place(file: str, lines: Mapping[Steps, int], *steps: str | int) -> str:
    """To which a message sends the user."""
    return nearest_line(file, lines, steps) or f"{file}, {'.'.join(map(str, steps)):.100}"


def parsed(model: type[T], value: object, file: str, lines: Mapping[Steps, int]) -> T:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise InputError(
            f"{nearest_line(file, lines, error.errors()[0]['loc']) or file}: {explain(error)}"
        ) from None


def checked(value: object, file: str, lines: Mapping[Steps, int]) -> Topology:
    if not isinstance(value, dict):
        raise InputError(f"{file} must hold one mapping, with `nodes` and `links`")
    parts = (value.get("nodes"), value.get("links"))
    check_size(file, *(len(part) if isinstance(part, dict | list) else 0 for part in parts))
    topology = parsed(Topology, value, file, lines)
    if len(topology.nodes) < len(value["nodes"]):
        raise InputError(f"{place(file, lines, 'nodes')}: two names differ only in the spaces around them")
    return topology


def sketch_of(value: object, file: str, lines: Mapping[Steps, int]) -> Sketch:
    return sketch(checked(value, file, lines), file, lines)


def sketch(topology: Topology, file: str, lines: Mapping[Steps, int]) -> Sketch:
    where = partial(place, file, lines)
    sketch = Sketch(file)
    for name, node in topology.nodes.items():
        routes = [GivenRoute(where("nodes", name, "gateway"), DEFAULT, node.gateway)] if node.gateway else []
        routes += [
            GivenRoute(where("nodes", name, "routes", at), route.to, route.via, route.metric)
            for at, route in enumerate(node.routes)
        ]
        sketch.machines[name] = Machine(
            where("nodes", name), name, quoted(name), node.kind, node.role, node.address, tuple(routes)
        )
    for at, ends in enumerate(topology.links):
        sketch.cables.append(Cable(where("links", at), *(Plug(e.node, e.interface, e.address) for e in ends)))
    if topology.flows is not None:
        sketch.flows = [
            GivenFlow(
                where("flows", at), (*f.sources,), (*f.destinations,), f.protocol, f.port, f.size, f.expected
            )
            for at, f in enumerate(topology.flows)
        ]
    return sketch
