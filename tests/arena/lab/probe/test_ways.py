from diamond import OVER_LOW, OVER_TOP, diamond, way
from rig import needs

from arena.evidence import Evidence
from arena.lab.client import Lab
from arena.protocol import Command
from arena.topologies.model.frr_conf import vtysh

CROSSES, AVOIDS = way("crosses", "top"), way("avoids", "low")
PREFERS, ANSWERS = way("prefers", OVER_TOP), way("prefers", OVER_TOP, of_answers=True)


def names(*ways):
    return tuple(str(each.flows[0]) for each in ways)


def test_a_flow_that_works_by_another_way_is_astray_or_a_hole_and_each_direction_counts_by_itself():
    with Lab(*diamond(CROSSES, AVOIDS, PREFERS, ANSWERS)) as lab:
        assert lab.probe().evidence == Evidence()
        assert lab.loads()[OVER_TOP] > lab.loads()[OVER_LOW]
        lab.run(Command("west", vtysh("interface eth0", "ip ospf cost 500")))
        assert lab.probe().evidence == Evidence(open=names(CROSSES, AVOIDS), astray=names(PREFERS))
        lab.run(Command("east", vtysh("interface eth0", "ip ospf cost 500")))
        assert lab.probe().evidence.astray == names(PREFERS, ANSWERS)


def test_a_flow_that_goes_nowhere_is_no_hole_and_one_path_is_no_spread():
    with Lab(*diamond(CROSSES, AVOIDS, spread := way("spreads", OVER_TOP, OVER_LOW))) as lab:
        assert lab.probe().evidence == Evidence(astray=names(spread))
        lab.run(Command("west", "sysctl net.ipv4.ip_forward=0"))
        found = lab.probe().evidence
        assert found.lost
        assert not found.open


def test_a_wire_looks_like_any_cable_and_loses_what_its_hidden_machine_drops():
    with Lab(*diamond(PREFERS)) as lab:
        assert lab.probe().evidence == Evidence()
        links = "cat /sys/class/net/eth0/{ifindex,iflink,mtu,carrier,carrier_changes}"
        (a, peer_of_a, *rest), (b, peer_of_b, *far) = (
            lab.run(Command(name, links)).output.split() for name in ("west", "top")
        )
        assert (a, b) == (peer_of_b, peer_of_a)
        assert rest == far == lab.run(Command("west", links.replace("eth0", "eth1"))).output.split()[2:]
        lab.run(Command("wire", "nft insert rule netdev wire a meta length gt 1000 drop"))
        assert lab.probe().evidence == Evidence(lost=("h1 -> h2 udp/9 1500B",))

        lab.run(Command("top", "ip link set eth0 down"))
        found = lab.probe().evidence
        assert (found.lost, found.astray, len(found.dead)) == ((), names(PREFERS), 2)
        assert lab.run(Command("west", "cat /sys/class/net/eth0/carrier")).output == "0\n"
        lab.run(Command("top", "ip link set eth0 up"))
        assert lab.probe().evidence == Evidence(lost=("h1 -> h2 udp/9 1500B",))


def test_a_packet_that_is_late_in_a_wire_is_not_lost():
    needs("tbf")
    with Lab(*diamond(PREFERS)) as lab:
        lab.run(Command("wire", "tc qdisc add dev b root tbf rate 300kbit burst 1600 limit 99999"))
        lab.run(Command("h1", "ip link set eth0 alias changed"))  # so that the probe looks for queues
        assert lab.probe().evidence == Evidence()
