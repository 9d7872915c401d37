"""The design `wan` on real daemons."""

from random import Random

import pytest
from rig import needs

from arena.lab.client import Lab
from arena.protocol import Command
from arena.topologies.designs.base import DESIGNS
from arena.topologies.model.frr_conf import PATH, UNSAVED
from arena.topologies.model.trials import Reach, Trial

UNSHOWN = {"no ip nht resolve-via-default"}  # where that is the default


def drawn(seed, size="small"):
    needs("frr", "nat", "macvlan")
    return DESIGNS["wan"].draw(None, size, (), Random(seed))


def lines_not_taken(lab, network):
    routers = [node for node in network.nodes if node.units]
    for router in routers:
        lab.run(Command(router.name, "vtysh -c 'show running-config' >/tmp/running"))
    running = {name: set(text.decode().splitlines()) for name, text in lab.read("/tmp/running").items()}
    return [
        (router.name, line)
        for router in routers
        for line in (router.files[PATH] + router.files[UNSAVED]).splitlines()
        if line not in running[router.name] | UNSHOWN and not line.strip().startswith("exit")
    ]


def upset_without(lab, intent, end):
    """The protected flows that do not fare as they should while that interface is shut."""
    trials = [
        Trial(
            a,
            b,
            line.protocol,
            line.port,
            line.size,
            line.expected,
            at=line.at,
            cut=(end.node, end.interface),
        )
        for line in intent.promises
        for a in line.sources
        for b in line.destinations
        if a != b and line.is_protected
    ]
    wanted = {"reachable": Reach.ANSWERED, "blocked": Reach.NOWHERE}
    return [
        str(t) for t, got in zip(trials, lab.audit(trials), strict=True) if got.reach != wanted[t.expected]
    ]


def spare_cables(network):
    return [link for link in network.links if "host" not in {network[e.node].kind for e in (link.a, link.b)}]


def test_a_wan_is_healthy_takes_every_line_and_fails_over_to_its_standby_firewall():
    network, intent = drawn(1)
    with Lab(network, intent) as lab:
        assert lab.probe().evidence.failing == ()
        assert lines_not_taken(lab, network) == []
        roles = ((link, {network[e.node].role for e in (link.a, link.b)}) for link in network.links)
        active = next(link for link, ends in roles if ends == {"firewall", "core"})
        assert upset_without(lab, intent, active.a) == []
        assert lab.probe().evidence.failing == ()


@pytest.mark.opt_in
@pytest.mark.parametrize(("size", "seed"), [*(("small", n) for n in range(20)), ("medium", 0), ("large", 1)])
def test_every_wan_is_healthy_and_takes_every_line(size, seed):
    network, intent = drawn(seed, size)
    with Lab(network, intent) as lab:
        assert lab.probe().evidence.failing == ()
        assert lines_not_taken(lab, network) == []


@pytest.mark.opt_in
@pytest.mark.parametrize("seed", range(6))
def test_what_is_protected_survives_the_loss_of_each_cable_and_all_is_as_before_afterwards(seed):
    network, intent = drawn(seed)
    with Lab(network, intent) as lab:
        assert lab.probe().evidence.failing == ()
        upset = {}
        for number, link in enumerate(spare_cables(network)):
            end = (link.a, link.b)[(number + seed) % 2]
            upset[str(link)] = [*upset_without(lab, intent, end), *lab.probe().evidence.failing][:5]
        assert not any(upset.values()), "\n".join(f"{cable}: {f}" for cable, f in upset.items() if f)
