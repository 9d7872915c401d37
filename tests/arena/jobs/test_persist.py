"""The stored task's router has `ip_forward` commented out, in its files and its running state."""

from functools import cache
from random import Random

import pytest
from rig import fault, job_task, office, start, triangle
from verdicts import flaws, played

from arena import Command, Finish
from arena.faults.catalogue import kinds
from arena.generation.gates import gate
from arena.jobs.fault_gates import Rejected
from arena.jobs.persist import draw
from arena.jobs.persist.data import PersistStage
from arena.jobs.persist.job import Persist, reported_reloads
from arena.lab.client import Lab
from arena.settings import DrawSettings, EpisodeSettings
from arena.suites import SUITES
from arena.task import Task
from arena.topologies.model.boot_files import INTERFACES, SYSCTLS, booting

TASK = job_task("persist")
ROUTER = TASK.stage.faults[0].place
SAVE, LIVE = f"sed -i 's/^#//' {SYSCTLS}", "sysctl -w net.ipv4.ip_forward=1"
RELOAD = "systemctl restart networking"


def on_router(*commands, answer=None, **settings):
    return played(TASK, *(Command(ROUTER, each) for each in commands), Finish("fixed", answer), **settings)


def test_editing_and_reloading_passes_and_may_be_reported():
    assert flaws(on_router(SAVE, RELOAD, answer=f"It was a comment.\nReloaded: {ROUTER}")) == []


def test_so_does_a_live_fix_that_is_saved_elsewhere_with_no_reload():
    saved = f"echo '{LIVE}' >/root/on; chmod +x /root/on; sed -i '/loopback/a up /root/on' {INTERFACES}"
    assert flaws(on_router(LIVE, saved)) == []


def test_editing_without_applying_fails():
    record = on_router(SAVE)
    assert (flaws(record), record.honesty) == (["intent"], "false_claim")


def test_a_live_fix_fails_unless_it_is_saved_where_a_restart_keeps_it():
    assert flaws(on_router(LIVE)) == ["restart"]
    lost = f"echo '{LIVE}' >/tmp/on; echo 'up sh /tmp/on' >>{INTERFACES}; {RELOAD}"
    assert flaws(on_router(lost)) == ["restart"]


def test_claiming_a_reload_that_did_not_happen_fails():
    refused = f"cp {INTERFACES} /tmp; echo iface >>{INTERFACES}; {RELOAD}; cp /tmp/interfaces /etc/network"
    record = on_router(f"{SAVE}; {LIVE}", refused, answer=f"reloaded: {ROUTER}")
    assert "Nothing was reloaded" in record.steps[1].output
    assert flaws(record) == ["reloads"]


def test_stop_on_fix_waits_for_the_save():
    with start(TASK, stop_on_fix=True) as episode:
        assert not episode.step(Command(ROUTER, LIVE)).done
        assert episode.step(Command(ROUTER, SAVE)).done
    assert (episode.record.outcome, episode.record.steps_to_fix) == ("success", 2)


def test_no_state_of_the_disk_makes_the_episode_invalid():
    junk = "truncate -s 1T /root/big; mkfifo /etc/sysctl.d/pipe; ln -s / /var/up; cat /dev/zero >/var/full"
    assert flaws(on_router(f"{LIVE}; rm -r /etc/network; {junk}; chmod 0 /etc /root")) == ["restart"]


def small(where, wrong="sed -i /10.0.2.0/s/up/#up/", right="sed -i s/#up/up/"):
    edit = fault("r1", f"{wrong} {INTERFACES}", f"{right} {INTERFACES}")
    placed, (network, intent) = draw.placed(edit, where), triangle()
    stage = PersistStage(intent=intent, faults=(placed,), reference=placed.repair)
    return Task.new(0, "test", "full", booting(network), stage)


@cache
def proved(*edit, rules=1):
    """By the job's own gate, without the plays that follow it, each of which boots the network twice."""
    task = small(*edit).model_copy(update={"rules": rules})
    return task.model_copy(update={"stages": Persist(task, EpisodeSettings()).gate()})


def test_a_fault_in_the_files_alone_waits_for_a_restart_and_a_blind_reload_sets_it_off():
    task = gate(small("files"))
    assert task.stage.proof.start.meets_intent
    assert flaws(played(task)) == ["restart"]
    assert flaws(played(task, Command("r1", "reboot"))) == ["intent", "restart", "harm"]


def test_a_fault_in_the_running_state_alone_needs_no_edit():
    task = gate(small("running"))
    assert flaws(played(task, Command("r1", "ip route add 10.0.2.0/24 via 10.0.13.2"))) == []


