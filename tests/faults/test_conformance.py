"""Every registered kind of fault must pass these. A new kind is picked up by itself."""

import re
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from functools import cache, partial
from random import Random
from unittest.mock import patch

import pytest
from places import ROOT

from arena import Command, generate
from arena.faults.catalogue import kinds
from arena.faults.categories import EVERY_CATEGORY
from arena.faults.site import Site
from arena.generation.gates import gate, unavailable_kinds
from arena.jobs.fault_placement import Placed
from arena.jobs.persist.draw import as_an_edit, placed
from arena.lab.client import Lab
from arena.topologies.designs.base import DESIGNS
from arena.topologies.draw import draw_network
from arena.topologies.model.frr_conf import PATH, Config
from arena.topologies.site.families import FAMILIES

STATIC = [kind for kind in kinds().values() if kind.suite == "static"]
# Less a bridge's own carrier, which follows its ports late and has no bearing on their traffic.
CONFIGURATION = """
ip -o link | sed -E '/: br0:/s/NO-CARRIER,|,LOWER_UP| state \\w+//g'; ip -o address; ip -d link | grep vxlan
ip route show table all; ip rule
ip neigh show nud permanent; bridge -d link; bridge fdb | grep static; tc qdisc
nft -s list ruleset 2>/dev/null | grep -vE '^\\s*(chain|}|$)|policy accept'
cd /proc/sys/net/ipv4; grep . conf/*/{forwarding,rp_filter} ip_default_ttl icmp_echo_ignore_all
grep . ../ipv6/conf/*/{forwarding,disable_ipv6} 2>/dev/null
cat /etc/{hosts,resolv.conf,nsswitch.conf,dnsmasq.conf,controller/*,openvswitch/flows} 2>/dev/null
cat /etc/{network/interfaces,sysctl.d/*,nftables.conf,iptables/*} 2>/dev/null
systemctl list-units; systemctl list-unit-files
if [ -e /etc/frr ]; then vtysh -c 'show running-config'; fi
if [ -e /etc/openvswitch ]; then
  ovs-ofctl -O OpenFlow13 --no-stats dump-flows br0
  for query in 'name,tag,trunks list port' 'target list controller' 'name list mirror' \
    'flow_limit list flow_table' 'protocols,other_config list bridge'
  do ovs-vsctl -f csv --columns=$query; done
fi
"""
_THE_KERNELS_CHOICE = r" ([89a-f][\da-f]{3}:(?= )|refcnt \d+|nhid \d+)|\d+(?=: br0:)"
SLOW = (
    "routing",
    "sdn",
    "services",
    "persist",
)  # their tasks take seconds to prove, so each kind's is an opt-in
SHARING = ("static", "netarena")  # their kinds are tried for traces on a few networks that stay up
CASES = [
    pytest.param(kind, id=name, marks=[pytest.mark.opt_in] * (kind.suite in SLOW))
    for name, kind in kinds().items()
    if kind.suite != "production"
]


def configuration(lab, machine):
    text = lab.run(Command(machine, CONFIGURATION)).output
    assert "[... cut" not in text
    lines = re.sub(_THE_KERNELS_CHOICE, "", text).splitlines()
    # Only rules have an order. A table that is loaded again goes to the end of the list.
    tables = "\n".join(line for line in lines if line.startswith(("\t", "table "))).split("table ")
    return Counter(line for line in lines if not line.startswith("table ")), sorted(
        table.strip() for table in tables if "\t" in table
    )


def skip_unless_available(name):
    if lacking := unavailable_kinds().get(name):
        pytest.skip(f"this machine lacks {lacking}")


def first_draw(seed, **options):
    """Without the gates."""
    with patch("arena.generation.draw.gate", lambda task: task):
        return generate(seed=seed, size="small", **options)[0]


class Watched:
    """A running network, and the configuration that its machines had while it was healthy."""

    def __init__(self, task, stack):
        self.site = Site(task.network, task.stage.intent, Random(0))
        self._lab = stack.enter_context(Lab(task.network, task.stage.intent))
        self._start = self._lab.probe().evidence
        self._healthy = cache(partial(configuration, self._lab))

    def check_for_traces(self, fault):
        lab, healthy = self._lab, {each.machine: self._healthy(each.machine) for each in fault.inject}
        for command in fault.inject:
            lab.run(command)
        lab.probe()
        assert any(configuration(lab, machine) != before for machine, before in healthy.items())
        for command in fault.repair:
            lab.run(command)
        assert lab.probe().evidence == self._start
        assert {machine: configuration(lab, machine) for machine in healthy} == healthy


def check_for_traces(task):
    with ExitStack() as stack:
        Watched(task, stack).check_for_traces(*task.stage.faults)


@pytest.fixture(scope="module")
def shared():
    """A function from a suite and a seed to a network that is `Watched`."""
    with ExitStack() as stack:
        yield cache(lambda suite, seed: Watched(first_draw(seed, suite=suite), stack))


@pytest.mark.parametrize("kind", CASES)
def test_the_kind_passes_the_gates(kind):
    skip_unless_available(kind.name)
    (task,) = generate(seed=kind.name, suite=kind.suite, kinds=[kind.name], size="small")
    (fault,) = task.stage.faults
    assert fault.kind == kind.name
    assert not fault.inert
    assert task.stage.proof.start.meets_intent == (fault.where == "files")
    if kind.suite not in SHARING:
        check_for_traces(task)


