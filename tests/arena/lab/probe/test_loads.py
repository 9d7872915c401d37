import pytest
from diamond import OVER_LOW, OVER_TOP, diamond
from rig import promise

from arena.lab.client import Lab
from arena.topologies.model.intent import Intent


@pytest.mark.parametrize(
    ("protocol", "port", "counts"), [("tcp", 179, False), ("tcp", 180, True), ("udp", 179, True)]
)
def test_packets_of_bgp_and_arp_do_not_make_a_cable_look_busy(protocol, port, counts):
    """A flow to BGP's port stands for the kernel's resends, whose time a test cannot choose."""
    network, _ = diamond()
    with Lab(network, Intent(promises=(promise("h1 h2", "h1 h2", protocol, port),))) as lab:
        assert not lab.probe().evidence.failing
        before = lab.loads()[OVER_TOP]
        assert OVER_TOP in lab.busy()

        lab.leave_chatter_out_of_loads()
        assert not lab.probe(fully=True).evidence.failing
        assert (OVER_TOP in lab.busy()) == counts
        assert lab.loads()[OVER_TOP] == (before - 2 if counts else 0)  # ARP asked and answered once
        assert OVER_LOW not in lab.busy()
