"""Puts hosts into a fabric: applications in tiers, anycast servers, tenants, and the world outside."""

from collections.abc import Sequence
from itertools import cycle

from arena.topologies.production.builder import Machine
from arena.topologies.production.fabric.plan import (
    INTERNET,
    PARTNER,
    PUBLIC,
    Application,
    Host,
    Leaf,
    Origin,
    Plan,
    Router,
    Tenant,
    address,
    part,
)

_TENANTS = ("red", "blue", "green", "amber", "teal", "plum", "gold", "jade")
_LEAVES_OF_AN_APPLICATION = 9
# With any other than 0, Linux looks up a route for each packet. It would send a whole tunnel by one uplink.
TUNNEL_TOS = "0x28"


def _attach(plan: Plan, role: str, router: Router, subnet: str) -> Host:
    peers, length = plan.hosts.setdefault(role, []), subnet.partition("/")[2]
    gateway = address(subnet, 1)
    machine = plan.builder.add(Machine(f"{role}{len(peers) + 1}", "host", role, gateway=gateway))
    own = address(subnet, plan.rng.randint(4, 9))
    link = plan.builder.cable(machine, router.machine, f"{own}/{length}", f"{gateway}/{length}")
    peers.append(Host(machine, router, link.b.interface))
    return peers[-1]


def _rack(plan: Plan, role: str, leaf: Leaf) -> Host:
    if role == "web":
        subnet = part(PUBLIC, 28, len(plan.hosts.get(role, ())) + 1)
    else:
        subnet = part(part(leaf.block, 24, len(leaf.hosts)), plan.rng.choice((24, 24, 25, 26)), 0)
    leaf.hosts.append(host := _attach(plan, role, leaf, subnet))
    leaf.origins.append(Origin(subnet, "connected", ("rack", "bulk") if role == "store" else ("rack",)))
    return host


def _emptiest(plan: Plan, leaves: Sequence[Leaf]) -> Leaf:
    shuffled = plan.rng.sample(list(leaves), len(leaves))
    return min(shuffled, key=lambda leaf: (bool(leaf.hosts), len(leaf.machine.interfaces)))


def _applications(plan: Plan) -> None:
    """Each tier is spread over pods."""
    rng = plan.rng
    pods = cycle(rng.sample(plan.pods, len(plan.pods)))

    def tier(role: str, count: int) -> list[Host]:
        return [_rack(plan, role, _emptiest(plan, next(pods).leaves)) for _ in range(count)]

    for _ in range(round(len(plan.leaves) / _LEAVES_OF_AN_APPLICATION)):
        ports = rng.choice((8080, 8443, 9000, 9443)), rng.choice((5432, 3306, 1521, 27017))
        plan.applications.append(Application(tier("web", 3), tier("app", 3), tier("db", 2), *ports))
    for role in ("store", "ops"):
        _rack(plan, role, _emptiest(plan, plan.leaves))
    for leaf in plan.leaves:
        if not leaf.hosts:
            _rack(plan, "ops", leaf)


def _anycast(plan: Plan) -> None:
    """At least one pod has no server, so that its queries are shared."""
    plan.anycast = address(plan.services, plan.rng.choice((10, 53, 100, 153)))
    prefix = f"{plan.anycast}/32"
    for n, pod in enumerate(plan.rng.sample(plan.pods, min(3, len(plan.pods) - 1))):
        server = _rack(plan, "dns", leaf := _emptiest(plan, pod.leaves))
        server.machine.setup.append(f"ip address add {prefix} dev lo")
        server.others.append(prefix)
        if n % 2:
            leaf.machine.setup.append(f"ip route add {prefix} via {server.ip}")
        else:
            leaf.machine.frr[()].append(f"ip route {prefix} {server.ip}")
        leaf.origins.append(Origin(prefix, "kernel" if n % 2 else "static", ("anycast",)))


def _bridge(leaf: Leaf, vni: int, port: str, mac: str) -> list[str]:
    """No address is learned, since its route would race with the very packets that taught it."""
    bridge, tunnel = f"br{vni}", f"{'vni' if leaf.habit.has_groups else 'vx'}{vni}"
    options = f"local {leaf.machine.loopback} dstport 4789 tos {TUNNEL_TOS} df set nolearning"
    return [
        f"ip link add {bridge} type bridge stp_state 0 forward_delay 0 mcast_snooping 0",
        f"ip link add {tunnel} type vxlan id {vni} {options}",
        f"ip link set {tunnel} master {bridge}",
        f"bridge link set dev {tunnel} learning off",
        f"ip link set {port} master {bridge}",
        f"bridge link set dev {port} learning off",
        f"bridge fdb add {mac} dev {port} master static",
        f"ip link set {tunnel} up",
        f"ip link set {bridge} up",
    ]


def _tenants(plan: Plan) -> None:
    """All have the same subnet, so nothing but their VNIs keeps them apart."""
    rng, builder = plan.rng, plan.builder
    subnet, names = f"192.168.{rng.randrange(200)}.0/24", rng.sample(_TENANTS, rng.choice((2, 3)))
    vnis, numbers = rng.sample(range(10_010, 10_990, 10), 3), rng.sample(range(100, 999), 3)
    owner = plan.tags["rack"].partition(":")[0]
    for n, name in enumerate(names):
        tenant = Tenant(name, vnis[n], f"{owner}:{numbers[n]}" if n % 2 else None, [])
        for m, pod in enumerate(rng.sample(plan.pods, min(4, len(plan.pods))), start=1):
            leaf, machine = _emptiest(plan, pod.leaves), builder.add(Machine(f"{name}{m}", "host", "tenant"))
            link = builder.cable(machine, leaf.machine, f"{address(subnet, 10 * n + 10 + m)}/24")
            leaf.machine.setup += _bridge(leaf, tenant.vni, link.b.interface, machine.interfaces[0].mac)
            tenant.hosts.append(Host(machine, leaf, link.b.interface))
        plan.tenants.append(tenant)


def draw_hosts(plan: Plan) -> None:
    for leaf in plan.leaves:
        leaf.origins.append(Origin(f"{leaf.machine.loopback}/32", "connected", ("loopback",)))
    _applications(plan)
    _anycast(plan)
    _tenants(plan)
    _attach(plan, "inet", plan.outside[0], INTERNET)
    _attach(plan, "office", plan.outside[0], part(plan.offices, 24, plan.rng.randrange(256)))
    _attach(plan, "partner", plan.outside[-1], PARTNER)
