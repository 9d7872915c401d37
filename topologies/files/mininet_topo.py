"""A Mininet `Topo` class. Its file is the user's own code, and runs as such."""

import re
import sys
import traceback
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from mininet.topo import Topo
from mininet.util import splitArgs

from arena.errors import InputError
from arena.topologies.files.parsed import Cable, GivenRoute, Kind, Machine, Plug, Sketch, check_size, quoted
from arena.topologies.model.values import DEFAULT

T = TypeVar("T")

_NODE_OPTIONS = {"isSwitch", "cls", "ip", "defaultRoute"}
_LINK_OPTIONS = {f"{key}{side}" for key in ("node", "port", "intfName", "params") for side in "12"} | {"cls"}


def _guarded(path: Path, action: Callable[[], T]) -> T:
    try:
        with redirect_stdout(sys.stderr):  # standard output may be carrying JSON or MCP
            return action()
    except (Exception, SystemExit) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        where = f"{path}, line {frames[-1].lineno}" if frames else path
        raise InputError(f"{where}: {type(error).__name__}: {error!s:.200}") from None


def _build(source: bytes, path: Path, member: str) -> Topo:
    module = ModuleType(f"arena_topology_{len(sys.modules)}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # for the modules beside it
    _guarded(path, lambda: exec(compile(source, str(path), "exec"), vars(module)))
    makers: dict[str, Any] = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, Topo) and value is not Topo
    }
    if isinstance(listed := vars(module).get("topos"), dict):  # as `mn --custom` reads it
        makers |= {str(name): maker for name, maker in listed.items()}
    name, arguments, options = _guarded(path, lambda: splitArgs(member))
    if not makers:
        raise InputError(f"{path} has no subclass of Mininet's Topo")
    if name not in makers:
        problem = f"has no Topo named {quoted(name)}" if name else "needs the name of its class"
        raise InputError(
            f"{path} {problem}; give {' or '.join(f'{path.name}:{each}' for each in makers):.300}"
        )
    topo = _guarded(path, lambda: makers[name](*arguments, **options))
    if not isinstance(topo, Topo) or not hasattr(topo, "g"):
        raise InputError(f"{path}: {name} gives no Topo; a subclass must call Topo.__init__")
    return topo


def _address(options: object) -> str | None:
    ip = options.get("ip") if isinstance(options, Mapping) else None
    if not ip or str(ip).startswith("0.0.0.0"):
        return None
    return str(ip) if "/" in str(ip) else f"{ip}/8"  # as in Mininet


def _kind(options: Mapping[str, Any], neighbours: int) -> Kind:
    """Mininet has no routers: by custom they are hosts that forward."""
    if options.get("isSwitch"):
        return "switch"
    is_called_one = "router" in getattr(options.get("cls"), "__name__", "").lower()
    return "router" if is_called_one or neighbours > 1 else "host"


def from_topo(source: bytes, path: Path, member: str) -> Sketch:
    topo, file = _build(source, path, member), str(path)
    links = _guarded(path, lambda: [info for _, _, info in topo.iterLinks(withInfo=True)])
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
    if forwarding:
        sketch.remarks.append(f"a host with several neighbours is a router: {sketch.titles(forwarding)}")
    if unused:
        sketch.remarks.append(f"these options have no effect: {', '.join(sorted(map(str, unused))):.200}")
    return sketch
