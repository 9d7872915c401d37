"""A containerlab topology whose nodes are of the kinds linux, frr and bridge."""

import os
import re
import shlex
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from arena.errors import InputError, explain
from arena.topologies.files.parsed import some
from arena.topologies.files.yamltree import YamlTree, nearest_line
from arena.topologies.labs.folder import Folder
from arena.topologies.labs.software import daemons_for
from arena.topologies.labs.written import Device, Segment, Socket, Written
from arena.topologies.model.frr_conf import DAEMONS, PATH
from arena.topologies.model.network import MAX_FILE_CHARACTERS, MAX_FILES

_MTU = 9500  # containerlab's
_FRR, _BRIDGES = ("frr", "frrouting"), ("bridge", "ovs-bridge")
_OUTSIDE = ("host", "mgmt-net", "macvlan")  # in the place of a node, at the end of a link
_OF_THE_HOST = re.compile(r"/(dev|sys|proc|lib/modules|usr/src|(var/)?run/docker\.sock|etc/localtime)(/|$)")
_DEFAULTED = re.compile(r"\$\{\w+:?[-=]([^{}]*)}")
_WAITING = re.compile(r"(?:exec )?(?:sleep (?:inf\w*|\d{3,})|tail -[fF] /dev/null|(?:ba)?sh)")
_CONFIGURES = re.compile(r"\b(ip|ifconfig|iptables|nft|sysctl|vtysh|bridge|tc) ")

# What the defaults give is gone through again for every node.
_Short = Annotated[str, Field(max_length=200)]


class _Part(BaseModel):
    model_config = ConfigDict(extra="allow", str_max_length=MAX_FILE_CHARACTERS)

    @model_validator(mode="before")
    @classmethod
    def _empty_is_absent(cls, given: object) -> object:
        if given is not None and not isinstance(given, dict):
            raise ValueError("must be a mapping of keys to values")
        return {key: value for key, value in (given or {}).items() if value is not None}


class _Stage(_Part):
    exec: list[Annotated[str, BeforeValidator(lambda v: v.get("command") if isinstance(v, dict) else v)]] = []


class _Frr(_Part):
    daemons: list[_Short] | None = None


class _Extras(_Part):
    frr: _Frr = _Frr()


class _Node(_Frr):
    kind: Annotated[str, AfterValidator(str.lower)] | None = None
    group: str | None = None
    image: _Short | None = None
    startup_config: str | None = Field(None, alias="startup-config")
    network_mode: str | None = Field(None, alias="network-mode")
    entrypoint: str | None = None
    cmd: str | None = None
    exec: list[str] = []
    binds: list[Annotated[str, Field(max_length=2000)]] = Field([], max_length=MAX_FILES)
    env: dict[str, str | None] = {}
    sysctls: dict[str, str] = {}
    stages: dict[str, _Stage] = {}
    extras: _Extras = _Extras()


class _Endpoint(_Part):
    node: str
    interface: str
    mac: Annotated[str, Field(pattern=r"^([0-9a-fA-F]{2}:){5}[0-9a-fA-F]{2}$")] | None = None


def _spelled_out(end: object) -> object:
    if isinstance(end, str) and end.count(":") != 1:
        raise ValueError("must be of the form node:interface")
    return dict(zip(("node", "interface"), end.split(":"), strict=True)) if isinstance(end, str) else end


_End = Annotated[_Endpoint, BeforeValidator(_spelled_out)]


class _Link(_Part):
    endpoints: Annotated[list[_End], Field(min_length=2, max_length=2)] | None = None
    endpoint: _End | None = None
    mtu: Annotated[int, Field(ge=68, le=65_535)] = _MTU


class _Topology(_Part):
    model_config = ConfigDict(extra="forbid")
    defaults: _Node = _Node()
    kinds: dict[str, _Node] = {}
    groups: dict[str, _Node] = {}
    nodes: dict[_Short, _Node] = Field(min_length=1)
    links: list[_Link] = []