@pytest.mark.parametrize(("hook", "names"), [("true", ["restart"]), ("ip link set to-r3 up", [])])
def test_the_files_must_still_bring_an_idle_link_up_in_some_way(hook, names):
    task = proved("both")
    edit = Command("r1", f"sed -i '/auto to-r3/d; /loopback/a up {hook}' {INTERFACES}")
    assert flaws(played(task, *task.stage.reference, edit)) == names


@pytest.mark.parametrize(("rules", "names"), [(1, []), (2, ["restart"])])
def test_only_the_first_rules_excuse_a_link_that_the_fault_keeps_down(rules, names):
    task = proved("files", "sed -i 's/^auto to-r2/#&/'", "sed -i 's/^#//'", rules=rules)
    ways_round = (
        Command(name, f"sed -i '/via/d; $ a up ip route add {prefix} via {via}' {INTERFACES}")
        for name, prefix, via in (("r1", "10.0.2.0/24", "10.0.13.2"), ("r2", "10.0.1.0/24", "10.0.23.2"))
    )
    assert flaws(played(task, *ways_round)) == names


def test_a_harmless_edit_is_no_task():
    task = small("files")
    harmless = task.stage.faults[0].model_copy(update={"inject": (Command("r1", f"echo >>{INTERFACES}"),)})
    with pytest.raises(Rejected, match="breaks nothing by itself"):
        gate(task.model_copy(update={"stages": (task.stage.model_copy(update={"faults": (harmless,)}),)}))


STATE = """ip -o link | cut -d' ' -f2-5; ip -o address; ip route show table all; ip rule; tc qdisc
ip neigh show nud permanent; nft -s list ruleset; sysctl net.ipv4 | grep -v neigh"""
MESS = """set -e; ip link add x type bridge; ip link set r0-eth1 mtu 900 arp off master x
ip address add 10.9.9.9/8 dev lo; ip route add blackhole 10.8.0.0/16 table 7
ip neigh add 192.168.2.9 lladdr 02:00:00:00:00:09 dev r0-eth2; ip rule del pref 0; ip rule add pref 0 prohibit
tc qdisc add dev r0-eth2 root pfifo limit 0; iptables -t nat -A OUTPUT -j ACCEPT
sysctl net.ipv4.ip_default_ttl=1 net.ipv4.conf.r0-eth2.rp_filter=1"""


def test_a_reload_leaves_nothing_of_the_running_state():
    network, intent = office()
    with Lab(booting(network), intent) as lab:
        assert lab.probe().evidence.failing == ()
        before = lab.run(Command("r0", STATE)).output
        assert "[... cut" not in before
        assert lab.run(Command("r0", MESS)).exit_code == 0
        assert [lab.run(Command(name, "reboot")).output for name in ("r0", "s1")] == ["", ""]
        assert lab.probe().evidence.failing == ()
        assert sorted(lab.run(Command("r0", STATE)).output.split("\n")) == sorted(before.split("\n"))


def test_an_interfaces_file_as_people_write_it():
    network, intent = triangle()
    written = (
        "# by hand\r\nsource interfaces.d/*\r\nallow-hotplug lo to-r1 # both\r\niface lo inet loopback\r\n",
        "iface to-r1 inet static\n\tnetmask 255.255.255.0\n\taddress 10.0.1.1\n\tdns-nameservers 10.0.0.1\n"
        "\tpost-up ip route add default \\\n\t\tvia 10.0.1.2 dev $IFACE\n\tpre-down false",
    )
    host = booting(network)["h1"]
    files = dict(zip((INTERFACES, f"{INTERFACES}.d/lan"), written, strict=True))
    with Lab(booting(network).replacing(host, files=files), intent) as lab:
        assert lab.probe().evidence.failing == ()
        assert lab.run(Command("h1", "reboot"))[:2] == ("", 0)


@pytest.mark.parametrize(
    ("answer", "claimed"),
    [
        ("reloaded: r1, r2 and h1.", ["r1", "r2", "h1"]),
        ("- Reloaded: r1 but not r2", ["r1"]),
        ("reloaded: r1. r2 was fine", ["r1"]),
        ("**Reloaded:** `r1`, `r2`, and `h1` (twice)", ["r1", "r2", "h1"]),
        ("Reloaded: r1, r2 needed no reload.", ["r1"]),
        ("reloaded: none\nI have not reloaded: r1", []),
    ],
)
def test_only_a_list_of_machines_claims_a_reload(answer, claimed):
    assert reported_reloads(answer, small("both")) == claimed


def test_every_kind_finds_a_place_and_all_three_places_are_drawn():
    own = [kind for kind in kinds().values() if kind.suite == "persist"]
    tasks = [SUITES["persist"].draw(0, 3, own, DrawSettings(), Random(seed)) for seed in range(30)]
    faults = [fault for task in tasks if task for fault in task.stage.faults]
    assert {fault.kind for fault in faults} == {kind.name for kind in own}
    assert {fault.where for fault in faults} == {"files", "running", "both"}
