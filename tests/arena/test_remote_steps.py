"""Each command that `ssh` runs is judged as a step would be."""

from functools import cache

import pytest
from diamond import diamond
from rig import DEAF, DEAF_FLOWS, FIX, fault, office, play, start, task_of

from arena import Command, Episode
from arena.audit.replay import disagreement, play_again
from arena.generation.gates import gate
from arena.jobs.diagnose.data import DiagnoseStage
from arena.lab.client import Lab
from arena.report.episode_view import flows_of, stage_views
from arena.scoring.record import EpisodeRecord
from arena.scoring.record_checks import flaws
from arena.settings import EpisodeSettings
from arena.task import Task
from arena.topologies.model.editing import with_monitor

MEND, BREAK = f"ssh h4 {FIX.command}", f"ssh h4 {DEAF.inject[0].command}"
FORWARD = "sysctl -q net.ipv4.ip_forward="


@cache
def task():
    """h4 answers no ping, and h2 is a provider's."""
    network, intent = office()
    nodes = [node.model_copy(update={"is_foreign": node.name == "h2"}) for node in network.nodes]
    return task_of(with_monitor(network.with_all(nodes=nodes)), intent, DEAF, rules=2)


def noc(*commands):
    return Command("noc", "; ".join(commands))


def test_a_survey_and_a_repair_are_one_step_and_only_the_repair_is_a_part():
    step = noc("for m in r0 h1 h4; do ssh $m 'ip route | sort'; done", MEND)
    record = play(task(), step, stop_on_fix=True)
    assert (record.outcome, record.ending, record.steps_to_fix) == ("success", "fixed", 1)
    (step,) = record.steps
    assert (step.reached, step.wrote) == (("h1", "h4", "r0"), True)
    assert [(part.machine, set(part.mended.lost)) for part in step.parts] == [("h4", DEAF_FLOWS)]


def test_what_one_call_breaks_and_the_next_mends_is_harm_and_the_report_names_the_call():
    record = play(task(), noc(MEND, f"ssh r0 {FORWARD}0", f"ssh r0 {FORWARD}1"))
    (harm,) = record.harms
    assert (record.correct, record.failed_rules, harm.parts, harm.undone) == (True, ("harm",), (2,), True)
    (step,) = next(stage_views(flows_of(task()), record))["steps"]
    guilty = [(each["heading"], each["lines"]) for each in step["changes"] if each["tone"] == "bad"]
    assert guilty[0] == ("ssh ran on r0, and did harm", [f"{FORWARD}0"])
    assert step["harm"] == "harmful, undone later"
    stored = EpisodeRecord.model_validate_json(record.model_dump_json())
    assert (list(flaws(stored)), disagreement(stored, play_again(task(), stored))) == ([], None)


def test_what_one_call_mends_and_the_next_breaks_is_harm_though_the_step_changed_nothing():
    record = play(task(), noc(MEND, BREAK))
    assert (record.steps[0].broke.failing, set(record.harms[0].flows)) == ((), DEAF_FLOWS)


@pytest.mark.parametrize(("between", "rules"), [("true", ()), ("sleep 0.01", ("waiting",))])
def test_an_outage_within_one_call_is_harm_only_if_it_waits(between, rules):
    record = play(task(), noc(f"ssh r0 <<EOF\n{FORWARD}0; {between}; {FORWARD}1\nEOF\n{MEND}"))
    assert record.failed_rules == rules


def test_what_would_run_out_ends_with_its_call():
    address = "ip address change 192.168.1.100/24 dev h1-eth0 valid_lft 999 preferred_lft 999"
    record = play(task(), noc(f"ssh h1 {address}", "ssh h1 ip address"))
    assert "lasting" in record.failed_rules
    assert record.steps[0].error.endswith(" on h1.")
    assert "192.168.1.100" not in record.steps[0].output


def test_a_change_by_ssh_is_an_offence_where_none_is_allowed():
    stage = DiagnoseStage(intent=task().stage.intent, faults=(), reference=(), answer="healthy", findings=())
    healthy = gate(Task.new(0, "test", "full", task().network, stage, rules=2))
    record = play(healthy, noc("ssh r0 'ip route | sort'"), noc("ssh r0 ip route add blackhole 9.9.9.9"))
    assert [(h.step, h.parts, h.offences) for h in record.harms] == [(2, (1,), ("changed the routes of r0",))]


@pytest.mark.slow
def test_a_storm_ends_the_step_before_the_next_call_can_calm_it():
    loop = "ip link add v1 type veth peer v2; for p in v1 v2; do ip link set $p master br0 up; done"
    record = play(task(), noc(f"ssh s1 '{loop}'", "ssh s1 ip link del v1"))
    assert (record.ending, record.safe, len(record.steps[0].parts)) == ("overwhelmed", False, 1)


def test_released_flows_need_not_work_and_nor_need_their_trials():
    proof = task().stage.proof.model_copy(update={"released": tuple(DEAF_FLOWS)})
    excused = task().model_copy(update={"stages": (task().stage.model_copy(update={"proof": proof}),)})
    record = play(excused, noc(MEND, BREAK), stop_on_fix=True)
    assert (record.ending, record.outcome, record.audit.misses) == ("fixed", "success", ())
    (view,) = stage_views(flows_of(excused), record)
    assert [each["heading"] for each in view["left"]] == ["failing, and excused: 4 flows"]


def test_a_providers_machine_takes_the_tasks_commands_and_none_of_the_agents():
    with start(task()) as episode:
        seen = episode.step(Command("h2", "true"))
        assert (seen.step, seen.exit_code) == (1, None)
        assert seen.error.startswith("h2 is a provider's machine")
        assert [each.name for each in seen.inventory.machines if each.is_foreign] == ["h2"]
        assert "cannot run anything on them: h2\n" in seen.brief
        assert "noc is the monitoring host" in seen.brief
    with Lab(task().network, task().stage.intent) as lab:
        lab.run(fault("h2", DEAF.inject[0].command, "true").inject[0])
        assert lab.probe().evidence.lost


def test_an_episode_has_its_tasks_step_limit_unless_one_is_given():
    roomy = task().model_copy(update={"max_steps": 2})
    assert play(roomy, noc("true"), noc("true")).ending == "step_limit"
    with Episode(roomy, settings=EpisodeSettings(max_steps=30)) as episode:
        assert "You have 30 steps" in episode.observation.brief


@pytest.mark.slow
def test_a_look_at_a_daemon_is_not_measured_and_a_reset_from_the_input_is():
    looks = [
        "ssh top \"vtysh -c 'sh run | include ospf'\"",
        "ssh top vtysh <<<'show ip ospf neighbor'",
        "ssh top 'for n in 1 2; do vtysh -c \"show ip route\" | sort; done'",
        "ssh top 'journalctl -u frr -n1; systemctl status frr | sort'",
    ]
    with Lab(*diamond()) as lab:
        lab.probe()
        result = lab.run(noc(*looks), strict=True)
        assert [(each.result.exit_code, each.after) for each in result.visits] == [(0, None)] * 4
        for command in ("ssh west vtysh <<<'clear ip ospf process'", "ssh west systemctl restart frr"):
            (visit,) = lab.run(noc(command), strict=True).visits
            assert (bool(visit.result.meanwhile[0].lost), visit.after.failing) == (True, ())
