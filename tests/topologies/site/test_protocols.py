"""The routing protocols' configuration, as it is drawn."""

from random import Random

import pytest

from arena.topologies.draw import draw_network
from arena.topologies.model.frr_conf import PATH, Config
from arena.topologies.site.families import FAMILIES


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "star"])  # it has one router
def test_a_link_joins_its_area_only_when_all_its_other_settings_are_read(family):
    for seed in range(5):
        network, _ = draw_network(family, "medium", Random(seed), "ospf")
        assert network.adjacencies
        for adjacency in network.adjacencies:
            for end in (adjacency.a, adjacency.b):
                lines = Config.parse(network[end.node].files[PATH])[f"interface {end.interface}",]
                assert lines[-1] == f"ip ospf area {adjacency.area}"
