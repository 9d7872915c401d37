"""The `blunt` baseline: resets each machine in turn, and never asks what is wrong."""

from collections.abc import Iterable

from arena.protocol import Command, Finish, Machine, Observation

_ORDER = ("router", "switch", "host")


def _reset(machine: Machine, ports: Iterable[str]) -> str:
    commands = ["nft flush ruleset", "ip rule flush", "ip rule del pref 0 prohibit"]
    commands.append("ip rule add pref 32766 lookup main")
    for port in ports:
        commands += [f"ip link set {port} up mtu 1500 arp on", f"ip neigh flush dev {port} nud permanent"]
        commands += [f"tc qdisc del dev {port} {place}" for place in ("root", "ingress")]
        if machine.kind == "switch":
            commands.append(f"ip link set {port} nomaster; ip link set {port} master br0; ip link set br0 up")
    for port, address in machine.addresses.items():
        # Flushing an address takes the routes through it along, so those are put back.
        commands.append(
            f"kept=$(ip route show dev {port} | grep via); ip address flush dev {port}; "
            f"ip address add {address} dev {port}; "
            f'while read -r route; do ip route add $route dev {port}; done <<<"$kept"'
        )
    if machine.kind == "router":
        commands.append("sysctl -w net.ipv4.ip_forward=0 net.ipv4.ip_forward=1 net.ipv4.conf.all.rp_filter=0")
        commands.append("sysctl -w net.ipv6.conf.all.forwarding=1")
    commands.append(
        "for unit in frr dnsmasq controller openvswitch-switch; do systemctl restart $unit; done >/dev/null"
    )
    if machine.gateway:
        commands.append(f"ip route replace default via {machine.gateway}")
    return f"{{ {'; '.join(commands)}; }} 2>/dev/null"


class Blunt:
    def act(self, observation: Observation) -> Command | Finish:
        if observation.step == 0:
            self._left = sorted(observation.inventory.ours, key=lambda machine: _ORDER.index(machine.kind))
        if observation.violations == () or not self._left:
            return Finish("unresolved" if observation.violations else "fixed")
        machine = self._left.pop(0)
        return Command(machine.name, _reset(machine, observation.inventory.peers(machine.name)))
