"""The JSON that Mininet's editor, MiniEdit, saves as `.mn`."""

from collections.abc import Iterator
from ipaddress import IPv4Network
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from arena.errors import InputError, explain
from arena.topologies.files.mininet_topo import mininet_address, remark_on_mininet
from arena.topologies.files.parsed import (
    Cable,
    GivenRoute,
    Kind,
    Machine,
    Plug,
    Sketch,
    check_size,
    quoted,
    some,
)
from arena.topologies.model.values import DEFAULT

_READ = {"hostname", "nodeNum", "switchType", "controllers", "ip", "defaultRoute"}
_UNSET: tuple[object, ...] = (None, "", "0", [], {})  # as the editor saves a field that was left alone
_SWITCH_TYPES = ("default", "legacySwitch", "legacyRouter", "ovs", "user", "userns", "ivs")


class _Part(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True, str_max_length=200)


class _Options(_Part):
    hostname: str | None = None
    ip: str | None = None
    gateway: str | None = Field(None, alias="defaultRoute")
    number: int | None = Field(None, alias="nodeNum")
    switch_type: str = Field("default", alias="switchType")


class _Node(_Part):
    number: int = Field(ge=0, lt=2**32)
    opts: _Options = Field(default_factory=_Options.model_construct)


class _Link(_Part):
    src: str
    dest: str


class _Application(_Part):
    ip_base: str = Field("10.0.0.0/8", alias="ipBase")


class _Drawing(_Part):
    application: _Application = Field(default_factory=_Application.model_construct)
    hosts: list[_Node]
    switches: list[_Node]
    links: list[_Link]


def _drawing(value: Any, file: str) -> _Drawing:
    if not isinstance(value, dict):
        raise InputError(f"{file} must hold one mapping, with `hosts`, `switches` and `links`")
    parts = (value.get(key) for key in ("hosts", "switches", "links"))
    hosts, switches, links = (len(part) if isinstance(part, list) else 0 for part in parts)
    check_size(file, hosts + switches, links)
    try:
        return _Drawing.model_validate(value)
    except ValidationError as error:
        raise InputError(f"{file}: not as MiniEdit saves it ({explain(error)})") from None


def _unused_options(value: Any) -> Iterator[str]:
    for part in (*value["hosts"], *value["switches"], *value["links"]):
        options = part.get("opts")
        for key, given in options.items() if isinstance(options, dict) else ():
            if key not in _READ and given not in _UNSET and (key, given) != ("sched", "host"):
                yield key


def _controllers(listed: Any) -> list[str]:
    if isinstance(listed, dict):  # by name, in the first version of the format
        return list(listed)
    options = (each.get("opts") for each in listed if isinstance(each, dict)) if type(listed) is list else ()
    return [str(each.get("hostname")) for each in options if isinstance(each, dict)]


def _add(sketch: Sketch, node: _Node, letter: str, kind: Kind) -> str:
    name, options = node.opts.hostname or f"{letter}{node.number}", node.opts
    if name in sketch.machines:
        raise InputError(f"{sketch.where}: two nodes have the name {quoted(name)}")
    routes = (GivenRoute(sketch.where, DEFAULT, options.gateway),) if options.gateway else ()
    address = mininet_address(options.ip)
    sketch.machines[name] = Machine(sketch.where, name, quoted(name), kind, address=address, routes=routes)
    return name


def _number_hosts(sketch: Sketch, hosts: dict[str, _Node], ip_base: str) -> None:
    """MiniEdit puts every host without an `ip` in one subnet, which suits only a network that is one LAN."""
    if not (plain := [name for name in hosts if not sketch.machines[name].address]):
        return
    if sketch.of_kind("router") or len(plain) < len(hosts):
        sketch.remarks.append(
            f"a host with no ip is numbered for its LAN, not by ipBase: {sketch.titles(plain)}"
        )
        return
    for name, node in hosts.items():
        try:
            base = IPv4Network(ip_base if "/" in ip_base else f"{ip_base}/24", strict=False)
            address = f"{base[node.opts.number or node.number]}/{base.prefixlen}"
        except (ValueError, IndexError):
            raise InputError(
                f"{sketch.where}: the ipBase {ip_base!r:.40} has no IPv4 address for {quoted(name)}"
            ) from None
        sketch.machines[name] = sketch.machines[name]._replace(address=address)


def from_miniedit(value: object, file: str) -> Sketch:
    drawing, sketch = _drawing(value, file), Sketch(file)
    assert isinstance(value, dict)
    hosts = {_add(sketch, node, "h", "host"): node for node in drawing.hosts}
    for node in drawing.switches:
        name = _add(sketch, node, "s", "router" if node.opts.switch_type == "legacyRouter" else "switch")
        if node.opts.switch_type not in _SWITCH_TYPES:
            raise InputError(
                f"{file}: {quoted(name)} has the switchType {node.opts.switch_type!r:.40}; "
                f"it must be one of {', '.join(_SWITCH_TYPES)}"
            )
    for number, link in enumerate(drawing.links, start=1):
        for end in (link.src, link.dest):
            if end not in sketch.machines:
                raise InputError(f"{file}, link {number}: no host or switch has the name {quoted(end)}")
        sketch.cables.append(Cable(f"{file}, link {number}", Plug(link.src), Plug(link.dest)))
    graph = sketch.graph()
    forwarding = [name for name in hosts if len(graph[name].keys() - {name}) > 1]
    sketch.machines |= {name: sketch.machines[name]._replace(kind="router") for name in forwarding}
    if controllers := [quoted(name) for name in _controllers(value.get("controllers"))]:
        sketch.remarks.append(
            f"left out controllers, since each switch learns by itself: {some(controllers)}"
        )
    remark_on_mininet(sketch, forwarding, set(_unused_options(value)))
    _number_hosts(sketch, hosts, drawing.application.ip_base)
    return sketch
