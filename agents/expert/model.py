"""Walks a flow through the machines' states, as the kernel would, up to its first obstacle."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from ipaddress import IPv4Network
from typing import NamedTuple

from arena.agents.expert.blueprint import Blueprint, route_to
from arena.agents.expert.firewall import Chain, Packet, evaluate
from arena.agents.expert.policy import ANY_PORT
from arena.agents.expert.rule_edits import openings, permissions, undone, wall
from arena.agents.expert.state import MAIN_RULE, PolicyRule, Repair, Route, State, word_after
from arena.protocol import End, Flow

_CLIENT_PORT = 50_000
_TTL = 64
_WALKS_KEPT = 4  # for each flow: as things are, by firewalls alone, and each of those after a repair
_FRAME_FAMILIES = ("arp ", "bridge ", "netdev ")


class Obstacle(Exception):
    """`repairs` are alternatives, the best first. A rewritten packet is not lost, but cannot be followed."""

    def __init__(self, *repairs: Repair, rewritten: bool = False) -> None:
        self.repairs, self.rewritten = repairs, rewritten


class Hop(NamedTuple):
    machine: str
    rule: PolicyRule | None
    route: Route | None


@dataclass
class Walk:
    flow: Flow
    machines: list[str] = field(default_factory=list)
    obstacle: Obstacle | None = None
    closures: list[Repair] = field(default_factory=list)  # for a blocked flow: ways to withdraw a permission
    walls: list[tuple[int, Repair]] = field(default_factory=list)  # to deny its class, by how apt a place
    last_resort: Repair | None = None  # and a new rule that drops it alone

    @property
    def meets_intent(self) -> bool:
        if self.flow.expected == "blocked":
            return self.obstacle is not None and not self.obstacle.rewritten
        return self.obstacle is None


class _Consulted(dict[str, State]):
    """The states that one walk has looked at. It comes out the same in any model that has them too."""

    def __init__(self, states: dict[str, State]) -> None:
        self._states = states

    def __missing__(self, name: str) -> State:
        return self.setdefault(name, self._states[name])


@dataclass(frozen=True)
class Model:
    blueprint: Blueprint
    states: dict[str, State]
    walks: dict[Flow, list[tuple[_Consulted, Walk]]] = field(default_factory=dict)  # shared with variants

    def after(self, repair: Repair) -> "Model":
        return replace(self, states=self.states | {repair.machine: repair.after})

    def firewalls_only(self) -> "Model":
        """The network once every outage is over, where a hole in the policy can no longer hide."""
        states = {}
        for name, planned in self.blueprint.states.items():
            # A filter on frames stops ARP too: that is an outage, not a policy.
            chains = (c for c in self.states[name].chains if not c.table.startswith(_FRAME_FAMILIES))
            states[name] = replace(planned, chains=tuple(chains))
        return replace(self, states=states)

    def trace(self, flow: Flow) -> Walk:
        known = self.walks.setdefault(flow, [])
        found = next((entry for entry in known if entry[0].items() <= self.states.items()), None)
        if found is None:
            consulted = _Consulted(self.states)
            found = consulted, replace(self, states=consulted)._walk(flow)
        known[:] = [found, *(entry for entry in known if entry is not found)][:_WALKS_KEPT]
        return found[1]

    def without_cable(self, end: End) -> "Model":
        """It remembers no walk, so that it crowds out none of the whole network's."""
        state = self.states[end.machine]
        links = {dev: link for dev, link in state.links.items() if dev != end.interface}
        return Model(self.blueprint, self.states | {end.machine: replace(state, links=links)})

    def _walk(self, flow: Flow) -> Walk:
        walk = Walk(flow)
        src, dst = self.blueprint.address(flow.src), self.blueprint.address(flow.dst)
        request = Packet(src, dst, flow.protocol, flow.size, _CLIENT_PORT, flow.port)
        if flow.protocol == "icmp":
            request = request._replace(sport=None, icmp=8)
        try:
            src = self._carry(walk, flow.src, request, []).src
            if flow.expected == "reachable":
                if flow.protocol == "icmp" and self.states[flow.dst].sysctls.get("icmp_echo_ignore_all"):
                    raise self._sysctl(flow.dst, "icmp_echo_ignore_all", 0)
                icmp = 0 if flow.protocol == "icmp" else None
                reply = Packet(dst, src, flow.protocol, flow.size, request.dport, request.sport, icmp)
                self._carry(walk, flow.dst, reply, list(walk.machines))
        except Obstacle as obstacle:
            walk.obstacle = obstacle.with_traceback(None)
        return walk

    def _carry(self, walk: Walk, name: str, packet: Packet, saw_request: list[str]) -> Packet:
        hops: list[Hop] = []
        while True:
            walk.machines.append(name)
            sysctls, arrived = self.states[name].sysctls, self.blueprint.owners[packet.dst].machine == name
            if saw_request:
                packet = packet._replace(state="established" if name in saw_request else "invalid")
            if hops:
                packet = self._filter(walk, name, "prerouting", packet)
                self._check_source(name, packet)
                if arrived:
                    return self._filter(walk, name, "input", packet)
                is_router = self.blueprint.machines[name].kind == "router"
                if not is_router or any(hop.machine == name for hop in hops):
                    raise self._misrouted(hops, packet.dst)
                for key in ("ip_forward", f"conf/{packet.iif}/forwarding"):
                    if sysctls.get(key) == 0:
                        raise self._sysctl(name, key, 1)
                if self.states[hops[0].machine].sysctls.get("ip_default_ttl", _TTL) <= len(hops):
                    raise self._sysctl(hops[0].machine, "ip_default_ttl", _TTL)
            else:
                if (route := self._look_up(name, packet).route) and not saw_request:
                    self._check_preferred_source(name, route)
                    own = self.blueprint.machines[name].addresses.get(route.dev, packet.src)
                    packet = packet._replace(src=own.partition("/")[0])
                packet = self._filter(walk, name, "output", packet._replace(oif=route.dev if route else ""))
            hops.append(self._look_up(name, packet))
            route = hops[-1].route
            target = route and self.blueprint.owners.get(route.via or packet.dst)
            wire = self.blueprint.wire(End(name, route.dev), target) if route and target else []
            if not route or route.kind != "unicast" or route.mtu < packet.size or not wire:
                raise self._misrouted(hops, packet.dst)
            packet = packet._replace(oif=route.dev)
            if len(hops) > 1:
                packet = self._filter(walk, name, "forward", packet)
            packet = self._filter(walk, name, "postrouting", packet)
            self._cross(walk, wire, route.via or packet.dst, packet)
            name, packet = wire[-1].machine, packet._replace(iif=wire[-1].interface, oif="", mark=0)

    def _is_live(self, name: str, dev: str) -> bool:
        peer, port = self.blueprint.peers[name].get(dev, (name, dev))
        near, far = self.states[name].links.get(dev), self.states[peer].links.get(port)
        return bool(near and far and "UP" in near.flags and "UP" in far.flags)

    def _look_up(self, name: str, packet: Packet) -> Hop:
        state = self.states[name]
        packet = packet._replace(iif=packet.iif or "lo", oif="")
        for rule in (rule for rule in state.rules if rule.selects(packet)):
            routes = state.routes_to(packet.dst, rule.table)
            best = next((r for r in routes if not r.dev or self._is_live(name, r.dev)), None)
            if not rule.table or (best and best.kind != "throw"):
                return Hop(name, rule, best)
        return Hop(name, None, None)

    def _misrouted(self, hops: list[Hop], dst: str) -> Obstacle:
        """Blames the last machine that did not send the packet closer."""
        lan = self.blueprint.subnets[dst]
        for hop in reversed(hops):
            closer, route = self.blueprint.next_hops(hop.machine, lan), hop.route
            if not route or (route.dev, route.via) not in closer or route.mtu < self.blueprint.plan.mtu:
                return Obstacle(*self._reroute(hop, lan, closer))
        return Obstacle()

    def _reroute(self, hop: Hop, lan: IPv4Network, closer: list[tuple[str, str]]) -> Iterable[Repair]:
        name, rule, route = hop
        state = self.states[name]
        if rule and rule.table not in ("main", "local"):
            rules = tuple(kept for kept in state.rules if kept is not rule)
            yield Repair(name, f"ip rule del pref {rule.preference} {rule.text}", replace(state, rules=rules))
        elif not any(kept.table == "main" for kept in state.rules):
            rules = (*state.rules, MAIN_RULE)
            yield Repair(name, "ip rule add pref 32766 lookup main", replace(state, rules=rules))
        elif route and (route.prefix.prefixlen > lan.prefixlen or (route.prefix == lan and not route.via)):
            routes = tuple(kept for kept in state.routes if kept is not route)
            yield Repair(name, f"ip route del {route.text}", replace(state, routes=routes))
        else:
            is_host = self.blueprint.machines[name].gateway is not None
            for dev, via in (way for way in closer if self._is_live(name, way[0])):
                by_default = is_host and via and not (route and route.prefix.prefixlen)
                prefix = IPv4Network("0.0.0.0/0") if by_default else lan
                new = route_to(prefix, dev, via, route.metric if route and route.prefix == prefix else 0)
                slot = ("main", prefix, new.metric)
                routes = (new, *(r for r in state.routes if (r.table, r.prefix, r.metric) != slot))
                yield Repair(name, f"ip route replace {new.text}", replace(state, routes=routes))

    def _check_preferred_source(self, name: str, route: Route) -> None:
        source, state = word_after("src", route.text), self.states[name]
        is_planned = source in self.blueprint.owners or self.blueprint.machines[name].kind != "host"
        if source and not is_planned and route.via:
            plain = Route.parse(re.sub(r" src \S+", "", route.text))
            routes = (plain, *(kept for kept in state.routes if kept is not route))
            raise Obstacle(Repair(name, f"ip route replace {plain.text}", replace(state, routes=routes)))

    def _check_source(self, name: str, packet: Packet) -> None:
        key = f"conf/{packet.iif}/rp_filter"
        if mode := max(self.states[name].sysctls.get(each, 0) for each in (key, "conf/all/rp_filter")):
            back = self._look_up(name, Packet(packet.dst, packet.src, packet.protocol, packet.size))
            if not back.route or back.route.kind != "unicast":
                raise self._misrouted([back], packet.src)
            if mode == 1 and back.route.dev != packet.iif:
                raise Obstacle(
                    *self._misrouted([back], packet.src).repairs, *self._sysctl(name, key, 2).repairs
                )

    def _cross(self, walk: Walk, wire: list[End], address: str, packet: Packet) -> None:
        (sender, dev), receiver = wire[0], self.states[wire[-1].machine]
        mac = receiver.links.get(wire[-1].interface, self.blueprint.states[sender].links[dev]).mac
        state = self.states[sender]
        if mac and state.neighbours.get((address, dev), mac) != mac:
            neighbours = {key: value for key, value in state.neighbours.items() if key != (address, dev)}
            command = f"ip neigh del {address} dev {dev}"
            raise Obstacle(Repair(sender, command, replace(state, neighbours=neighbours)))
        for index, port in enumerate(wire):
            if index % 2:
                walk.machines.append(port.machine)
            self._pass_port(walk, port, "ingress" if index % 2 else "root", packet)
        for (switch, entry), (_, way_out) in zip(wire[1:-1:2], wire[2::2], strict=True):
            state = self.states[switch]
            for stale in (fixed for fixed in state.fdb if fixed[0] == mac and fixed[1] != way_out):
                after = replace(state, fdb=tuple(fixed for fixed in state.fdb if fixed != stale))
                raise Obstacle(Repair(switch, f"bridge fdb del {mac} dev {stale[1]} master", after))
            for hook in ("prerouting", "forward", "postrouting") if state.chains else ():
                self._filter(walk, switch, hook, packet._replace(iif=entry, oif=way_out))
        for name, port_name in (wire[0], wire[-1]):
            for key in ("conf/all/arp_ignore", f"conf/{port_name}/arp_ignore"):
                if self.states[name].sysctls.get(key) == 8:  # answers no request at all
                    raise self._sysctl(name, key, 0)

    def _pass_port(self, walk: Walk, port: End, side: str, packet: Packet) -> None:
        name, dev = port
        state = self.states[name]
        if not self._is_live(name, dev) or state.links[dev].mtu < packet.size:
            raise Obstacle
        if side == "root" and (queue := state.queues.get(dev)):
            kind = queue.split()[0]
            is_plain = kind in ("pfifo", "pfifo_fast", "fq_codel", "fq", "sfq")
            if not is_plain or word_after("limit", queue) == "0p":
                after = replace(state, queues={k: v for k, v in state.queues.items() if k != dev})
                raise Obstacle(Repair(name, f"tc qdisc del dev {dev} root", after))
        for tap in state.filters if side == "ingress" else ():
            if tap.dev == dev and tap.takes(packet):
                after = replace(state, filters=tuple(kept for kept in state.filters if kept is not tap))
                raise Obstacle(Repair(name, f"tc filter del dev {dev} ingress pref {tap.preference}", after))
        if not state.chains:
            return
        if side == "ingress":
            self._filter(walk, name, f"ingress {dev}", packet._replace(iif=dev))
        else:
            self._filter(walk, name, f"egress {dev}", packet._replace(oif=dev))

    def _filter(self, walk: Walk, name: str, hook: str, packet: Packet) -> Packet:
        chains, is_blocked = self.states[name].chains, walk.flow.expected == "blocked"
        here = [chain for chain in chains if chain.hook == hook]
        for base in here:
            if packet.state != "new" and base.table.endswith("nat"):
                continue
            action, packet, _, rule = ruling = evaluate(base, chains, packet)
            if action == "rewrite":
                raise Obstacle(self._edit(name, *undone(base, ruling)), rewritten=True)
            if action == "drop":
                edits = () if is_blocked else openings(self.blueprint, base, ruling)
                raise Obstacle(*(self._edit(name, *edit) for edit in edits))
            if is_blocked and (rule or permissions(base)):
                walk.closures.append(self._edit(name, *undone(base, ruling)))
        at_edge = hook == "forward" or (hook == "input" and not walk.last_resort)
        if is_blocked and at_edge and self.blueprint.machines[name].kind != "switch":
            fresh = Chain("iptables", "filter", hook.upper(), hook)
            base = next((chain for chain in here if chain.table.endswith("filter")), fresh)
            if hook == "forward" and (edit := wall(self.blueprint, base, packet)):
                walk.walls.append((permissions(base), self._edit(name, *edit)))
            if walk.flow.port != ANY_PORT:
                walk.last_resort = self._edit(name, *base.with_exception(packet, "drop"))
        return packet

    def _edit(self, name: str, command: str, new: Chain) -> Repair:
        state = self.states[name]
        chains = {(chain.table, chain.name): chain for chain in (*state.chains, new)}
        return Repair(name, command, replace(state, chains=tuple(chains.values())))

    def _sysctl(self, name: str, key: str, value: int) -> Obstacle:
        state = self.states[name]
        after = replace(state, sysctls=state.sysctls | {key: value})
        return Obstacle(Repair(name, f"sysctl -w net/ipv4/{key}={value}", after))
