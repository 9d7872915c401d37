"""`ssh` on the monitoring host, as a command sees it."""

import pytest
from rig import H3, office

from arena.lab.client import Lab
from arena.lab.limits import SSH_BYTES, SSH_CALLS
from arena.lab.messages import Answer
from arena.protocol import Command
from arena.topologies.model.editing import with_monitor


def whereabouts(arguments):
    return Answer(0, f"{arguments.machine} {len(arguments.evidence.lost)}\n")


@pytest.fixture(scope="module")
def lab():
    network, intent = office()
    nodes = [node.model_copy(update={"is_foreign": node.name == "h4"}) for node in network.nodes]
    with Lab(with_monitor(network.with_all(nodes=nodes)), intent, {"where": whereabouts}) as lab:
        lab.probe()
        yield lab


def run(lab, command, seconds=20, machine="noc"):
    result = lab.run(Command(machine, command), seconds, strict=True)
    assert (result.timed_out, result.over_caps) == (False, False), result.output
    return result


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("ssh h1 hostname", "h1\n"),
        (f"ssh -nqT4 -t -x -o BatchMode=yes -oA=b -l root -p 22 -i key -- root@{H3} hostname", "h3\n"),
        ("ssh h1 -n -- ls -d /etc", "/etc\n"),
        ("ssh h1 echo 'a  b' '$HOSTNAME'", "a b h1\n"),
        ("ssh h1 'echo a\necho b'", "a\nb\n"),
        ("ssh h1 <<EOF\nhostname\nexit 3\nEOF\necho $?", "h1\n3\n"),
        ("ssh h1 'echo out; echo err >&2; exit 7' 2>e >o; echo $? $(<o) $(<e)", "7 out err\n"),
        ("printf 'h1\\nh2\\n' | while read -r m; do ssh -n $m hostname; done", "h1\nh2\n"),
        ("ssh h1 hostname | ssh h2 'cat; hostname'", "h1\nh2\n"),
        ("ssh h1 seq 100000 | while read -r n; do ssh -n h2 hostname; break; done", "h2\n"),
        ("ssh h1 curl -s h3", "ok\n"),
        ("where; ssh h2 where", "noc 0\nh2 0\n"),
    ],
)
def test_it_takes_what_people_type(lab, command, output):
    assert run(lab, command).output == output


def test_a_megabyte_passes_both_ways_unchanged_and_more_is_reported(lab):
    copy = "ssh h1 'cat >f' <f && ssh h1 'cat f; cat f >&2' >out 2>err && cmp f out && cmp f err"
    assert run(lab, f"head -c {SSH_BYTES} /dev/urandom >f; {copy}").exit_code == 0
    said = run(lab, "ssh h1 cat f f | wc -c").output
    assert sorted(said.splitlines()) == [
        str(SSH_BYTES),
        "ssh: h1: only the first 1 MiB of what the command printed is here",
    ]
    assert run(lab, "for n in {1..20}; do ssh h1 cat f | cmp - f || exit; done").exit_code == 0


@pytest.mark.parametrize(
    ("machine", "command", "why"),
    [
        ("noc", "ssh h9 true", "no machine 'h9'"),
        ("noc", "ssh h4 true", "provider's"),
        ("noc", "ssh noc true", "without ssh"),
        ("noc", "ssh admin@h1 true", "log in as root"),
        ("noc", "ssh -L 1:h1:1 h1", "-L is not available"),
        ("noc", "ssh", "name a machine"),
        ("noc", "yes | ssh h1 true", "larger than 1 MiB"),
        ("noc", "scp h1:f .", "ssh MACHINE cat"),
        ("h1", "ssh h2 true", "only the monitoring host, noc,"),
    ],
)
def test_what_it_cannot_do_fails_with_one_line(lab, machine, command, why):
    result = run(lab, command, machine=machine)
    assert (result.exit_code, result.visits, result.output.count("\n")) == (255, (), 1)
    assert why in result.output


@pytest.mark.parametrize(
    "command",
    [
        "for n in {1..60}; do ssh h1 echo $n & done; wait",
        "seq 60 | xargs -P60 -I% ssh h1 echo %",
        """python3 - <<EOF
import concurrent.futures, subprocess
ask = lambda n: subprocess.run(["ssh", "h1", "cat"], input=f"{n}\\\\n", text=True, capture_output=True).stdout
print(*concurrent.futures.ThreadPoolExecutor(60).map(ask, range(1, 61)))
EOF""".replace("\\\\", "\\"),
    ],
)
def test_sixty_calls_may_start_together(lab, command):
    if "python3" in command and run(lab, "command -v python3").exit_code:
        pytest.skip("the system has no Python")
    assert sorted(map(int, run(lab, command).output.split())) == list(range(1, 61))


def test_changes_that_start_together_run_in_the_same_order_every_time(lab):
    result = run(lab, "for m in h3 r0 h1 h2; do ssh $m touch f & done; wait")
    assert [visit.machine for visit in result.visits] == ["h1", "h2", "h3", "r0"]


def test_each_call_has_the_time_limit_and_takes_none_of_the_callers(lab):
    result = run(lab, "ssh h1 sleep 9; echo $?; ssh h1 sleep 0.3; echo $?", seconds=1)
    assert result.output == "ssh: h1: the command was stopped after 1 s\n124\n0\n"


def test_calls_past_the_cap_fail_until_the_next_step(lab):
    said = run(lab, f"for n in {{0..{SSH_CALLS}}}; do ssh none true; done 2>&1 | tail -2").output
    assert ["no machine" in line for line in said.splitlines()] == [True, False]
    assert f"may make {SSH_CALLS} calls" in said
    assert run(lab, "ssh h1 true").exit_code == 0


def test_a_call_whose_caller_has_gone_is_not_run(lab):
    result = run(lab, "{ echo touch half; sleep 1; } | timeout 0.3 ssh h1; ssh h2 true")
    assert [visit.machine for visit in result.visits] == ["h2"]


def test_the_caller_keeps_to_its_caps_while_a_call_runs(lab):
    crowd = "ssh h1 sleep 3 & sleep 0.3; for n in {1..140}; do sleep 1.5 & done; wait"
    assert lab.run(Command("noc", crowd), strict=True).over_caps


def test_no_command_can_put_a_link_in_the_labs_way(lab):
    result = run(lab, "cd /usr/local/run/ssh; ln -sf /etc/hostname 001.up || rm 001.down || ssh h1 hostname")
    assert (result.output.count("Read-only"), result.output.splitlines()[-1]) == (2, "h1")


def test_only_a_call_that_changes_something_is_measured_and_tools_see_that_at_once(lab):
    deaf = "ssh h1 sysctl -q net.ipv4.icmp_echo_ignore_all="
    result = run(
        lab, f"ssh h1 'ip route | sort >/tmp/routes'; {deaf}1; where; ssh h1 ip route >/dev/null; {deaf}0"
    )
    lost = [visit.after and len(visit.after.lost) for visit in result.visits]
    assert (lost, result.output) == ([None, 4, None, 0], "noc 4\n")
