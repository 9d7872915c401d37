"""A site's LANs, behind one router or behind two that share an address by VRRP."""

from collections.abc import Sequence

from arena.topologies.model.network import Link
from arena.topologies.production.builder import Machine
from arena.topologies.production.wan.plan import Lan, Plan, Site, nth
from arena.topologies.production.wan.router import Router

IGNORE_DEAD_LINKS = "conf.all.ignore_routes_with_linkdown"  # or the kernel keeps to a cable without a carrier
_NAMES = {"staff": "pc", "guest": "guest"}


def add_lan(plan: Plan, site: Site, purpose: str, gateways: Sequence[Router], roles: Sequence[str]) -> Lan:
    """With a host for each of `roles`. The first of `gateways` is the master."""
    rng, builder = plan.rng, plan.builder
    taken = {lan.subnet for lan in site.lans.values()}
    subnet = rng.choice([each for each in map(site.subnet, range(12)) if each not in taken])
    virtual, *own = rng.choice(((1, 2, 3), (1, 3, 2), (254, 252, 253), (254, 253, 252)))
    hosts = []
    for role in roles:
        stem = f"{site.name}-{_NAMES.get(role, role)}"
        count = sum(name.startswith(stem) for name in builder.machines)
        name = f"{stem}{count + 1}" if role in _NAMES else stem
        hosts.append(builder.add(Machine(name, "host", role, gateway=nth(subnet, virtual))))
    addresses = [f"{nth(subnet, n)}/24" for n in rng.sample(range(10, 200), len(hosts))]
    fixed = [f"{nth(subnet, n)}/24" for n in (own if gateways[1:] else [virtual])]
    if len(hosts) == len(gateways) == 1:
        ports = [builder.cable(gateways[0].machine, hosts[0], fixed[0], addresses[0]).a]
    else:
        switch = builder.add(Machine(f"{site.name}-sw{len(site.lans) + 1}", "switch"))
        ports = [builder.cable(each.machine, switch, at).a for each, at in zip(gateways, fixed, strict=True)]
        for host, address in zip(hosts, addresses, strict=True):
            builder.cable(host, switch, address)
    lan = Lan(subnet, hosts, ports)
    site.lans[purpose] = _shared(plan, lan, gateways, nth(subnet, virtual)) if gateways[1:] else lan
    return site.lans[purpose]


def _shared(plan: Plan, lan: Lan, gateways: Sequence[Router], address: str) -> Lan:
    rng, group = plan.rng, next(plan.groups)
    device, version = f"vrrp{group}", rng.choice(("", "", " version 2"))
    mac = f"00:00:5e:00:01:{group:02x}"
    # Neither is the default of 100, so that no single lost line makes a tie, which the first to start wins.
    priorities = rng.randrange(130, 250, 10), rng.choice((105, 110, 120))
    for router, port, priority in zip(gateways, lan.ports, priorities, strict=True):
        router.setup += [
            f"ip link add {device} link {port.interface} address {mac} type macvlan mode bridge",
            f"ip address add {address}/32 dev {device}",
            f"ip link set {device} up",
        ]
        # Or each gateway's own port would answer for the virtual address.
        router.machine.sysctls |= {"net.ipv4.conf.all.arp_ignore": 1, "net.ipv4.conf.all.arp_announce": 2}
        lines = (version, f" priority {priority}", " advertisement-interval 6000", f" ip {address}")
        router.interface(port.interface).extend(f"vrrp {group}{line}" for line in lines)
    plan.adjacency("VRRP", Link(a=lan.ports[0], b=lan.ports[1]))
    plan.notes.append(
        f"{address} is the virtual gateway of {lan.subnet}, by VRRP group {group} on the macvlan {device}. "
        f"{gateways[0].name} is its master."
    )
    return lan._replace(device=device)
