"""The network of NetArena's routing benchmark: one router, and a switch for each subnet."""

from collections.abc import Sequence
from random import Random

from arena.errors import InputError
from arena.topologies.designs.base import Design, Healthy
from arena.topologies.files.checked import Plan
from arena.topologies.files.parsed import Sketch
from arena.topologies.model.intent import Intent, Promise
from arena.topologies.model.network import End, Interface, Link, Network, Node, Route
from arena.topologies.model.values import DEFAULT

ROUTER = "r0"
FIRST_HOST = 100
# The ranges of subnets, and of hosts on each.
_SIZES = {"small": ((3, 4), (2, 2)), "medium": ((5, 6), (4, 5)), "large": ((10, 11), (8, 9))}


def subnet(number: int) -> str:
    return f"192.168.{number}.0/24"


def gateway(number: int) -> str:
    return f"192.168.{number}.1"


def router_port(number: int) -> str:
    return f"{ROUTER}-eth{number}"


def build(subnets: int, hosts_per_subnet: int) -> tuple[Network, Intent]:
    links: list[Link] = []
    ports: dict[str, list[Interface]] = {ROUTER: []}

    def plug(node: str, name: str, address: str, switch: str) -> None:
        far = f"{switch}-eth{len(ports.setdefault(switch, [])) + 1}"
        mac = f"02:00:00:{len(links) >> 8:02x}:{len(links) & 255:02x}"
        ports.setdefault(node, []).append(Interface(name=name, mac=f"{mac}:01", address=address))
        ports[switch].append(Interface(name=far, mac=f"{mac}:02"))
        links.append(Link(a=End(node=node, interface=name), b=End(node=switch, interface=far)))

    hosts: list[Node] = []
    switches: list[Node] = []
    for number in range(1, subnets + 1):
        switch = f"s{number}"
        plug(ROUTER, router_port(number), f"{gateway(number)}/24", switch)
        for offset in range(hosts_per_subnet):
            name = f"h{len(hosts) + 1}"
            plug(name, f"{name}-eth0", f"192.168.{number}.{FIRST_HOST + offset}/24", switch)
            default = Route(prefix=DEFAULT, via=gateway(number), dev=f"{name}-eth0")
            hosts.append(Node(name=name, kind="host", interfaces=tuple(ports[name]), routes=(default,)))
        switches.append(Node(name=switch, kind="switch", interfaces=tuple(ports[switch])))
    router = Node(
        name=ROUTER, kind="router", interfaces=tuple(ports[ROUTER]), sysctls={"net.ipv4.ip_forward": 1}
    )
    everyone = (*(host.name for host in hosts), ROUTER)
    network = Network(family="netarena", nodes=(router, *switches, *hosts), links=tuple(links))
    return network, Intent(promises=(Promise(sources=everyone, destinations=everyone),))


class NetArena(Design):
    """NetArena's one router."""

    name = "netarena"
    families = ("netarena",)
    is_offered = False  # its tasks keep NetArena's scope
    fault_count_weights = (5, 10)  # as in its own sets: five types, and their ten pairs

    def draw(self, topology: str | None, size: str | int, themes: Sequence[str], rng: Random) -> Healthy:
        return build(*(rng.randint(*bounds) for bounds in _SIZES[str(size)]))

    def from_file(self, plan: Plan) -> Sketch:
        raise InputError("the network netarena takes no topology file")
