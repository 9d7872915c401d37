"""Recables a one-router network over a graph of Open vSwitches, with a VLAN for each LAN and a controller."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random

import networkx as nx

from arena.errors import InputError
from arena.topologies.designs.base import Design, Healthy
from arena.topologies.draw import bounds_of, draw_network
from arena.topologies.files.checked import MAX_SPEAKERS, Plan
from arena.topologies.files.parsed import Sketch
from arena.topologies.files.reading import TopologyFile
from arena.topologies.filespec import names_a_file
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import BRIDGE, OVS, Adjacency, End, Interface, Link, Network, Node
from arena.topologies.site.families import FAMILIES
from arena.topologies.site.wiring import random_mac

CONTROLLER = "c1"
OPENFLOW_PORT = 6653
INVENTORY = "/etc/controller/fabric.conf"
PENDING = "/etc/openvswitch/pending"  # arguments of ovs-vsctl, which the unit applies and removes
FLOWS = "/etc/openvswitch/flows"

_FORMS = """\
# After a change: systemctl reload controller
#   forwarding paths|normal      (IPv4 by shortest path to each host, or all by the switches' own learning)
#   switch NAME DATAPATH-ID
#   link SWITCH PORT SWITCH PORT
#   host NAME MAC SWITCH PORT
#   deny tcp|udp SOURCE DESTINATION PORT|any
"""


def attachment(address: str, port: int = OPENFLOW_PORT) -> str:
    """Arguments of ovs-vsctl that give the bridge its controller."""
    record = f"target='\"tcp:{address}:{port}\"' connection_mode=out-of-band"
    return f"-- --id=@c{port} create controller {record} -- set bridge {BRIDGE} controller=@c{port}"


class _Fabric:
    def __init__(self, site: Network, graph: nx.Graph, rng: Random) -> None:
        self._rng = rng
        self.machines = [node for node in site.nodes if node.kind != "switch"]
        (router,) = site.of_kind("router")
        subnets = [port.subnet for port in router.interfaces]
        self.vlans = dict(zip(subnets, rng.sample(range(10, 1000, 10), len(subnets)), strict=True))
        names = dict(
            zip(graph, (f"s{n}" for n in rng.sample(range(1, len(graph) + 1), len(graph))), strict=True)
        )
        self.switches = sorted(names.values(), key=lambda name: int(name[1:]))
        self.ports: dict[str, list[Interface]] = defaultdict(list)
        self.settings: dict[str, list[str]] = defaultdict(list)
        self.links: list[Link] = []
        self.inventory: list[str] = []

        # Dead ends first, since they matter only with a machine on them.
        order = sorted(rng.sample(list(graph), len(graph)), key=lambda node: graph.degree(node) > 1)
        plugs = [(node, port) for node in self.machines for port in node.interfaces]
        rng.shuffle(plugs)
        jobs: list[tuple[str, str | tuple[Node, Interface]]] = [(names[a], names[b]) for a, b in graph.edges]
        jobs += [(names[order[n % len(order)]], plug) for n, plug in enumerate(plugs)]
        for switch, far in rng.sample(jobs, len(jobs)):
            self._join(switch, far) if isinstance(far, str) else self._plug(switch, *far)

    def interface(self, node: str, name: str, address: str | None = None) -> End:
        self.ports[node].append(Interface(name=name, mac=random_mac(self._rng, 6), address=address))
        return End(node=node, interface=name)

    def _port(self, switch: str, vlans: str) -> End:
        number = len(self.ports[switch]) + 1
        name = f"{switch}-eth{number}"
        self.settings[switch].append(
            f"-- add-port {BRIDGE} {name} {vlans} -- set interface {name} ofport_request={number}"
        )
        return self.interface(switch, name)

    def _plug(self, switch: str, node: Node, port: Interface) -> None:
        end = self._port(switch, f"tag={self.vlans[port.subnet]}")
        self.links.append(Link(a=End(node=node.name, interface=port.name), b=end))
        self.inventory.append(f"host {node.name} {port.mac} {switch} {end.interface}")

    def _join(self, first: str, second: str) -> None:
        trunks = "trunks=" + ",".join(map(str, sorted(self.vlans.values())))
        a, b = self._port(first, trunks), self._port(second, trunks)
        self.links.append(Link(a=a, b=b))
        self.inventory.append(f"link {first} {a.interface} {second} {b.interface}")


def _denials(site: Network, intent: Intent) -> Iterator[str]:
    """The controller takes over what the hosts' own firewalls did."""
    for flow in intent.flows:
        if flow.expected == "blocked" and flow.port and site[flow.src].role != "guests":
            subnet = site[flow.src].interfaces[0].subnet
            yield f"deny {flow.protocol} {subnet} {site[flow.dst].ip} {flow.port}"


