"""Which units a node may run, and several of them on one node."""

import json

import pytest
from daemon_networks import routed_and_named
from rig import deaf_office, needs, office

from arena.errors import InputError, TaskError
from arena.generation.task_file import each_entry
from arena.lab.client import Lab
from arena.lab.messages import Answer
from arena.protocol import Command


def test_one_node_runs_frr_and_dnsmasq_and_each_is_managed_by_itself():
    needs("frr", "dnsmasq")
    with Lab(*routed_and_named()) as lab:

        def after(command):
            result = lab.run(Command("r1", command))
            assert result.exit_code == 0, result.output
            evidence = lab.probe().evidence
            return len(evidence.lost), len(evidence.dead)

        assert after("true") == (0, 0)
        route = "echo 'ip route 192.0.2.0/24 blackhole' >>/etc/frr/frr.conf"
        assert after(f"{route}; systemctl reload dnsmasq frr") == (0, 0)
        assert "blackhole" in lab.run(Command("r1", "ip route")).output
        assert after("systemctl stop dnsmasq") == (1, 0)
        assert after("systemctl start dnsmasq && systemctl stop frr") == (2, 1)


def adjacency(protocol, node="h2"):
    ends = {"a": {"node": "h1", "interface": "lo"}, "b": {"node": node, "interface": "lo"}}
    return {"adjacencies": [{"protocol": protocol, **ends}]}


@pytest.mark.parametrize(
    ("units", "rest", "reason"),
    [
        (["sshd"], {}, "unknown unit 'sshd'; choose from .*dnsmasq"),
        (["../init; id"], {}, "units.0: String should match"),
        ([], adjacency("EIGRP"), "unknown protocol 'EIGRP'; choose from .*OSPF"),
        ([], adjacency("OSPF"), "h1 has an adjacency of OSPF, so it must run frr"),
        ([], adjacency("OSPF", "h9"), "h9 has an adjacency, but is no machine"),
    ],
)
def test_a_task_file_with_a_daemon_that_cannot_run_is_refused(tmp_path, units, rest, reason):
    task = json.loads(deaf_office().to_json())
    task["network"]["nodes"][0]["units"] = units
    task["network"] |= rest
    (path := tmp_path / "tasks.jsonl").write_text(json.dumps(task))
    with pytest.raises(InputError, match=reason):
        list(each_entry(path))


def test_a_lab_refuses_an_unknown_unit():
    network, intent = office()
    with pytest.raises(TaskError, match="unknown unit 'sshd'"):
        Lab(network.replacing(network["h1"], units=("sshd",)), intent)


def test_a_lab_installs_the_tools_that_it_is_given_and_no_other():
    with Lab(*office(), tools={"pager": lambda words: Answer(3, f"paged {words[0]}\n")}) as lab:
        assert lab.run(Command("h1", "pager noc"))[:2] == ("paged noc\n", 3)
        assert lab.run(Command("h1", "ticket list")).exit_code == 127
