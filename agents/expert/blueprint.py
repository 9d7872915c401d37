"""What follows from the inventory alone: who is next to whom, and how each machine ought to be set up."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from ipaddress import IPv4Address, IPv4Interface, IPv4Network

import networkx as nx

from arena.agents.expert.policy import Policy
from arena.agents.expert.state import Link, Repair, Route, State
from arena.protocol import End, Flow, Inventory

_PORT_SETTINGS = {
    "isolated on": "isolated off",
    "locked on": "locked off",
    "learning off": "learning on",
    "flood off": "flood on",
    "bcast_flood off": "bcast_flood on",
    "proxy_arp on": "proxy_arp off",
}


def _is_plain(flow: Flow) -> bool:
    """The model follows only single packets over IPv4, to the destination's own address."""
    return flow.protocol != "dhcp" and flow.count == 1 and not flow.ipv6 and not flow.at


class Blueprint:
    def __init__(self, plan: Inventory) -> None:
        self.plan, self.flows = plan, list(filter(_is_plain, plan.flows()))
        self.policy = Policy(plan, self.flows)
        self.machines = {machine.name: machine for machine in plan.machines}
        self.routers = [machine.name for machine in plan.machines if machine.kind == "router"]
        self.peers = {name: plan.peers(name) for name in self.machines}
        self.owners: dict[str, End] = {}
        self.subnets: dict[str, IPv4Network] = {}
        self._wiring, routing = nx.Graph(), nx.Graph()
        for name, machine in self.machines.items():
            for port, address in machine.addresses.items():
                ip = address.partition("/")[0]
                self.owners[ip], self.subnets[ip] = End(name, port), IPv4Interface(address).network
                routing.add_node(self.subnets[ip])
                if machine.kind == "router":
                    routing.add_edge(name, self.subnets[ip])
            for port, far in self.peers[name].items():
                self._wiring.add_edge(End(name, port), far)
                if machine.kind == "switch":
                    self._wiring.add_edge(End(name, port), name)
        lans = dict.fromkeys(self.subnets.values())
        self._distances = {lan: nx.shortest_path_length(routing, lan) for lan in lans}
        self._wires: dict[tuple[End, End], list[End]] = {}
        self.states = {name: self._healthy(name) for name in self.machines}

    def address(self, name: str) -> str:
        return next(iter(self.machines[name].addresses.values())).partition("/")[0]

    def wire(self, start: End, end: End) -> list[End]:
        """The ports that a frame leaves and enters by, in turn. Empty if the two share no segment."""
        if (start, end) not in self._wires:
            joined = start in self._wiring and end in self._wiring and nx.has_path(self._wiring, start, end)
            path = nx.shortest_path(self._wiring, start, end) if joined and start != end else []
            self._wires[start, end] = [port for port in path if isinstance(port, End)]
        return self._wires[start, end]

    def next_hops(self, name: str, lan: IPv4Network) -> list[tuple[str, str]]:
        """Each interface and gateway that is closer to the subnet. The gateway is empty if it is attached."""
        machine, distance = self.machines[name], self._distances[lan]
        ports = {self.subnets[ip.partition("/")[0]]: port for port, ip in machine.addresses.items()}
        if lan in ports:
            return [(ports[lan], "")]
        if machine.gateway:  # which may be a shared address, and then is no machine's own
            return [
                (port, machine.gateway) for own, port in ports.items() if IPv4Address(machine.gateway) in own
            ]
        return [
            (ports[self.subnets[ip]], ip)
            for ip, owner in self.owners.items()
            if distance.get(owner.machine, len(distance)) < distance.get(name, 0)
            and self.subnets[ip] in ports
        ]

    def neighbours(self, name: str) -> list[tuple[str, str]]:
        """Each interface and gateway by which a router reaches another."""
        ports = {IPv4Interface(ip).network: port for port, ip in self.machines[name].addresses.items()}
        return [
            (ports[self.subnets[ip]], ip)
            for ip, (owner, _) in self.owners.items()
            if owner != name and owner in self.routers and self.subnets[ip] in ports
        ]

    def _healthy(self, name: str) -> State:
        machine, links = self.machines[name], {}
        for port in self.peers[name]:
            addresses = (machine.addresses[port],) if port in machine.addresses else ()
            master = self.plan.bridge if machine.kind == "switch" else ""
            links[port] = Link(self.plan.mtu, addresses, master=master)
        if machine.kind == "switch":
            return State(links | {self.plan.bridge: Link(self.plan.mtu)})
        hops = ((lan, hop) for lan in self._distances for hop in self.next_hops(name, lan)[:1])
        return State(links, tuple(route_to(lan, *hop) for lan, hop in hops))

    def _conflicts(self, address: str, link: Link, planned: Link) -> bool:
        """With the plan. Any other address may carry unlisted traffic."""
        found = IPv4Interface(address)
        if address in planned.addresses or str(found.ip) in self.owners:
            return address not in planned.addresses
        stands_in = found.network.num_addresses > 1 and not {*planned.addresses} <= {*link.addresses}
        return stands_in and any(map(found.network.overlaps, self._distances))

    def deviations(self, name: str, state: State) -> Iterator[Repair]:
        """Repairs that bring the interfaces back to the plan. Each builds on the one before."""
        for dev, link in state.links.items():
            if any(note.startswith(f"{name} has the VXLAN tunnel {dev},") for note in self.plan.notes):
                continue  # the plan has it only in words
            planned = self.states[name].links.get(dev, link._replace(addresses=()))
            commands = [f"ip link set {dev} {change}" for change in _link_changes(link, planned)]
            commands += [
                f"ip link set {dev} type bridge_slave {good}"
                for bad, good in _PORT_SETTINGS.items()
                if f" {bad}" in link.port
            ]
            if "LOWER_UP" in link.flags and re.search(r" state (?!forwarding)", link.port):
                commands.append(f"bridge link set dev {dev} state 3")
            missing = [address for address in planned.addresses if address not in link.addresses]
            wrong = [address for address in link.addresses if self._conflicts(address, link, planned)]
            if missing and wrong:  # or the new address would go with the old, and the routes with both
                commands.append(f"sysctl -qw net/ipv4/conf/{dev}/promote_secondaries=1")
            commands += [f"ip address add {address} dev {dev}" for address in missing]
            commands += [f"ip address del {address} dev {dev}" for address in wrong]
            if commands:
                addresses = (*(each for each in link.addresses if each not in wrong), *missing)
                links = state.links | {dev: planned._replace(mac=link.mac, addresses=addresses)}
                gained = missing if "UP" in link.flags else addresses
                state = replace(state, links=links, routes=_connected(state.routes, dev, wrong, gained))
                yield Repair(name, "; ".join(commands), state)


def _connected(
    routes: Sequence[Route], dev: str, lost: Sequence[str], gained: Sequence[str]
) -> tuple[Route, ...]:
    """The routes once the interface has lost and gained these addresses."""
    gone = {(dev, "", IPv4Interface(address).network) for address in lost}
    kept = (route for route in routes if (route.dev, route.via, route.prefix) not in gone)
    return (*kept, *(route_to(IPv4Interface(address).network, dev, "") for address in gained))


def _link_changes(link: Link, planned: Link) -> Iterator[str]:
    if link.mtu != planned.mtu:
        yield f"mtu {planned.mtu}"
    if link.master != planned.master:
        yield f"master {planned.master}" if planned.master else "nomaster"
    if "NOARP" in link.flags - planned.flags:
        yield "arp on"
    if "UP" in planned.flags - link.flags:
        yield "up"


def route_to(prefix: IPv4Network, dev: str, via: str, metric: int = 0) -> Route:
    return Route.parse(f"{prefix}{f' via {via}' if via else ''} dev {dev} metric {metric}")
