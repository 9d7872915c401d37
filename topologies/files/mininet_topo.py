"""A Mininet `Topo` class. Its file is the user's own code, and runs as such."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from mininet.topo import Topo
from mininet.util import splitArgs

from arena.errors import InputError
from arena.topologies.files.parsed import Cable, GivenRoute, Kind, Machine, Plug, Sketch, check_size, quoted
from arena.topologies.model.values import DEFAULT
from arena.usercode.files import PythonFile

_NODE_OPTIONS = {"isSwitch", "cls", "ip", "defaultRoute"}
_LINK_OPTIONS = {f"{key}{side}" for key in ("node", "port", "intfName", "params") for side in "12"} | {"cls"}


def _build(file: PythonFile, member: str) -> Topo:
    module, path = file.module, file.path
    makers: dict[str, Any] = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, Topo) and value is not Topo
    }
    if isinstance(listed := vars(module).get("topos"), dict):  # as `mn --custom` reads it
        makers |= {str(name): maker for name, maker in listed.items()}
    with file.running():
        name, arguments, options = splitArgs(member)
    if not makers:
        raise InputError(f"{path} has no subclass of Mininet's Topo")
    if name not in makers:
        problem = f"has no Topo named {quoted(name)}" if name else "needs the name of its class"
        raise InputError(
            f"{path} {problem}; give {' or '.join(f'{path.name}:{each}' for each in makers):.300}"
        )
    with file.running():
        topo = makers[name](*arguments, **options)
    if not isinstance(topo, Topo) or not hasattr(topo, "g"):
        raise InputError(f"{path}: {name} gives no Topo; a subclass must call Topo.__init__")
    return topo


def mininet_address(ip: object) -> str | None:
    if not ip or str(ip).startswith("0.0.0.0"):
        return None
    return str(ip) if "/" in str(ip) else f"{ip}/8"  # as in Mininet


def _address(options: object) -> str | None:
    return mininet_address(options.get("ip")) if isinstance(options, Mapping) else None


def _kind(options: Mapping[str, Any], neighbours: int) -> Kind:
    """Mininet has no routers: by custom they are hosts that forward."""
    if options.get("isSwitch"):
        return "switch"
    is_called_one = "router" in getattr(options.get("cls"), "__name__", "").lower()
    return "router" if is_called_one or neighbours > 1 else "host"


def remark_on_mininet(sketch: Sketch, forwarding: list[str], unused: Iterable[object]) -> None:
    """On the hosts that became routers, and the options that were not read."""
    if forwarding:
        sketch.remarks.append(f"a host with several neighbours is a router: {sketch.titles(forwarding)}")
    if options := ", ".join(sorted(map(str, unused))):
        sketch.remarks.append(f"these options have no effect: {options:.200}")


def from_topo(source: bytes, path: Path, member: str) -> Sketch:
    code, file = PythonFile(path, source), str(path)
    topo = _build(code, member)
    with code.running():
        links = [info for _, _, info in topo.iterLinks(withInfo=True)]
    check_size(file, len(topo.g.node), len(links))
    sketch, unused = Sketch(file), set[str]()
    # By port, so that a node's `ip` goes to the interface to which Mininet gives it.
    first: dict[object, int] = {}
    for link in links:
        for side in "12":
            node, port = link[f"node{side}"], link[f"port{side}"]
            if not isinstance(port, int):
                raise InputError(
                    f"{file}: a port of {quoted(str(node))} is {port!r:.40}, and must be a number"
                )
            first[node] = min(port, first.get(node, port))
    for link in links:
        plugs = []
        for side in "12":
            node, port = link[f"node{side}"], link[f"port{side}"]
            options = topo.g.node.get(node, {})
            own = _address(options) if port == first[node] else None
            address = None if options.get("isSwitch") else own or _address(link.get(f"params{side}"))
            usual = f"{node}-eth{port}"
            name = link.get(f"intfName{side}") or (
                usual if re.fullmatch(r"[A-Za-z][\w-]{,14}", usual) else None
            )
            plugs.append(Plug(str(node), name and str(name), address))
        sketch.cables.append(Cable(file, *plugs))
        unused |= link.keys() - _LINK_OPTIONS
    forwarding = []
    for node, options in topo.g.node.items():
        ends = ({cable.a.node, cable.b.node} for cable in sketch.cables)
        neighbours = {other for pair in ends if str(node) in pair for other in pair} - {str(node)}
        kind = _kind(options, len(neighbours))
        via = re.search(r"\bvia (\S+)", str(options.get("defaultRoute")))
        routes = (GivenRoute(file, DEFAULT, via[1]),) if via and kind != "switch" else ()
        sketch.machines[str(node)] = Machine(file, str(node), quoted(str(node)), kind, routes=routes)
        forwarding += [str(node)] * (kind != _kind(options, 1))
        unused |= options.keys() - _NODE_OPTIONS
    remark_on_mininet(sketch, forwarding, unused)
    return sketch
