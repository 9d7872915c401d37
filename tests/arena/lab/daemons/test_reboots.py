"""Nodes that boot from files and run daemons."""

from daemon_networks import network_of, running

from arena.lab.client import Lab
from arena.lab.sandbox.rootfs import BOOT
from arena.protocol import Command
from arena.topologies.designs.base import DESIGNS
from arena.topologies.model.frr_conf import vtysh
from arena.topologies.model.network import OVS

OFCTL = "ovs-ofctl -O OpenFlow13"


def booting(suite):
    network, intent = network_of(suite)
    return DESIGNS[suite].saved(network), intent


def shell(lab, node):
    def run(command):
        result = lab.run(Command(node.name, command))
        assert result.exit_code == 0, result.output
        return result.output

    return run


def is_healthy(lab):
    return not lab.probe().evidence.failing


def test_a_router_restarts_with_its_saved_configuration_only():
    network, intent = booting("routing")
    router, holes = running(network, "frr"), "ip route show root 192.0.2.0/24 | cut -d' ' -f2"
    with Lab(network, intent) as lab:
        run = shell(lab, router)
        add = "echo 'ip route 192.0.2.1/32 blackhole' >>/etc/frr/frr.conf"
        run(f"cp /etc/frr/frr.conf /tmp; {add}; {BOOT} again; cp /tmp/frr.conf /etc/frr")
        assert is_healthy(lab)
        assert run(holes) == "192.0.2.1\n"
        run(vtysh("no ip route 192.0.2.1/32 blackhole", "ip route 192.0.2.2/32 blackhole", "do write memory"))
        run(vtysh("ip route 192.0.2.3/32 blackhole"))
        assert lab.run(Command(router.name, "systemctl restart networking")).reloaded
        assert is_healthy(lab)
        assert run(holes) == "192.0.2.2\n"
        disks = lab.disks()
    with Lab(network, intent, disks=disks) as copy:
        assert is_healthy(copy)
        assert shell(copy, router)(holes) == "192.0.2.2\n"


def test_a_switch_restarts_with_its_database_and_its_file_of_flows():
    network, intent = booting("sdn")
    switch = running(network, OVS)
    kept = f"ovs-vsctl get bridge br0 external_ids:a; {OFCTL} dump-flows br0 | grep -o '192.0.2.[0-9]*'"
    with Lab(network, intent) as lab:
        run = shell(lab, switch)
        assert is_healthy(lab)
        run("ovs-vsctl set bridge br0 external_ids:a=b")
        run(f"{OFCTL} add-flow br0 ip,nw_dst=192.0.2.1,actions=drop")
        run("echo ip,nw_dst=192.0.2.2,actions=drop >>/etc/openvswitch/flows; reboot")
        for node in (network.of_kind("host")[0], running(network, "controller")):
            shell(lab, node)("reboot")
        assert is_healthy(lab)
        assert run(kept) == "b\n192.0.2.2\n"
        disks = lab.disks()
    with Lab(network, intent, disks=disks) as copy:
        assert is_healthy(copy)
        assert shell(copy, switch)(kept) == "b\n192.0.2.2\n"


def test_a_reboot_resets_ipv6_and_starts_only_the_enabled_units():
    network, intent = booting("services")
    server = running(network, "dnsmasq")
    state = (
        "ip -6 -o address | cut -d' ' -f2-; ip -6 route show table all | sort; ip -6 rule; sysctl net.ipv6"
    )
    port = next(port.name for port in server.interfaces if port.address6)
    with Lab(network, intent) as lab:
        run = shell(lab, server)
        run(f"systemctl disable dnsmasq; {BOOT} again; systemctl enable dnsmasq")
        assert lab.probe().evidence.lost
        before = run(state)
        run(f"ip address add 2001:db8:dead::1/64 dev {port}; ip -6 route add blackhole 2001:db8:beef::/48")
        run("ip -6 rule add prohibit; ip6tables -P FORWARD DROP")
        run(f"sysctl net.ipv6.conf.{port}.hop_limit=1 net.ipv6.icmp.echo_ignore_all=1; reboot")
        shell(lab, network["edge"])("reboot")
        assert is_healthy(lab)
        assert run(state) == before
        run("systemctl disable dnsmasq")
        disks = lab.disks()
    with Lab(network, intent, disks=disks) as copy:
        assert all(" at " in flow or "dhcp" in flow for flow in copy.probe().evidence.lost)
        assert copy.run(Command(server.name, "systemctl is-active dnsmasq")).output == "inactive\n"
