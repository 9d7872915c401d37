"""What counts as a change on a node with daemons, and how the lab's own commands reach them."""

from daemon_networks import network_of, running

from arena.faults.routing.edits import vtysh
from arena.lab.client import Lab
from arena.protocol import Command
from arena.topologies.model.network import OVS

OFCTL = "ovs-ofctl -O OpenFlow13"
LOOKS = "systemctl status; systemctl; journalctl -n 5; ip6tables -L; ip -6 route; timeout 0.2 tcpdump -i any"


def watcher(lab, node):
    return lambda command: lab.run(Command(node.name, command), watched=True).changed


def test_routes_that_zebra_rewrites_are_no_change_and_a_steps_own_are():
    network, intent = network_of("routing")
    ends = network.adjacencies[0].a, network.adjacencies[0].b
    with Lab(network, intent) as lab:
        changed = watcher(lab, network[ends[0].node])
        lab.probe()
        shows = "".join(f" -c 'show {what}'" for what in ("running-config", "ip route", "interface"))
        assert changed(f"vtysh{shows}; systemctl start frr; systemctl enable frr; {LOOKS}") == ()
        # The neighbour falls silent, and its routes go in the middle of the look.
        lab.run(Command(ends[1].node, "iptables -I OUTPUT -j DROP"))
        result = lab.run(
            Command(ends[0].node, "timeout 20 ip monitor route | sed 1q & wait -n; true"), 4, True
        )
        assert (bool(result.output), result.changed) == (True, ())
        assert changed("ip route add blackhole 192.0.2.1; ip route del 192.0.2.1") == ("routes",)
        assert changed(vtysh("ip route 192.0.2.1/32 blackhole")) == ("FRR configuration",)
        assert changed("systemctl disable frr; systemctl enable frr") == ("units",)
        assert "units" in changed("systemctl restart frr & sleep 0.3")


def test_a_switch_is_changed_by_writes_and_not_by_its_controller():
    network, intent = network_of("sdn")
    switch, controller = running(network, OVS), running(network, "controller")
    port = switch.interfaces[0].name
    looks = [
        f"{OFCTL} {verb} br0" for verb in ("show", "dump-flows", "dump-ports", "dump-tables", "queue-stats")
    ]
    looks += [
        f"ovs-appctl {words}" for words in ("ofproto/trace br0 in_port=1", "fdb/show br0", f"qos/show {port}")
    ]
    with Lab(network, intent) as lab:
        changed = watcher(lab, switch)
        lab.probe()
        assert changed("; ".join([*looks, "ovs-vsctl show; ovs-vsctl list interface", LOOKS])) == ()
        # It reconnects, its counters are brought up to date, and its flows are written again.
        assert changed("ovs-appctl bridge/reconnect; ovs-appctl time/warp 9000; sleep 0.3") == ()
        assert changed(f"ovs-vsctl --no-wait set port {port} external_ids:a=b") == ("Open vSwitch database",)
        assert changed(f"{OFCTL} add-flow br0 ip,nw_dst=192.0.2.1,actions=drop") == ("flow tables",)
        assert changed(f"{OFCTL} del-flows br0 cookie=0xc0/-1") == ("flow tables",)
        assert changed(f"{OFCTL} add-group br0 group_id=1,type=all") == ("flow tables",)
        assert changed(f"{OFCTL} mod-port br0 {port} no-forward") == ("port settings",)
        assert "units" in changed(f"systemctl stop {OVS}")
        assert changed("; ".join(looks)) == ()
        assert watcher(lab, controller)("systemctl reload controller") == ("units",)


def test_writes_to_ipv6_are_changes_and_traffic_is_none():
    network, intent = network_of("services")
    server, far = running(network, "dnsmasq"), network["b1"].interfaces[0]
    client = network[next(flow.src for flow in intent.flows if flow.protocol == "dhcp")]
    name = next(flow.at for flow in intent.flows if flow.at and flow.at.endswith(".test"))
    port = next(port.name for port in server.interfaces if port.address6)
    traffic = f"ping -6c1 -W1 -s 1450 {far.ip6}; "
    traffic += f"timeout 1 tracepath -n {far.ip}; timeout 1 tracepath -6n {far.ip6}"
    with Lab(network, intent) as lab:
        changed = watcher(lab, server)
        lab.probe()
        asking = f"getent hosts {name}; busybox udhcpc -nqs true -i {client.interfaces[0].name}"
        assert watcher(lab, client)(f"{traffic}; {asking}; {LOOKS}") == ()
        assert changed(f"{traffic}; {LOOKS}") == ()
        assert changed("ip -6 route add blackhole 2001:db8:beef::/48") == ("routes",)
        assert changed("ip -6 rule add pref 9 prohibit; ip -6 rule del pref 9") == ("rules",)
        assert changed(f"ip neigh add 2001:db8:dead::2 lladdr 02:00:00:00:00:01 dev {port}") == (
            "neighbours",
        )
        assert "addresses" in changed(f"ip address add 2001:db8:dead::1/64 dev {port}")


def test_the_labs_own_commands_reach_frr_whatever_became_of_the_nodes_files():
    network, intent = network_of("routing")
    session = network.adjacencies[0]
    router = network[session.a.node]
    with Lab(network, intent) as lab:
        lab.probe()
        lab.run(Command(router.name, "rm -r /etc/*"))
        assert lab.succeeds(Command(router.name, f"vtysh -c 'show running-config' | grep {router.loopback}"))
        assert lab.succeeds(Command(router.name, vtysh(f"no router {session.protocol.lower()}")))
        assert str(session) in lab.probe().evidence.dead
