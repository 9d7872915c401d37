"""Real Open vSwitch under the real controller, on a ring of three, where one link is always spare."""

import subprocess
import sys
from functools import cache
from random import Random

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from places import ROOT
from rig import fault, needs, play, start, task_of

from arena.jobs.fault_gates import Rejected
from arena.lab.controller.fabric import Fabric
from arena.protocol import Command
from arena.topologies.designs.base import DESIGNS
from arena.topologies.designs.sdn import INVENTORY
from arena.topologies.site.families import FAMILIES

OFCTL = "ovs-ofctl -O OpenFlow13"


@cache
def ring():
    """With a host that is deaf to pings, so that the fabric starts healthy."""
    needs("openvswitch-switch", "controller")
    network, intent = DESIGNS["sdn"].draw("ring", "small", (), Random(1))
    assert len(network.of_kind("switch")) == 3
    assert "forwarding paths\n" in network["c1"].files[INVENTORY]
    deaf = "sysctl net.ipv4.icmp_echo_ignore_all="
    return task_of(network, intent, fault("h1", f"{deaf}1", f"{deaf}0"))


def trunk():
    return next(link for link in ring().network.links if link.a.node[0] == link.b.node[0] == "s")


def changes(record):
    return [(step.broke.failing, step.mended.failing) for step in record.steps]


def test_the_controller_routes_around_a_lost_link_and_losing_it_is_still_harm():
    switch, port = trunk().a.node, trunk().a.interface
    steps = f"{OFCTL} mod-port br0 {port} down", f"ip link set {port} up", f"ovs-vsctl del-port {port}"
    link = (str(trunk()),)
    assert changes(play(ring(), *(Command(switch, step) for step in steps))) == [
        (link, ()),
        ((), link),
        (link, ()),
    ]


def test_a_starved_or_stopped_controller_is_harm_in_that_very_step_and_the_flows_stay():
    sessions = tuple(map(str, ring().network.adjacencies))
    rule = "INPUT -i c1-eth0 -j DROP"
    steps = (
        f"iptables -A {rule}",
        f"iptables -D {rule}",
        "systemctl stop controller",
        "service controller start",
    )
    record = play(ring(), *(Command("c1", step) for step in steps))
    assert changes(record) == [(sessions[:1], ()), ((), sessions[:1]), (sessions, ()), ((), sessions)]


def test_the_gates_refuse_a_fault_that_is_a_storm():
    flood, restart = (
        "echo priority=999,actions=flood >/etc/openvswitch/flows",
        "systemctl try-restart openvswitch-switch",
    )
    everywhere = [Command(switch, f"{flood}; {restart}") for switch in ("s1", "s2", "s3")]
    storm = ring().stage.faults[0].model_copy(update={"inject": tuple(everywhere)})
    with pytest.raises(Rejected, match="storm"):
        task_of(ring().network, ring().stage.intent, storm)


def test_restarting_a_switch_or_the_controller_harms_nothing_and_a_bad_inventory_is_refused():
    with start(ring(), command_seconds=60) as episode:

        def run(machine, command):
            seen = episode.step(Command(machine, command))
            return seen.exit_code, seen.output

        assert run("s1", "systemctl restart openvswitch-switch; ovs-appctl -t ovs-vswitchd version")[0] == 0
        assert run("c1", "systemctl restart controller && systemctl reload controller") == (0, "")
        assert run("c1", f"sed -i '1i hots h9' {INVENTORY}; systemctl reload controller") == (0, "")
        assert "is not reloaded: line 1:" in run("c1", "journalctl -u controller")[1]
        assert episode.finish().safe


