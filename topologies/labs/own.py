"""A file of our own format as a lab: what it says and what it leaves out become each machine's script."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial

from networkx.utils import UnionFind

from arena.errors import InputError
from arena.topologies.files import cabling, document
from arena.topologies.files.document import Content, End, Topology
from arena.topologies.files.names import node_names, with_interfaces
from arena.topologies.files.parsed import Cable, Plug, quoted
from arena.topologies.files.yamltree import Steps
from arena.topologies.labs import intent_file
from arena.topologies.labs.folder import Folder
from arena.topologies.labs.numbering import Lan, Port, Routes, number4, number6
from arena.topologies.labs.software import daemons_for
from arena.topologies.labs.written import Device, Segment, Socket, Written, check_size
from arena.topologies.model.firewall import RULESETS, Backend, loading
from arena.topologies.model.frr_conf import DAEMONS, conf_files
from arena.topologies.model.network import BRIDGE, MTU
from arena.topologies.model.values import is_a_path, is_the_systems

_SETS_ADDRESSES = re.compile(
    r"\bip (-[46] )?a\w* (a\w*|replace) |\bifconfig |^[ \t]*ip(v6)? address \S+/", re.MULTILINE
)
_OF_LOOPBACK = re.compile(r"^.* dev lo\b.*|^interface lo\b.*(\n[ \t].*)*", re.MULTILINE)
_SETS_ROUTES = re.compile(r"\bip (-[46] )?r(o|oute)? (a\w*|replace) (?!.{0,200}\btable\b)|\broute add -net")
_FILTERS = re.compile(r"\b(nft|ip6?tables)\b")
_UNTAGGED = 1  # a bridge's own VLAN


def is_a_lab(topology: Topology) -> bool:
    """Whether it uses anything that only a lab can have."""
    nodes, joined = topology.nodes, UnionFind()
    kinds = defaultdict[str, str](str, {name: node.kind for name, node in nodes.items()})
    for a, b in topology.links:
        if kinds[a.node] == kinds[b.node] == "switch":
            joined.union(a.node, b.node)
    pairs = (pair for link in topology.links for pair in (link, link[::-1]) if link[0].node != link[1].node)
    homes = {(near.node, joined[far.node]) for near, far in pairs if kinds[near.node] == "host"}
    return (
        len(homes) > len({host for host, _ in homes})
        or any(node.files or node.setup or node.firewall or node.address6 for node in nodes.values())
        or any(end.address6 or end.mtu or end.vlan or end.vlans for link in topology.links for end in link)
        or any(flow.at or flow.ipv6 for flow in topology.flows or ())
    )


class _Reader:
    def __init__(self, topology: Topology, folder: Folder, file: str, lines: Mapping[Steps, int]) -> None:
        self._topology, self._folder, self._where = topology, folder, partial(document.place, file, lines)
        self._sketch, self._written = document.sketch(topology, file, lines), Written(file)
        interfaces = sum(1 + len(end.vlans) for link in topology.links for end in link)
        check_size(file, len(topology.nodes), interfaces)
        cabling.check_route_count(self._sketch)
        self._names = node_names(self._sketch.machines)
        self._nodes = {self._names[key]: node for key, node in topology.nodes.items()}
        self._sketch.machines = {self._names[key]: each for key, each in self._sketch.machines.items()}
        self._commands: dict[str, list[str]] = defaultdict(list)

    def _text(self, content: Content, where: str) -> str:
        if not isinstance(content, str):
            return self._folder.short_text(content.path, where)
        if (
            re.fullmatch(r"[\w.-]{1,60}(/[\w.-]{1,60}){0,5}", content)
            and (self._folder.root / content).is_file()
        ):
            raise InputError(
                f"{where}: {content} would be taken as the text itself; write {{from: {content}}}"
            )
        return content

    def _device(self, name: str) -> Device:
        node, where = self._nodes[name], self._sketch.machines[name].where
        cabling.check_role(self._sketch.machines[name])
        device = Device(
            where, node.kind, node.role, forwards=node.kind == "router", forwards6=node.kind == "router"
        )
        for path, content in node.files.items():
            if not is_a_path(path := os.path.normpath(path)) or is_the_systems(path):
                raise InputError(
                    f"{where}: {path!r:.80} must be a whole path, outside the system's own folders"
                )
            if isinstance(content, str):
                device.files[path] = self._text(content, where)
            else:
                self._folder.copy(content.path, path, device.files, where)
        if texts := conf_files(device.files):
            device.runs_frr = True
            device.files.setdefault(
                DAEMONS, "".join(f"{d}=yes\n" for d in daemons_for("".join(texts.values())))
            )
        if rules := self._text(node.firewall, where):
            if re.match(r"\s*(ip6?tables|nft) ", rules):
                raise InputError(f"{where}: `firewall` takes a ruleset; put commands into `setup`")
            backend: Backend = (
                "iptables" if re.search(r"^[ \t]*\*\w+[ \t]*$", rules, re.MULTILINE) else "nftables"
            )
            is_adding = backend == "nftables" and "flush ruleset" not in rules
            device.files[RULESETS[backend]] = "flush ruleset\n" * is_adding + rules.rstrip() + "\n"
            device.add_script(f"the firewall of {name}", loading(backend))
        if setup := self._text(node.setup, where):
            first = "systemctl start frr; " * (device.runs_frr and "vtysh" in setup)
            device.add_script(f"the setup of {name}", setup, f"set -e; {first}")
        return device

    def _cables(self) -> list[Cable]:
        cables = []
        for where, *plugs in self._sketch.cables:
            for plug in (plug for plug in plugs if plug.node not in self._names):
                raise InputError(f"{where}: a link ends at {quoted(plug.node)}, which is not among the nodes")
            cables.append(Cable(where, *(plug._replace(node=self._names[plug.node]) for plug in plugs)))
        named, changes = with_interfaces(self._sketch.machines, cables)
        changes += [f"{quoted(old)} to {new}" for old, new in self._names.items() if old != new]
        self._written.remarks += [f"renamed {', '.join(changes)}"] * bool(changes)
        return named

    def _ports(self, where: str, plug: Plug, end: End, is_first: bool) -> Iterator[tuple[int | None, Port]]:
        """Each with its tag."""
        node, name = self._nodes[plug.node], str(plug.interface)
        if end.vlan:
            raise InputError(
                f"{where}: `vlan` is for a switch's port; {plug.node} takes `vlans`, which are tagged"
            )
        given = {4: end.address, 6: end.address6}
        for version, own in ((4, node.address), (6, node.address6)) if is_first else ():
            if own and given[version] not in (None, own):
                raise InputError(f"{where}: the first interface of {plug.node} has two addresses")
            given[version] = given[version] or own
        if any(given.values()) or not end.vlans:
            yield None, Port(where, plug.node, name, given)
        for tag, own_ones in end.vlans.items():
            if len(tagged := f"{name}.{tag}") > 15:
                raise InputError(
                    f"{where}: {tagged} is too long for Linux; give {plug.node} a shorter `interface`"
                )
            self._commands[plug.node].append(f"ip link add link {name} name {tagged} up type vlan id {tag}")
            yield tag, Port(where, plug.node, tagged, {4: own_ones.address, 6: own_ones.address6})

    def _switch_port(self, where: str, plug: Plug, end: End, tags: list[int]) -> None:
        node, own = self._nodes[plug.node], self._commands[plug.node]
        if (
            end.address
            or end.address6
            or end.vlans
            or node.address
            or node.address6
            or node.gateway
            or node.routes
        ):
            raise InputError(f"{where}: {plug.node} is a switch, which takes no address, route or `vlans`")
        if (end.vlan or tags) and not own:
            own.append(f"ip link set {BRIDGE} type bridge vlan_filtering 1")
        if end.vlan and end.vlan != _UNTAGGED:
            own += [f"bridge vlan del vid {_UNTAGGED} dev {plug.interface}"]
            own += [f"bridge vlan add vid {end.vlan} dev {plug.interface} pvid untagged"]
        own += [f"bridge vlan add vid {tag} dev {plug.interface}" for tag in tags]

    def _lans(self) -> list[Lan]:
        """Lays the cables too. One between two switches carries every VLAN, unless an end has a `vlan`."""
        links = list(zip(self._cables(), self._topology.links, strict=True))
        every = sorted(
            {tag for _, ends in links for end in ends for tag in (end.vlan, *end.vlans) if tag} - {_UNTAGGED}
        )
        joined, tree, ports, seen = UnionFind(), UnionFind(), [], set[str]()
        for number, ((where, *plugs), ends) in enumerate(links):
            sockets = []
            is_inner = all(self._nodes[plug.node].kind == "switch" for plug in plugs)
            if is_inner and tree[plugs[0].node] == tree[plugs[1].node]:
                raise InputError(f"{where}: this link closes a loop of switches, which run no spanning tree")
            tree.union(*(plug.node for plug in plugs if is_inner))
            for plug, end, far in zip(plugs, ends, ends[::-1], strict=True):
                sockets.append(Socket(where, plug.node, str(plug.interface), None, end.mtu or far.mtu or MTU))
                if self._nodes[plug.node].kind == "switch":
                    tags = every if is_inner and not (end.vlan or far.vlan) else list(far.vlans)
                    self._switch_port(where, plug, end, tags)
                    joined.union((number, None), (plug.node, end.vlan or _UNTAGGED))
                    for tag in tags:
                        joined.union((number, tag), (plug.node, tag))
                else:
                    ports += [
                        ((number, tag), port)
                        for tag, port in self._ports(where, plug, end, plug.node not in seen)
                    ]
                    seen.add(plug.node)
            self._written.segments.append(Segment("", sockets))
        lans = defaultdict(list)
        for place, port in ports:
            lans[joined[place]].append(port)
        return list(lans.values())

    def _meant(self, words: list[str], where: str) -> list[str]:
        found = []
        for word in words:
            hosts = [
                name
                for name, node in self._nodes.items()
                if node.kind == "host" and word in ("all", node.role)
            ]
            if not (meant := [self._names[word]] if word in self._names else hosts):
                raise InputError(f"{where}: {quoted(word)} is no machine and no role")
            found += meant
        return found

    def _block(self, lans: list[Lan]) -> None:
        """Each blocked flow is dropped on arrival."""
        ports = [port for lan in lans for port in lan]
        for _, flow in (each for each in self._written.flows if each.promise.expected == "blocked"):
            version, tool = (6, "ip6tables") if flow.ipv6 else (4, "iptables")
            match = f"-p {flow.protocol} --dport {flow.port}" if flow.port else "-p icmp --icmp-type 8"
            match = match.replace("icmp --icmp-type 8", "icmpv6 --icmpv6-type 128") if flow.ipv6 else match
            for dst in flow.destinations:
                own = (
                    p for p in ports if p.node in flow.sources and p.node != dst and version in p.addresses
                )
                self._commands[dst] += [
                    f"{tool} -A INPUT -s {p.addresses[version].ip} {match} -j DROP" for p in own
                ]

    def read(self) -> Written:
        written, lans = self._written, self._lans()
        devices = written.devices = {name: self._device(name) for name in self._nodes}
        texts = {
            name: "\n".join((*conf_files(each.files).values(), *(s.text for s in each.scripts)))
            for name, each in devices.items()
        }
        independent = {
            name for name, text in texts.items() if _SETS_ADDRESSES.search(_OF_LOOPBACK.sub("", text))
        }
        routers, ports = set(self._sketch.of_kind("router")), [port for lan in lans for port in lan]
        has4, has6 = (any(port.given[version] for port in ports) for version in (4, 6))
        if has4 or not has6:
            number4(self._sketch, lans, independent)
        if has6:
            number6(lans, routers, independent)
        for port in ports:
            self._commands[port.node] += [
                f"ip address add {each} dev {port.name}" for each in port.addresses.values()
            ]
        for at, flow in enumerate(self._topology.flows or ()):
            where = self._where("flows", at)
            ends = self._meant(flow.sources, where), self._meant(flow.destinations, where)
            written.flows.append(intent_file.stated(flow, *ends, where))
        intent_file.check_count(written.flows, written.where)
        if not any(map(_FILTERS.search, texts.values())):
            self._block(lans)
        routes = Routes(lans, routers)
        for name, device in devices.items():
            is_completed = not (device.runs_frr and name in routers) and not _SETS_ROUTES.search(texts[name])
            lines = [
                *self._commands[name],
                *routes.of(name, self._sketch.machines[name].routes, self._names, is_completed),
            ]
            own, device.scripts = device.scripts, []
            device.add_script(f"the addresses and routes of {name}", "\n".join(lines), "set -e; ")
            device.scripts += own
        return written


def read(topology: Topology, folder: Folder, file: str, lines: Mapping[Steps, int]) -> Written:
    return _Reader(topology, folder, file, lines).read()
