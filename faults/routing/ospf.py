"""OSPF neighbours that disagree, and prefixes that it does not carry."""

from functools import partial
from random import Random

from arena.faults.catalogue import Incident, on, switched
from arena.faults.routing.edits import (
    Edit,
    edge_routers,
    excepted,
    filtering,
    frr_fault,
    host_behind,
    lan_ports,
    misconfigured,
    or_at_neighbour,
    uplinks_of,
)
from arena.faults.site import NoPlace, Site, choose, first
from arena.topologies.model.frr_conf import DAEMONS, OSPF, PATH, config_of, vtysh
from arena.topologies.model.network import Node

ospf_fault = partial(frr_fault, category="ospf")


def _routers(site: Site, rng: Random) -> list[Node]:
    return edge_routers(site, rng, bgp=False)


def _on_uplinks(site: Site, rng: Random, start: str | None, wrong: str, cause: str) -> Incident:
    """On each uplink of one router, `wrong` replaces the line that begins with `start`, or is added."""
    for router in _routers(site, rng):
        config, ports = config_of(router), uplinks_of(site, router)
        sections = [(f"interface {port.name}",) for port in ports]
        lines = [config.find(section, start) if start else None for section in sections]
        if not start or all(lines):
            edits = [Edit(section, line, wrong) for section, line in zip(sections, lines, strict=True)]
            where = ", ".join(port.name for port in ports)
            port = ports[0] if len(ports) == 1 else None
            incident = misconfigured(router, edits, f"on {where}, {router.name} {cause}", port)
            return or_at_neighbour(site, incident) if start else incident
    raise NoPlace


@ospf_fault(guarded=True)
def ospf_area_mismatch(site: Site, rng: Random) -> Incident:
    """A router's links are in another OSPF area than its neighbours expect."""
    area = rng.randint(100, 199)
    return _on_uplinks(site, rng, "ip ospf area", f"ip ospf area {area}", f"is in area {area}")


@ospf_fault()
def ospf_timer_mismatch(site: Site, rng: Random) -> Incident:
    """A router's hello and dead intervals differ from its neighbours', so each ignores the other's hellos."""
    router, hello = first(_routers(site, rng)), rng.choice((3, 5, 15, 30))
    lines = f"ip ospf hello-interval {hello}", f"ip ospf dead-interval {4 * hello}"
    edits = [
        Edit((f"interface {port.name}",), None, line) for port in uplinks_of(site, router) for line in lines
    ]
    cause = f"{router.name} has other OSPF timers than its neighbours"
    return or_at_neighbour(site, misconfigured(router, edits, cause))


@ospf_fault()
def ospf_wrong_key(site: Site, rng: Random) -> Incident:
    """A router signs its OSPF packets with a key that its neighbours do not have."""
    key = f"ip ospf message-digest-key 1 md5 {rng.randbytes(4).hex()}"
    return _on_uplinks(site, rng, "ip ospf message-digest-key", key, "has the wrong MD5 key")


@ospf_fault()
def ospf_network_type_mismatch(site: Site, rng: Random) -> Incident:
    """One end of a link is broadcast and the other point-to-point, so it carries no route."""
    return _on_uplinks(
        site, rng, "ip ospf network", "ip ospf network broadcast", "has the network type broadcast"
    )


@ospf_fault(guarded=True)
def ospf_passive_uplink(site: Site, rng: Random) -> Incident:
    """A router's links to other routers are passive, so it sends no hello."""
    return _on_uplinks(site, rng, None, "ip ospf passive", "is passive")


@ospf_fault(category="mtu ospf", saved=False, other_repair=None)
def ospf_mtu_mismatch(site: Site, rng: Random) -> Incident:
    """A router announces a larger MTU than its neighbours have, so the adjacency sticks in ExStart."""
    router, mtu = first(_routers(site, rng)), rng.choice((1600, 4470, 9000))

    def setting(size: int | None) -> str:
        ports = uplinks_of(site, router)
        return " && ".join(f"ip link set {port.name} mtu {size or port.mtu}" for port in ports)

    cause = f"{router.name} has an MTU of {mtu} toward its OSPF neighbours"
    inject = f"{setting(mtu)} && systemctl try-restart frr"
    return or_at_neighbour(site, on(router, cause=cause, inject=inject, repair=setting(None)))