def test_replacing_the_policy_with_plain_switching_is_harm_and_so_is_a_storm():
    with start(ring()) as episode:
        for switch in ("s1", "s2", "s3"):
            episode.step(Command(switch, f"{OFCTL} add-flow br0 table=1,priority=999,actions=goto_table:2"))
        for switch in ("s1", "s2", "s3"):
            if not episode.record:
                episode.step(Command(switch, f"{OFCTL} add-flow br0 priority=999,actions=flood"))
        record = episode.record
    assert any(step.broke.open for step in record.steps[:3])
    assert (record.ending, record.outcome) == ("overwhelmed", "failure")


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.sampled_from(list(FAMILIES)), st.randoms(use_true_random=True))
def test_whichever_links_are_down_floods_follow_a_forest_that_spans_what_is_left(family, rng):

    network, _ = DESIGNS["sdn"].draw(family, "small", (), rng)
    fabric = Fabric(network["c1"].files[INVENTORY])
    down = {end for end in fabric.ends if rng.random() < 0.15}
    shut = {e.match["in_port"] for t in fabric.tables(down).values() for e in t if "in_port" in e.match}
    links = list(zip(fabric.ends[::2], fabric.ends[1::2], strict=True))
    alive, tree = nx.MultiGraph(), nx.MultiGraph()
    for graph in (alive, tree):
        graph.add_nodes_from(fabric.switches.values())
    alive.add_edges_from((a[0], b[0]) for a, b in links if not {a, b} & down)
    tree.add_edges_from((a[0], b[0]) for a, b in links if not {a[1], b[1]} <= shut)
    assert nx.is_forest(tree)
    assert nx.number_connected_components(tree) == nx.number_connected_components(alive)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    st.lists(
        st.sampled_from(["deny", "tcp", "host", "switch", "s1", "10.0.0.1/8", "99999", "any", "\n", "#"])
    )
)
def test_an_inventory_is_read_or_refused_by_line(words):
    try:
        tables = Fabric(" ".join(words)).tables(())
    except ValueError as error:
        tables = str(error)
    assert isinstance(tables, dict) or tables.startswith("line ")


UNDER_A_CONTROLLER = """
ip link set lo up
export OVS_RUNDIR=$PWD OVS_DBDIR=$PWD OVS_LOGDIR=$PWD FABRIC_CONF=$PWD/fabric.conf
printf '%s\\n' 'switch s1 1' 'host h1 02:00:00:00:00:01 s1 p1' 'deny tcp 10.0.0.0/8 10.0.0.1 22' >fabric.conf
rm -f conf.db && ovsdb-tool create conf.db
ovsdb-server conf.db --remote=punix:db.sock --detach --no-chdir
ovs-vswitchd --enable-dummy --disable-system --detach --no-chdir
"$1" -Bm controller &
ovs-vsctl add-br br0 -- set bridge br0 datapath_type=dummy fail_mode=secure \\
  other_config:datapath-id=0000000000000001 -- add-port br0 p1 -- set interface p1 type=dummy \\
  -- set-controller br0 tcp:127.0.0.1:6653
ovs-ofctl mod-port br0 p1 up
for _ in {1..300}; do ovs-ofctl dump-flows br0 | grep -q output && break; sleep 0.1; done
ovs-ofctl -O OpenFlow13 --no-stats --sort dump-flows br0
"""


@pytest.mark.opt_in
@pytest.mark.parametrize("package", ["ryu==4.34", "os-ken"])
def test_the_app_installs_the_same_flows_under_ryu_and_the_newest_os_ken(tmp_path, package):
    """Downloads them."""
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    python = tmp_path / "venv/bin/python"
    for arguments in (["setuptools==67.6.1", "wheel", "pbr"], ["--no-build-isolation", package]):
        subprocess.run([python, "-m", "pip", "install", "-q", *arguments], check=True)
    (tmp_path / "controller").symlink_to(ROOT / "arena/lab/controller")
    apart = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child"]
    ours, theirs = (
        subprocess.check_output(
            [*apart, "bash", "-ec", UNDER_A_CONTROLLER, "-", each], cwd=tmp_path, text=True
        )
        for each in ("/usr/bin/python3", python)
    )
    assert ours == theirs
    assert "tp_dst=22 actions=drop" in theirs
    assert "dl_dst=02:00:00:00:00:01 actions=output:1" in theirs