def _harmless_flows(rng: Random) -> str:
    """Of the kinds that faults also leave, so that the odd line is not the answer."""
    gone = f"203.0.113.{rng.randint(2, 250)}"
    flows = [
        f"table=0,priority={rng.randrange(300, 900, 10)},ip,nw_src={gone},actions=drop",
        f"table=1,priority={rng.randrange(300, 900, 10)},tcp,tp_dst={rng.choice((21, 23, 135))},actions=drop",
        f"table=0,priority={rng.randrange(300, 900, 10)},ip,nw_dst={gone},actions=output:1",
    ]
    return "".join(f"{flow}\n" for flow in flows if rng.random() < 0.3)


def _over_openflow(site: Network, intent: Intent, graph: nx.Graph, family: str, rng: Random) -> Network:
    fabric = _Fabric(site, graph, rng)
    switches, sessions, listed = [], [], []
    for number, name in enumerate(fabric.switches):
        own, far = f"100.64.{number}.2", f"100.64.{number}.1"
        a = fabric.interface(name, f"{name}-mgmt", f"{own}/30")
        b = fabric.interface(CONTROLLER, f"{CONTROLLER}-eth{number}", f"{far}/30")
        fabric.links.append(Link(a=a, b=b))
        sessions.append(Adjacency(protocol="OpenFlow", a=a, b=b))
        listed.append(f"switch {name} {(datapath := f'{rng.getrandbits(48):016x}')}")
        pending = [
            "-- init -- set Open_vSwitch . other_config:n-handler-threads=1",
            # With a cache of flows, what a switch learns would depend on when its revalidator ran.
            "other_config:n-revalidator-threads=1 other_config:flow-limit=0",
            f"-- add-br {BRIDGE} -- set bridge {BRIDGE} datapath_type=dummy protocols=OpenFlow13",
            f"fail_mode=secure other_config:datapath-id={datapath} {attachment(far)}",
            *fabric.settings[name],
        ]
        files = {PENDING: "\n".join(pending) + "\n", FLOWS: _harmless_flows(rng)}
        switches.append(
            Node(name=name, kind="switch", interfaces=fabric.ports[name], files=files, units=(OVS,))
        )

    mode = rng.choice(("paths", "paths", "normal"))
    lines = [f"forwarding {mode}", *listed, *sorted(fabric.inventory), *dict.fromkeys(_denials(site, intent))]
    controller = Node(
        name=CONTROLLER,
        kind="host",
        role="controller",
        interfaces=fabric.ports[CONTROLLER],
        files={INVENTORY: _FORMS + "\n".join(lines) + "\n"},
        units=("controller",),
    )
    machines = [m if m.kind == "router" else m.model_copy(update={"firewall": None}) for m in fabric.machines]
    return Network(
        family=family,
        nodes=(*machines, *switches, controller),
        links=tuple(fabric.links),
        adjacencies=tuple(sessions),
        notes=tuple(f"{subnet} is VLAN {vlan}." for subnet, vlan in fabric.vlans.items()),
    )


class Sdn(Design):
    """Open vSwitch under an OpenFlow controller, with VLANs and loops."""

    name = "sdn"
    why_no_requests = "no request knows how to change its VLANs and its controller's inventory"
    borrows = ("switch_port_down",)

    def draw(self, topology: str | None, size: str | int, themes: Sequence[str], rng: Random) -> Healthy:
        if names_a_file(family := topology or rng.choice(self.families)):
            file = TopologyFile.read(family)
            graph, family = nx.Graph(self.from_file(file.plan).graph()), file.family
        else:
            graph = FAMILIES[family](rng.randint(*bounds_of(size)[1]), rng).graph
        site, intent = draw_network("star", size, rng)
        return _over_openflow(site, intent, graph, family, rng), intent

    def from_file(self, plan: Plan) -> Sketch:
        sketch = plan.bare_graph(self.name)
        if (count := len(sketch.machines)) > MAX_SPEAKERS:
            raise InputError(
                f"{sketch.where} has {count} nodes; the network sdn takes at most {MAX_SPEAKERS}"
            )
        remark = (
            f"its nodes are the switches s1 to s{count}, numbered by the seed; two share one link at most"
        )
        return replace(sketch, remarks=[remark])