@ospf_fault()
def ospf_duplicate_router_id(site: Site, rng: Random) -> Incident | None:
    """A router has its only neighbour's router id, so each takes the other's hellos for its own."""
    for router in _routers(site, rng):
        if len(ports := uplinks_of(site, router)) == 1:  # with another way in, the two would fight for ever
            twin = site.paths.across(router, ports[0])[0]
            was = f"ospf router-id {router.loopback}"
            repair = f"sed -i 's/router-id .*/router-id {router.loopback}/' {PATH} && systemctl reload frr"
            edits = [Edit(OSPF, was, f"ospf router-id {twin.loopback}")]
            return misconfigured(
                router, edits, f"{router.name} has the router id of {twin.name}", repair=repair
            )
    return None


@ospf_fault(guarded=True)
def ospf_stub_mismatch(site: Site, rng: Random) -> Incident | None:
    """An area is a stub at its border router but not at the router inside it."""
    for router in _routers(site, rng):
        if len(uplinks_of(site, router)) == 1 and (line := config_of(router).find(OSPF, "area ")):
            cause = f"{router.name} lacks `{line}`, which its neighbour has"
            return or_at_neighbour(site, misconfigured(router, [Edit(OSPF, line)], cause))
    return None


@ospf_fault(guarded=True)
def ospf_lan_left_out(site: Site, rng: Random) -> Incident | None:
    """A LAN's interface is in no OSPF area, so nobody learns its subnet."""
    for router in _routers(site, rng):
        port = rng.choice(lan_ports(site, router))
        if line := config_of(router).find(section := (f"interface {port.name}",), "ip ospf area"):
            return misconfigured(
                router, [Edit(section, line)], f"{router.name} does not announce {port.subnet}", port
            )
    return None


@ospf_fault(guarded=True)
def ospf_missing_redistribution(site: Site, rng: Random) -> Incident:
    """A router whose LANs enter OSPF by redistribution redistributes the wrong source."""
    was = "redistribute connected"
    router = choose(rng, (r for r in _routers(site, rng) if was in config_of(r)[OSPF]))
    return misconfigured(
        router, [Edit(OSPF, was, "redistribute bgp")], f"{router.name} does not redistribute its LANs"
    )


@ospf_fault(guarded=True)
def ospf_range_not_advertised(site: Site, rng: Random) -> Incident | None:
    """An area border router is told to keep one of the area's subnets from the backbone."""
    for router in _routers(site, rng):
        port, *others = uplinks_of(site, router)
        area = str(config_of(router).find(("interface lo",), "ip ospf area")).split()[-1]
        if area != "0" and not others:
            border, subnet = site.paths.across(router, port)[0], rng.choice(lan_ports(site, router)).subnet
            edit = Edit(OSPF, None, f"area {area} range {subnet} not-advertise")
            return misconfigured(
                border, [edit], f"{border.name} does not advertise {subnet} out of area {area}"
            )
    return None


@ospf_fault(category="firewall ospf", guarded=True, other_repair=excepted)
def ospf_packets_filtered(site: Site, rng: Random) -> Incident:
    """A filter that guards a router's control plane drops OSPF."""
    router = first(_routers(site, rng))
    return filtering(router, "ip protocol 89", f"{router.name} drops the OSPF packets that it receives")


@ospf_fault(category="daemon ospf")
def ospf_daemon_disabled(site: Site, rng: Random) -> Incident:
    """FRR runs, but its OSPF daemon is switched off."""
    router = first(_routers(site, rng))
    switch = f"sed -i 's/^ospfd=.*/ospfd=%s/' {DAEMONS} && systemctl try-reload-or-restart frr"
    incident = switched(router, f"ospfd is off in {DAEMONS} on {router.name}", switch, "no", "yes")
    return incident._replace(files={DAEMONS: router.files[DAEMONS].replace("ospfd=yes", "ospfd=no")})


@ospf_fault(category="ospf route")
def ospf_route_not_installed(site: Site, rng: Random) -> Incident | None:
    """A router learns a route, and a route-map keeps it out of the kernel."""
    # Inside a stub area, the default route would stand in.
    routers = _routers(site, rng)
    if len(routers) < 2 or (
        len(uplinks_of(site, routers[0])) == 1 and config_of(routers[0]).find(OSPF, "area ")
    ):
        return None
    router, subnet = routers[0], host_behind(site, rng.choice(routers[1:]), rng).interfaces[0].subnet
    edits = [
        Edit((), None, f"ip prefix-list FIB seq 10 deny {subnet}"),
        Edit((), None, "ip prefix-list FIB seq 20 permit 0.0.0.0/0 le 32"),
        Edit(("route-map FIB permit 10",), None, "match ip address prefix-list FIB"),
        Edit((), None, "ip protocol ospf route-map FIB"),
    ]
    repair = vtysh("no ip protocol ospf", "no route-map FIB", "no ip prefix-list FIB")
    return misconfigured(
        router, edits, f"{router.name} does not install its route to {subnet}", repair=repair
    )
