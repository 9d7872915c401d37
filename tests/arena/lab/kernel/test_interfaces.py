"""Interfaces without a cable: loopbacks, bridges and tunnels."""

import pytest
from pydantic import ValidationError
from rig import fault, needs, play, promise, task_of, triangle

from arena.lab.client import Lab
from arena.protocol import Command
from arena.topologies.model.boot_files import booting
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import Interface, Network, Route, Tunnel

MAC = "02:00:00:00:77:01"


def tunnelled():
    """h1 is reached at its loopback, r2 holds its LAN's address on a bridge, and a tunnel joins r1 to r2."""
    network, _ = triangle()
    h1, r1, r2 = (network[name] for name in ("h1", "r1", "r2"))

    def tunnel(own, far):
        ends = Tunnel(vni=7, local=f"10.0.12.{own}", remote=f"10.0.12.{far}")
        return Interface(name="vx0", mac=f"02:00:00:00:88:0{own}", address=f"10.0.88.{own}/30", tunnel=ends)

    lan, *others = r2.interfaces
    bridge = Interface(name="lan", mac=MAC, address=lan.address, members=(lan.name,))
    network = network.replacing(h1, interfaces=(Interface(name="lo", address="10.9.9.9/32"), *h1.interfaces))
    network = network.replacing(
        r1,
        interfaces=(*r1.interfaces, tunnel(1, 2)),
        routes=(Route(prefix="10.0.2.0/24", via="10.0.88.2"), Route(prefix="10.9.9.9/32", via="10.0.1.1")),
    )
    return network.replacing(
        r2,
        interfaces=(bridge, lan.model_copy(update={"address": None}), *others, tunnel(2, 1)),
        routes=(Route(prefix="0.0.0.0/0", via="10.0.88.1", dev="vx0"),),
    )


def test_flows_cross_a_tunnel_and_a_bridge_to_a_loopback():
    needs("vxlan")
    promises = promise("h1 h2 r2", "h1 h2 r2"), promise("h2", "h1", "tcp", 80, size=1500)
    down = fault("r1", "ip link set vx0 down", "ip link set vx0 up; ip route add 10.0.2.0/24 via 10.0.88.2")
    task = task_of(tunnelled(), Intent(promises=promises), down)
    steps = Command("h1", "ip address del 10.9.9.9/32 dev lo"), Command("r2", "ip link set to-h2 nomaster")
    record = play(task, *down.repair, *steps)
    assert len(record.steps[0].mended.lost) == 5
    assert [sorted(flow.split(" icmp")[0] for flow in harm.flows) for harm in record.harms] == [
        ["h2 -> h1", "h2 -> h1 tcp/80 1500B", "r2 -> h1"],
        ["h1 -> h2", "h2 -> r2", "r2 -> h2"],
    ]


def test_a_loopback_a_bridge_and_a_tunnel_are_booted_from_files():
    needs("vxlan")
    network = booting(tunnelled())
    intent = Intent(promises=(promise("h1 h2 r2", "h1 h2 r2"),))
    with Lab(network, intent) as lab:
        assert lab.probe().evidence.meets_intent
        for name in ("h1", "r1", "r2"):
            result = lab.run(Command(name, "systemctl restart networking"))
            assert result.exit_code == 0, result.output
        assert lab.probe().evidence.meets_intent
        shown = lab.run(Command("r2", "cat /sys/class/net/{lan/address,vx0/address,vx0/mtu}"))
        assert shown.output.split() == [MAC, "02:00:00:00:88:02", "1450"]


def test_only_interfaces_with_a_cable_are_ports():
    assert [port.name for port in tunnelled()["r2"].ports] == ["to-h2", "to-r1", "to-r3"]


@pytest.mark.parametrize(
    ("extra", "reason"),
    [
        ({"name": "lo", "mac": MAC}, "lo takes none"),
        ({"name": "br1", "members": ["to-h2"]}, "needs a mac"),
        ({"name": "lo", "members": ["to-h2"]}, "only one of"),
        ({"name": "br1", "mac": MAC, "members": ["to-r1"]}, "may bridge only"),  # it has an address
        ({"name": "br1", "mac": MAC, "members": ["to-h2"]}, "may bridge only"),  # it is bridged already
        ({"name": "br1", "mac": MAC, "members": ["eth9"]}, "may bridge only"),
        ({"name": "eth9", "mac": MAC}, "at one end of one link"),
    ],
)
def test_an_interface_that_cannot_be_built_is_refused(extra, reason):
    network = tunnelled()
    r2 = network["r2"].model_dump()
    r2["interfaces"] += (extra,)
    nodes = [r2 if node.name == "r2" else node for node in network.nodes]
    with pytest.raises(ValidationError, match=reason):
        Network(family="odd", nodes=nodes, links=network.links)
