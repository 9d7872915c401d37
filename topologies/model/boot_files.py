"""A node's configuration as the files from which it boots, in Debian's formats."""

from collections.abc import Mapping

from arena.topologies.model.firewall import RULESETS
from arena.topologies.model.network import BRIDGE, QUEUE_HANDLE, VXLAN_MTU, Interface, Network, Node, Route
from arena.topologies.model.paths import covers
from arena.topologies.model.values import DEFAULT

INTERFACES = "/etc/network/interfaces"
SCRIPT = "/etc/network/local.sh"  # for all that the other files have no form for
SYSCTLS = "/etc/sysctl.d/10-network.conf"


def _device(node: Node, route: Route) -> str:
    if route.via and not route.dev:
        return next(port.name for port in node.interfaces if port.address and covers(port.address, route.via))
    return route.dev or "lo"


def _stanza(name: str, method: str, options: list[str]) -> str:
    return "".join([f"auto {name}\niface {name} inet {method}\n", *(f"    {line}\n" for line in options)])


def _making(port: Interface) -> list[str]:
    """The options that make a bridge or a tunnel."""
    if tunnel := port.tunnel:
        vxlan = f"id {tunnel.vni} local {tunnel.local} remote {tunnel.remote} dstport {tunnel.port}"
        device = f"{port.name} address {port.mac} mtu {VXLAN_MTU}"
        return [f"pre-up ip link add name {device} type vxlan {vxlan} nolearning"]
    return [f"bridge_ports {' '.join(port.members)}", f"hwaddress {port.mac}"] if port.members else []


def _interface(node: Node, port: Interface) -> str:
    options = _making(port) + ([f"address {port.address}"] if port.address else [])
    options += [f"up ip address add {alias}" for alias in node.aliases if alias.dev == port.name]
    for route in (route for route in node.routes if _device(node, route) == port.name):
        is_gateway = route == Route(prefix=DEFAULT, via=route.via, dev=port.name) and route.via
        options.append(f"gateway {route.via}" if is_gateway else f"up ip route add {route}")
    options += [f"up ip neigh add {entry}" for entry in node.neighbours if entry.dev == port.name]
    if port.queue:
        options.append(
            f"up tc qdisc add dev {port.name} root handle {QUEUE_HANDLE:x}: pfifo limit {port.queue}"
        )
    for tap in (tap for tap in node.taps if tap.dev == port.name):
        if tap.needs_device:
            options.append(f"up ip link add {tap.name} up type bridge mcast_snooping 0")
        options += [f"up tc {line}" for line in tap.tc()]
    if is_loopback := port.name == "lo":
        options += [f"up ip rule add {rule}" for rule in node.rules]
    return _stanza(port.name, "static" if port.address else "loopback" if is_loopback else "manual", options)


def bridge_ports(switch: Node) -> list[str]:
    return [port.name for port in switch.interfaces if port.name != "lo"]


def firewall_files(node: Node) -> dict[str, str]:
    return {RULESETS[backend]: text for backend, text in node.rulesets().items()}


def files_of(node: Node) -> dict[str, str]:
    is_bridge = node.kind == "switch" and not node.units
    written = [port for port in node.interfaces if not (is_bridge and port.is_cabled) or port.queue]
    by_name = {port.name: port for port in (Interface(name="lo"), *written)}  # every node has a loopback
    stanzas = [_interface(node, port) for port in by_name.values()]
    if is_bridge:
        stanzas.append(_stanza(BRIDGE, "manual", [f"bridge_ports {' '.join(bridge_ports(node))}"]))
    files = {INTERFACES: "\n".join(stanzas)}
    if node.setup:
        files |= {INTERFACES: f"{files[INTERFACES]}    post-up bash -e {SCRIPT}\n", SCRIPT: f"{node.setup}\n"}
    if node.sysctls:
        files[SYSCTLS] = "".join(f"{key} = {value}\n" for key, value in node.sysctls.items())
    return files | firewall_files(node)


def booting(network: Network) -> Network:
    nodes = tuple(
        node.model_copy(update={"files": node.files | files_of(node), "boots": True})
        for node in network.nodes
    )
    return network.with_all(nodes=nodes)


def writing(files: Mapping[str, str]) -> str:
    """Bash that writes them. An empty text removes the file."""
    lines = [
        f"mkdir -p {path.rpartition('/')[0]} && cat >{path} <<'END'\n{text}END" if text else f"rm -f {path}"
        for path, text in files.items()
    ]
    return "\n".join(lines)