@pytest.mark.parametrize("name", [name for name, kind in kinds().items() if kind.suite in SHARING])
def test_the_repair_of_the_kind_leaves_no_trace(shared, name):
    skip_unless_available(name)
    kind = kinds()[name]
    for network in (shared(kind.suite, seed) for seed in range(20)):
        if incident := kind.make(network.site, Random(name)):
            try:
                return network.check_for_traces(incident)
            except AssertionError:
                shared.cache_clear()  # or the next kind would be blamed for this one's trace
                raise
    pytest.fail("it found a place in none of the networks")


@pytest.mark.parametrize(
    "name",
    ["ospf_timer_mismatch", "wrong_controller", "saved_mtu_small", "vxlan_wrong_vni", "dns_record_missing"],
)
def test_a_repair_in_daemons_or_in_files_leaves_no_trace(name):
    skip_unless_available(name)
    check_for_traces(first_draw(name, suite=kinds()[name].suite, kinds=[name]))


@pytest.mark.opt_in
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("name", [name for name, kind in kinds().items() if kind.suite == "production"])
def test_a_kind_that_needs_a_search_can_be_asked_for_by_name(name):
    skip_unless_available(name)
    (task,) = generate(seed=name, suite="production", kinds=[name])
    assert [fault.kind for fault in task.stage.faults] == [name]
    assert task.stage.proof.start.failing


def test_there_are_many_kinds_and_each_says_what_it_is():
    ours = [kind for kind in kinds().values() if kind.suite != "netarena"]
    assert len({kind.summary for kind in ours}) == len(ours) >= 80
    assert all(kind.summary.endswith(".") for kind in ours)


def test_the_docs_list_the_catalogue():
    """To bring the page up to date, run `.venv/bin/python scripts/list_faults.py`."""
    listed = subprocess.check_output([sys.executable, ROOT / "scripts/list_faults.py", "-"], text=True)
    assert (ROOT / "docs/reference/faults.md").read_text() == listed


@pytest.mark.slow
@pytest.mark.parametrize("size", ["small", "medium"])
def test_every_routing_kind_finds_a_place_and_repeats_for_a_seed(size):
    routing = [kind for kind in kinds().values() if kind.suite == "routing"]
    placed = set()
    for seed in range(140 if size == "small" else 28):
        rng = Random(seed)
        network, intent = draw_network(
            DESIGNS["routing"].families[seed % 7], size, rng, ("ospf", "bgp")[seed % 2]
        )
        for router in network.of_kind("router"):
            assert Config.parse(router.files[PATH]).render() == router.files[PATH]
        site = Site(network, intent, rng)
        for kind in routing:
            incident = kind.make(site, Random(seed))
            assert incident == kind.make(site, Random(seed))
            placed |= {kind.name} if incident else set()
    assert placed == {kind.name for kind in routing} or size == "medium"
    assert len(placed) >= 25


@pytest.mark.slow
@pytest.mark.parametrize("size", ["small", "medium"])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_kind_copes_with_every_network_and_repeats_for_a_seed(family, size):
    for seed in range(6 if size == "small" else 1):
        rng = Random(seed)
        network, intent = draw_network(family, size, rng)
        site = Site(network, intent, rng, rng.choice(network.of_kind("host")).name if seed % 2 else None)
        incidents = [kind.make(site, Random(seed)) for kind in STATIC]
        assert incidents == [kind.make(site, Random(seed)) for kind in STATIC]
        placed = [incident for incident in incidents if incident]
        assert len(placed) >= 25
        assert all(c.machine in network.by_name for i in placed for c in (*i.inject, *i.repair))


def test_firewall_faults_occur_under_both_backends():
    tasks = (first_draw(seed, kinds=["hole_in_deny_rule"]) for seed in range(6))
    by_backend = {task.network[task.stage.faults[0].place].firewall.backend: task for task in tasks}
    assert by_backend.keys() == {"iptables", "nftables"}
    assert all(gate(task).stage.proof.start.open for task in by_backend.values())


def _uses(kind, incident, network, rng):
    """Each way in which a job breaks the network with it, and then mends it."""
    node = network[incident.repair[0].machine]
    if kind.guarded:
        yield "guarded", incident.guarded or incident.inject, incident.repair
    if kind.saved:
        saved = placed(as_an_edit(Placed(kind, incident), network), "both")
        yield "saved", saved.inject, saved.repair
    if kind.other_repair:
        yield "other repair", incident.inject, [Command(node.name, kind.other_repair(node, rng))]


@pytest.mark.opt_in
@pytest.mark.parametrize(
    "name", [name for name, kind in kinds().items() if kind.suite in ("routing", "sdn", "services")]
)
def test_a_kind_on_a_network_with_daemons_can_do_all_that_it_says(name):
    kind, design = kinds()[name], DESIGNS[kinds()[name].suite]
    skip_unless_available(name)
    assert set(kind.category.split()) <= EVERY_CATEGORY.keys()
    for rng in map(Random, range(200)):
        network, intent = design.draw(None, "small", [kind.theme], rng)
        network = design.saved(network)
        if not (incident := kind.make(Site(network, intent, rng), rng)):
            continue
        uses = list(_uses(kind, incident, network, rng))
        with Lab(network, intent) as lab:
            if lab.probe().evidence.failing:
                continue
            for number, (use, breaking, mending) in enumerate(uses):
                run = lab.succeeds if use == "guarded" else lambda command: not lab.run(command).exit_code
                assert all(map(run, breaking)), use
                if lab.probe().evidence.meets_intent:
                    assert not number, use  # or else this network can do without what it broke
                    break
                assert [lab.run(command).exit_code for command in mending] == [0] * len(mending), use
                assert lab.probe().evidence.failing == (), use
            else:
                return
    pytest.fail("it broke none of the networks")
