"""Connects a site to a provider, and gives it what a real one has beyond routes.

site ── edge ── isp ── branch ── b1        `edge` does NAT and is a stateful firewall.
                 │                         A VXLAN tunnel joins it to `branch`.
                ext1                       One gateway of the site serves DNS and DHCP.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from ipaddress import IPv4Network
from itertools import count
from random import Random

import networkx as nx

from arena.errors import InputError
from arena.topologies.designs.base import Design, Healthy
from arena.topologies.draw import draw_network
from arena.topologies.files.checked import Plan
from arena.topologies.files.parsed import Sketch
from arena.topologies.model.firewall import Firewall, Rule
from arena.topologies.model.intent import DHCP_SIZE, PING6_SIZE, Intent, Promise
from arena.topologies.model.network import MTU, End, Interface, Link, Network, Node, Route, Unlisted
from arena.topologies.model.values import DEFAULT
from arena.topologies.site.dualstack import DualStack
from arena.topologies.site.wiring import random_mac

EDGE, ISP, BRANCH, REMOTE, OUTSIDE = "edge", "isp", "branch", "b1", "ext1"
TUNNEL, TUNNEL_MTU, VXLAN_PORT = "vx0", 1450, 4789
DNSMASQ, RESOLV = "/etc/dnsmasq.conf", "/etc/resolv.conf"
STATEFUL = "-m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT"


def _beside_a_wan(firewall: Firewall, outside: str) -> Firewall:
    if (chain := firewall.chain("forward")).policy == "drop":  # it may see a reply, and not its request
        firewall = firewall.with_rules("forward", (*chain.rules, Rule(action="accept", src=outside)))
    return firewall.model_copy(update={"backend": "iptables"})  # nftables would hold IPv6 to its default


class _Wan:
    def __init__(self, site: Network, public: Promise, admin: Promise, rng: Random) -> None:
        self._site, self._public, self._admin, self._rng = site, public, admin, rng
        self._ports = defaultdict(list, {node.name: list(node.interfaces) for node in site.nodes})
        self._routes = defaultdict(list, {node.name: list(node.routes) for node in site.nodes})
        self._setup: dict[str, list[str]] = defaultdict(list)
        self._files: dict[str, dict[str, str]] = defaultdict(dict)
        self._links = list(site.links)
        self._notes: list[str] = []
        self._promises: list[Promise] = []
        self._unlisted: list[Unlisted] = []  # what the notes state, and no flow of the intent shows
        self._server = site[public.destinations[0]]
        self._staff = tuple(node.name for node in site.nodes if node.role == "staff")
        self._trusted = tuple(node.name for node in site.nodes if node.role in ("staff", "servers"))
        start = self._server.ip.rsplit(".", 2)[0]
        self._block = f"{start}.0.0/16"
        used = set(re.findall(rf"{re.escape(start)}\.(\d+)\.", site.model_dump_json()))
        self._spare = [f"{start}.{n}" for n in rng.sample([n for n in range(256) if str(n) not in used], 3)]
        guests = [node.interfaces[0].subnet for node in site.nodes if node.role == "guests"]
        self._six = DualStack(self._block, rng.randrange(1, 0xFFF), guests)

    def _mac(self) -> str:
        return random_mac(self._rng, 6)

    def _cable(self, up: str, down: str, subnet: str, prefix: str = DEFAULT) -> None:
        """`down` gets a route to `prefix` through `up`."""
        network, ends = IPv4Network(subnet), []
        for node, address in zip((up, down), network.hosts(), strict=False):
            taken = [port.name for port in self._ports[node]]  # a file's names may be long, or out of order
            name = next(name for n in count(len(taken)) if (name := f"{node:.8}-eth{n}") not in taken)
            self._ports[node].append(
                Interface(name=name, mac=self._mac(), address=f"{address}/{network.prefixlen}")
            )
            ends.append(End(node=node, interface=name))
        self._links.append(Link(a=ends[0], b=ends[1]))
        self._routes[down].append(Route(prefix=prefix, via=str(network[1]), dev=ends[1].interface))

    def lay_cables(self) -> None:
        rng, core = self._rng, self._rng.choice(self._site.of_kind("router")).name
        self._cable(core, EDGE, f"{self._spare[0]}.0/30", self._block)
        self._cable(BRANCH, REMOTE, f"{self._spare[1]}.0/24")
        self._cable(ISP, EDGE, f"203.0.113.{4 * rng.randrange(64)}/30")
        self._cable(ISP, BRANCH, f"192.0.2.{4 * rng.randrange(64)}/30")
        self._cable(ISP, OUTSIDE, f"198.51.100.{8 * rng.randrange(32)}/29")
        graph = nx.Graph()
        graph.add_edges_from((link.a.node, link.b.node, {"link": link}) for link in self._links)
        toward = nx.shortest_path(graph, target=EDGE)
        for name in (router.name for router in self._site.of_kind("router")):
            link = graph[name][toward[name][1]]["link"]
            near, far = (link.a, link.b) if link.a.node == name else (link.b, link.a)
            via = next(port.ip for port in self._ports[far.node] if port.name == far.interface)
            kept = [route for route in self._routes[name] if route.prefix != DEFAULT or route.table]
            inward = [
                r.model_copy(update={"prefix": self._block}) for r in self._routes[name] if r not in kept
            ]
            onward = [Route(prefix=f"{each}.0/24", via=via, dev=near.interface) for each in self._spare[1:]]
            out = Route(prefix=DEFAULT, via=via, dev=near.interface)
            self._routes[name] = [*kept, *([*inward, *onward] if inward and name == core else []), out]
        outside = self._ports[EDGE][1]
        self._routes[ISP].append(Route(prefix=self._block, via=outside.ip, dev=self._ports[ISP][0].name))

    def translate(self) -> None:
        outside, public, admin, server = self._ports[EDGE][1], self._public, self._admin, self._server
        published = f"-d {outside.ip} -p tcp --dport {public.port}"
        self._setup[EDGE] += [
            f"iptables -t nat -A POSTROUTING -s {self._block} -o {outside.name} -j MASQUERADE",
            f"iptables -t nat -A PREROUTING {published} -j DNAT --to {server.ip}",
            f"iptables -A FORWARD {STATEFUL}",
            f"iptables -A FORWARD ! -i {outside.name} -j ACCEPT",
            "iptables -A FORWARD -m conntrack --ctstate DNAT -j ACCEPT",
            "iptables -P FORWARD DROP",
        ]
        self._notes += [
            f"{EDGE} hides {self._block} behind {outside.ip}, "
            f"and forwards tcp/{public.port} on it to {server.name}.",
            f"{ISP} has no IPv4 route to {self._block}.",
        ]
        story = "a route to the site at its provider"
        self._unlisted.append(Unlisted(story=story, src=OUTSIDE, dst=EDGE, expected="blocked"))
        called = {"sources": (OUTSIDE,), "at": outside.ip}
        self._promises += [
            Promise(sources=self._trusted, destinations=(OUTSIDE,)),
            Promise(sources=self._staff, destinations=(OUTSIDE,), protocol="tcp", port=443),
            public.model_copy(update=called),
            admin.model_copy(update={**called, "expected": "blocked"}),
        ]

    def dig_tunnel(self) -> None:
        vni, inner = self._rng.randrange(100, 9999), f"{self._spare[2]}.{{}}".format
        lan, port = self._ports[BRANCH][0].subnet, self._rng.choice((5201, 16384, 30000))
        for own, near, far, prefix in ((1, EDGE, BRANCH, lan), (2, BRANCH, EDGE, self._block)):
            ends = f"local {self._ports[near][1].ip} remote {self._ports[far][1].ip}"
            own6, far6 = (self._six.address(f"{inner(n)}/30") for n in (own, 3 - own))
            self._setup[near] += [
                f"ip link add {TUNNEL} index 9 address {self._mac()} mtu {TUNNEL_MTU} up "
                f"type vxlan id {vni} {ends} dstport {VXLAN_PORT} nolearning",
                f"ip address add {inner(own)}/30 dev {TUNNEL}",
                f"ip address add {own6} dev {TUNNEL}",
                f"ip route add {prefix} via {inner(3 - own)} dev {TUNNEL}",
                f"ip -6 route add {self._six.prefix(prefix)} via {far6.partition('/')[0]} dev {TUNNEL}",
            ]
            self._unlisted.append(Unlisted(story="the tunnel itself", src=near, dst=far, at=inner(3 - own)))
            self._notes.append(
                f"{near} has the VXLAN tunnel {TUNNEL}, with VNI {vni}, MTU {TUNNEL_MTU} and the addresses "
                f"{inner(own)}/30 and {own6}, to {self._ports[far][1].ip} on udp/{VXLAN_PORT}."
            )
        accepted = ("-i lo", "-p icmp --icmp-type echo-request", f"-p udp --dport {port}")
        self._setup[REMOTE] += [
            f"iptables -A INPUT {STATEFUL}",
            *(f"iptables -A INPUT {match} -j ACCEPT" for match in accepted),
            "iptables -P INPUT DROP",
        ]
        caller = (self._rng.choice(self._staff),)
        self._promises += [
            Promise(sources=(REMOTE,), destinations=self._trusted),
            Promise(sources=self._trusted, destinations=(REMOTE,)),
            self._public.model_copy(update={"sources": (REMOTE,), "size": MTU}),
            Promise(sources=caller, destinations=(REMOTE,), protocol="udp", port=port, size=1200, count=32),
        ]

    def serve_names(self) -> None:
        rng, site = self._rng, self._site
        client = site[rng.choice(self._staff)]
        subnet, gateway = IPv4Network(client.interfaces[0].subnet), str(client.gateway)
        server = next(
            r.name for r in site.of_kind("router") if any(port.ip == gateway for port in r.interfaces)
        )
        lan = [site[name] for name in self._staff if site[name].gateway == gateway]
        zone = f"{rng.choice(('corp', 'campus', 'office', 'lab'))}.test"
        names = {f"www.{zone}": self._public, f"{rng.choice(('files', 'auth', 'git'))}.{zone}": self._admin}
        records = [
            f"host-record={name},{site[promise.destinations[0]].ip}" for name, promise in names.items()
        ]
        records.append(
            f"host-record={rng.choice(('wiki', 'print', 'old'))}.{zone},{self._spare[0]}.{rng.randint(9, 99)}"
        )
        lines = [
            f"listen-address={gateway}",
            "no-resolv",
            "no-hosts",
            f"local=/{zone}/",
            *sorted(records),
            "no-ping",
        ]
        lines += [f"dhcp-range={subnet[0]},static,{subnet.netmask}", f"dhcp-option=option:router,{gateway}"]
        lines += [f"dhcp-host={host.interfaces[0].mac},{host.ip}" for host in lan]
        self._files[server][DNSMASQ] = "\n".join(lines) + "\n"
        for name in (*self._trusted, REMOTE):
            self._files[name][RESOLV] = f"search {zone}\nnameserver {gateway}\n"
        self._notes.append(f"{server} runs dnsmasq: DNS for {zone} at {gateway}, and DHCP for {subnet}.")
        self._promises += [
            p.model_copy(update={"sources": (*self._staff, REMOTE), "at": n}) for n, p in names.items()
        ]
        asking = tuple(host.name for host in lan)
        self._promises.append(
            Promise(sources=asking, destinations=(server,), protocol="dhcp", size=DHCP_SIZE)
        )

    def admit_ipv6(self, server6: str) -> None:
        self._setup[EDGE] += [
            f"ip6tables -A FORWARD {STATEFUL}",
            f"ip6tables -A FORWARD ! -i {self._ports[EDGE][1].name} -j ACCEPT",
            f"ip6tables -A FORWARD -d {server6} -p tcp --dport {self._public.port} -j ACCEPT",
            "ip6tables -P FORWARD DROP",
        ]
        inside, six = (*self._trusted, REMOTE), {"ipv6": True, "size": PING6_SIZE}
        self._promises += [
            Promise(sources=inside, destinations=inside, size=PING6_SIZE, ipv6=True),
            Promise(sources=self._trusted, destinations=(OUTSIDE,), size=PING6_SIZE, ipv6=True),
            Promise(
                sources=(OUTSIDE,), destinations=self._trusted, size=PING6_SIZE, ipv6=True, expected="blocked"
            ),
            self._public.model_copy(update={**six, "sources": (OUTSIDE,)}),
            self._public.model_copy(update={**six, "sources": (REMOTE,), "size": MTU}),
            self._admin.model_copy(update={**six, "sources": (OUTSIDE,), "expected": "blocked"}),
        ]

    def _node(self, name: str) -> Node:
        roles = {REMOTE: "branch", OUTSIDE: "internet"}
        if not (node := self._site.by_name.get(name)):
            kind, sysctls = ("host", {}) if name in roles else ("router", {"net.ipv4.ip_forward": 1})
            node = Node(
                name=name, kind=kind, role=roles.get(name), interfaces=self._ports[name], sysctls=sysctls
            )
        firewall = node.firewall and _beside_a_wan(node.firewall, self._ports[OUTSIDE][0].subnet)
        parts = {
            "interfaces": tuple(self._ports[name]),
            "routes": tuple(self._routes[name]),
            "firewall": firewall,
        }
        return self._six.numbered(node.model_copy(update=parts))

    def finish(self, intent: Intent) -> tuple[Network, Intent]:
        nodes = {name: self._node(name) for name in (*self._site.by_name, EDGE, ISP, BRANCH, REMOTE, OUTSIDE)}
        self.translate()
        self.dig_tunnel()
        self.serve_names()
        self.admit_ipv6(nodes[self._server.name].interfaces[0].ip6)
        for name, node in nodes.items():
            files = self._files[name]
            changes = {"setup": "\n".join([*self._six.setup(node), *self._setup[name]]), "files": files}
            changes |= {"units": ("dnsmasq",)} if DNSMASQ in files else {}
            changes |= {"routes": ()} if name == ISP else {}  # its route to the site is for IPv6 alone
            nodes[name] = Node.model_validate(dict(node) | changes)
        network = Network(
            family=self._site.family,
            nodes=nodes.values(),
            links=self._links,
            notes=self._notes,
            unlisted=self._unlisted,
        )
        return network, Intent(promises=(*intent.promises, *self._promises))


class Services(Design):
    """Dual-stack sites with NAT, a VXLAN tunnel, DNS and DHCP."""

    name = "services"
    why_no_requests = "no request knows how to change its IPv6, NAT, DNS and DHCP"

    def draw(
        self, topology: str | None, size: str | int, themes: Sequence[str], rng: Random
    ) -> Healthy | None:
        """None unless the site has staff, a public service and an internal one, as the families give it."""
        site, intent = draw_network(topology or rng.choice(self.families), size, rng)
        services = [p for p in intent.promises if p.protocol == "tcp" and p.expected == "reachable"]
        roles = [{site[name].role for name in promise.sources} for promise in services]
        if {"staff", "guests"} not in roles or {"staff"} not in roles:
            return None
        wan = _Wan(site, services[roles.index({"staff", "guests"})], services[roles.index({"staff"})], rng)
        wan.lay_cables()
        return wan.finish(intent)

    def from_file(self, plan: Plan) -> Sketch:
        sketch = plan.bare_graph(self.name)
        if taken := [name for name in (EDGE, ISP, BRANCH, REMOTE, OUTSIDE) if name in sketch.machines]:
            where = sketch.machines[taken[0]].where
            raise InputError(f"{where}: the network services adds a machine named {taken[0]}; rename yours")
        return sketch
