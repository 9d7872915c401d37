import re

import pytest
from diamond import diamond

from arena.faults.mutation.leftovers import LEFTOVERS, Passage, leftovers
from arena.faults.mutation.survey import Survey
from arena.jobs.search.census import census
from arena.lab import features
from arena.lab.client import Lab
from arena.protocol import Command
from arena.topologies.model.trials import Trial

THERE, BACK = (
    Passage("top", "eth0", "eth1", "10.1.0.2", "10.2.0.2"),
    Passage("top", "eth1", "eth0", "10.2.0.2", "10.1.0.2"),
)


@pytest.fixture(scope="module")
def running():
    network, intent = diamond()
    with Lab(network, intent) as lab:
        lab.probe()
        yield lab, Survey(network, intent)


def test_a_census_finds_who_forwards_what_and_leaves_nothing(running):
    lab, survey = running
    with census(lab, survey.network) as found:
        lab.probe()
    assert {each for each in found if each.machine in ("top", "low")} == {THERE, BACK}
    assert lab.run(Command("top", "nft list ruleset")).output == ""


@pytest.mark.parametrize("kind", LEFTOVERS)
def test_a_leftover_loses_its_traffic_shows_in_its_listing_and_goes_whole(running, kind):
    if features.missing().intersection(LEFTOVERS[kind].needs):
        pytest.skip("this machine cannot inject it")
    lab, survey = running
    (leftover,) = leftovers(survey, kind, [THERE, BACK], spared=[BACK])
    (line,) = leftover.lines
    listing = Command("top", line.language.listing(line))
    healthy = lab.run(listing).output
    assert lab.run(*leftover.doing).exit_code == 0
    assert "h1 -> h2 udp/9 1500B" in lab.probe().evidence.lost
    assert (faulty := lab.run(listing).output) != healthy
    for port in ("eth0", "eth1"):  # the audit must not mend it
        lab.audit([Trial("h1", "h2", "icmp", None, 84, "reachable", cut=("top", port))])
        assert re.sub(r"\d+", "", lab.run(listing).output) == re.sub(r"\d+", "", faulty)
    if leftover.is_stale:
        known = lab.run(Command("top", "vtysh -c 'show ip route'")).output
        assert "10.2.0.0/24" in known
        assert "10.2.0.2/32" not in known
        assert "10.2.0.0/28" not in known
    assert lab.run(*leftover.undoing).exit_code == 0
    assert (lab.probe().evidence.failing, lab.run(listing).output) == ((), healthy)