class _File(_Part):
    topology: _Topology


def _layers(node: _Node, topology: _Topology) -> list[_Node]:
    """From the most general."""
    group = topology.groups.get(node.group or topology.defaults.group or "", _Node())
    kind = node.kind or group.kind or topology.defaults.kind
    return [topology.defaults, topology.kinds.get(kind or "", _Node()), group, node]


def _last(layers: list[_Node], key: str) -> Any:
    return next((value for layer in reversed(layers) if (value := getattr(layer, key))), None)


def _words(command: str, where: str) -> list[str]:
    """No shell reads it."""
    try:
        return shlex.split(command)
    except ValueError as error:
        raise InputError(f"{where}: {command!r:.60} cannot be split into words ({error})") from None


def _without_waiting(text: str) -> str:
    """Its last command may only keep the container alive."""
    last = re.split(r"[;&\n]", trimmed := text.rstrip())[-1]
    return trimmed.removesuffix(last).rstrip(";&\n") if _WAITING.fullmatch(last.strip()) else text


class _Reader:
    def __init__(self, folder: Folder, file: str) -> None:
        self._folder, self.written = folder, Written(str(folder.root / file))
        text = _DEFAULTED.sub(r"\1", folder.text(file))
        if found := re.search(r"^[^#\n]*?\{\{-? ?(range|if|\$|\.)", text, re.MULTILINE):
            line = text.count("\n", 0, found.end()) + 1
            raise InputError(f"{self.written.where}, line {line}: a Go template is not read; render it first")
        tree = YamlTree(text, self.written.where)
        self._lines, self._left_out = tree.lines, dict[str, list[str]]()
        try:
            self._topology = _File.model_validate(tree.value).topology
        except ValidationError as error:
            raise InputError(f"{self._where(*error.errors()[0]['loc'])}: {explain(error)}") from None

    def _where(self, *steps: str | int) -> str:
        return nearest_line(self.written.where, self._lines, steps) or self.written.where

    def _leave_out(self, what: str, why: str) -> None:
        self._left_out.setdefault(why, []).append(what)

    def _bind(self, name: str, device: Device, bind: str) -> None:
        source, _, rest = bind.replace("__clabNodeName__", name).partition(":")
        target = rest.partition(":")[0]
        if not rest or _OF_THE_HOST.match(source) or source.startswith("__clab"):
            self._leave_out(f"{source:.60}", "a lab has nothing of the host's")
        elif not target.startswith("/"):
            raise InputError(f"{device.where}: the bind {bind!r:.80} must be of the form FILE:/PATH")
        elif source.startswith("~"):
            raise InputError(f"{device.where}: {source:.80} leads out of the lab's folder; copy it in")
        else:
            self._folder.copy(source, os.path.normpath(target), device.files, device.where)

    def _give_frr_its_files(self, name: str, device: Device, layers: list[_Node]) -> None:
        if config := _last(layers, "startup_config"):
            if "\n" in config:
                device.files[PATH] = config
            else:
                self._folder.copy(config.replace("__clabNodeName__", name), PATH, device.files, device.where)
        device.files.setdefault(PATH, "frr defaults traditional\n")
        lists = (each for layer in layers[::-1] for each in (layer.extras.frr.daemons, layer.daemons) if each)
        # Where all would run, one with no configuration only costs time.
        text = "".join((*device.files.values(), *(each for layer in layers for each in layer.exec)))
        chosen = next(lists, daemons_for(text))
        device.files.setdefault(DAEMONS, "".join(f"{daemon}=yes\n" for daemon in chosen))

    def _commands(self, name: str, device: Device, layers: list[_Node]) -> Iterator[str]:
        own = _words(" ".join(_last(layers, key) or "" for key in ("entrypoint", "cmd")), device.where)
        is_shell = len(own) == 3 and own[0].endswith("sh") and own[1] == "-c"
        if text := _without_waiting(own[2] if is_shell else shlex.join(own)):
            if _CONFIGURES.search(text) or any(path in text for path in device.files):
                yield shlex.join(["bash", "-c", text])
            elif not re.search(r"frr|^/(usr/)?s?bin/(ba|a)?sh$", text):
                self._leave_out(f"the command of {name}", "no server of an image runs")
        staged = [each for layer in layers for stage in layer.stages.values() for each in stage.exec]
        for command in (*(each for layer in layers for each in layer.exec), *staged):
            yield shlex.join(_words(command, device.where))

    def _device(self, name: str, layers: list[_Node]) -> Device:
        device = Device(self._where("topology", "nodes", name), image=_last(layers, "image") or "")
        if (kind := _last(layers, "kind")) in _BRIDGES:
            return Device(device.where, "switch")
        if kind not in ("linux", *_FRR):
            said = f"is of the kind {kind:.40}" if kind else "has no kind"
            raise InputError(f"{device.where}: {name:.60} {said}; only linux, frr and bridge can be run")
        if (mode := _last(layers, "network_mode")) not in (None, "none", "bridge"):
            raise InputError(
                f"{device.where}: {name:.60} has the network-mode {mode:.40}, which cannot be run"
            )
        for bind in (bind for layer in layers for bind in layer.binds):
            self._bind(name, device, bind)
        if kind in _FRR:
            self._give_frr_its_files(name, device, layers)
        device.forwards6 = kind in _FRR
        device.runs_frr = kind in _FRR or "frr" in device.image.lower().partition(":")[0]
        settings = {key: value for layer in layers for key, value in layer.sysctls.items()}
        lines = (f"sysctl -qw {shlex.quote(f'{key}={value}')}" for key, value in settings.items())
        device.add_script(f"the sysctls of {name}", "\n".join(lines))
        if commands := list(self._commands(name, device, layers)):
            variables = {key: value or "" for layer in layers for key, value in layer.env.items()}
            first = "".join(f"export {shlex.quote(f'{key}={value}')}; " for key, value in variables.items())
            first += "export _had_eth0=1; "
            first += "systemctl start frr; " * device.runs_frr  # in a container, it is up before any exec
            device.add_script(f"the exec of {name}", "\n".join(commands), first)
        return device

    def _segment(self, number: int, link: _Link) -> Segment:
        where, sockets = self._where("topology", "links", number), []
        if not (ends := link.endpoints or list(filter(None, [link.endpoint]))):
            raise InputError(f"{where}: a link needs `endpoints`")
        for end in ends:
            if end.node in self.written.devices:
                sockets.append(Socket(where, end.node, end.interface, end.mac and end.mac.lower(), link.mtu))
            elif end.node not in _OUTSIDE:
                raise InputError(f"{where}: a link ends at {end.node!r:.40}, which is not among the nodes")
        if len(sockets) == 1 and (link.model_extra or {}).get("type") != "dummy":
            self._leave_out(f"the far end of {ends[0].node}:{ends[0].interface}", "nothing leaves the lab")
        if any(key in (part.model_extra or {}) for part in (link, *ends) for key in ("ipv4", "ipv6")):
            self._leave_out(f"the addresses of link {number + 1}", "containerlab gives none to these kinds")
        return Segment(f"stub{number + 1}", sockets)

    def read(self) -> Written:
        written, topology = self.written, self._topology
        written.devices = {name: Device("") for name in topology.nodes}
        written.segments = [self._segment(*each) for each in enumerate(topology.links)]
        written.check_size()
        written.devices = {
            name: self._device(name, _layers(node, topology)) for name, node in topology.nodes.items()
        }
        told = ((why, some(list(dict.fromkeys(what)))) for why, what in self._left_out.items())
        written.remarks += [f"left out {what}, since {why}" for why, what in told]
        return written


def read(folder: Folder, file: str) -> Written:
    return _Reader(folder, file).read()
