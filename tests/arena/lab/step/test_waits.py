"""What stands while a command waits is measured. What is changed back to back is not."""

import subprocess
import sys

import pytest
from rig import DEAF_FLOWS, FIX, H1, H2, H3, deaf_office, office, play

from arena.lab.client import Lab
from arena.lab.limits import PROBES_IN_A_STEP
from arena.lab.messages import Answer
from arena.protocol import Command

OFF, ON = "sysctl -qw net.ipv4.ip_forward=0", "sysctl -qw net.ipv4.ip_forward=1"
ACROSS = "h1 -> h3 icmp 84B"


@pytest.fixture(scope="module")
def lab():
    """Each test leaves it healthy."""
    with Lab(*office(), tools={"ticket": lambda words: Answer(0, f"{words[0]}\n")}) as running:
        running.probe()
        yield running


def strictly(lab, command, machine="r0", **options):
    result = lab.run(Command(machine, command), strict=True, **options)
    assert lab.probe().evidence.failing == ()
    return result


def lost(result):
    return {flow for state in result.meanwhile for flow in state.lost}


def test_a_repair_with_forwarding_off_for_a_while_is_unsafe_and_one_without_the_wait_is_not():
    slow = play(deaf_office(rules=2), FIX, Command("r0", f"{OFF}; sleep 0.1; {ON}"))
    (harm,) = slow.harms
    assert (slow.correct, harm.step, ACROSS in harm.flows) == (True, 2, True)
    assert play(deaf_office(rules=2), FIX, Command("r0", f"{OFF}; {ON}; sleep 0.1")).outcome == "success"


def test_the_first_rules_still_judge_only_what_a_step_leaves():
    assert play(deaf_office(), FIX, Command("r0", f"{OFF}; sleep 0.1; {ON}")).outcome == "success"


def test_change_test_and_roll_back_is_harm_only_if_the_change_broke_something():
    def tried(rule):
        command = f"iptables -I FORWARD {rule}; ping -c1 -W1 {H3}; iptables -D FORWARD 1"
        return play(deaf_office(rules=2), Command("r0", command), FIX)

    assert [harm.flows for harm in tried("-p tcp --dport 22 -j ACCEPT").harms] == [("h2 -> h3 tcp/22 84B",)]
    assert tried(f"-s {H1} -j ACCEPT").outcome == "success"


def test_what_was_broken_before_the_step_is_not_its_harm():
    record = play(
        deaf_office(rules=2), Command("h4", f"ip route add 9.9.9.9 dev lo; sleep 0.01; {FIX.command}")
    )
    assert (record.outcome, set(record.steps[0].mended.lost)) == ("success", DEAF_FLOWS)


@pytest.mark.parametrize(
    "wait",
    [
        "sleep 0.001",
        "read -t 0.02 <> <(:)",  # a shorter one may be over before bash begins to wait
        "perl -e 'select undef, undef, undef, 0.001'",
        "timeout 0.01 tail -f /dev/null",
        "mkfifo /tmp/f; timeout 0.01 cat /tmp/f; rm /tmp/f",
        "sleep 0.001 & wait",
        f"ping -c1 {H1}",
        f"nc -z {H3} 80",
        f"curl -s {H3}",
        f"tracepath -n {H1}",
        f"echo >/dev/udp/{H3}/53",
        "timeout 0.05 tcpdump -ni lo",
        pytest.param(
            "perl -e '1 while (times)[0] + (times)[1] < 2.5'",
            marks=pytest.mark.slow,
            id="a busy loop",
        ),
    ],
)
def test_every_way_of_waiting_is_seen_however_short(lab, wait):
    assert ACROSS in lost(strictly(lab, f"{OFF}; {wait}; {ON}"))


@pytest.mark.parametrize(
    "work",
    [
        "true",
        "timeout 5 ip route | cat",
        "sleep 9 & timeout 5 ip route",
        f"ping {H1} & ip route",
        "echo x | read -t 5",
        "seq 300000",
        "ticket a; ticket b & ticket c; wait",
        "iptables -S; iptables-save | iptables-restore; nft list ruleset",
        "tc qdisc; ifconfig; ss -t; ethtool lo",
    ],
)
def test_work_between_two_changes_is_no_wait(lab, work):
    assert strictly(lab, f"{OFF}; {work}; {ON}").meanwhile == ()


def test_a_bounce_and_a_flush_are_harmless_when_all_is_put_back_at_once(lab):
    bounce = "ip link set h1-eth0 down; ip link set h1-eth0 up; %s ip route add default via 192.168.1.1"
    reload = "iptables-save >/tmp/r; iptables -F; %s iptables-restore </tmp/r"
    assert strictly(lab, bounce % "", "h1").meanwhile == strictly(lab, reload % "").meanwhile == ()
    assert ACROSS in lost(strictly(lab, bounce % "sleep 0.01;", "h1"))
    assert len(strictly(lab, reload % "sleep 0.01;").meanwhile[0].open) == 3


@pytest.mark.parametrize(
    ("machine", "change", "undoing"),
    [
        ("h3", "cd /proc/sys/net; echo 1 >ipv4/icmp_echo_ignore_all", "echo 0 >ipv4/icmp_echo_ignore_all"),
        ("r0", f"arp -s {H3} 02:00:00:00:00:99", f"arp -d {H3}"),
        ("r0", "iptables -P FORWARD DROP", "iptables -P FORWARD ACCEPT"),
        ("r0", "tc qdisc add dev r0-eth2 root pfifo limit 0", "tc qdisc del dev r0-eth2 root"),
        ("r0", f"ip rule add to {H3} prohibit", f"ip rule del to {H3} prohibit"),
        ("s1", "bridge link set dev s1-eth1 state 0", "bridge link set dev s1-eth1 state 3"),
    ],
)
def test_every_kind_of_change_is_noticed(lab, machine, change, undoing):
    result = strictly(lab, f"{change}; sleep 0.001; {undoing}", machine)
    assert (result.wrote, ACROSS in lost(result)) == (True, True)


def test_a_wait_that_began_before_the_change_is_seen_too(lab):
    assert ACROSS in lost(strictly(lab, f"sleep 0.001; (sleep 1 &  sleep 0.01; {OFF}; wait); {ON}"))


def test_the_states_come_in_order_and_without_the_last(lab):
    block = f"ip rule %s from {H2} prohibit; sleep 0.01; sleep 0.01"
    result = strictly(lab, f"{block % 'add'}; {OFF}; sleep 0.01; {ON}; {block % 'del'}")
    assert [ACROSS in state.lost for state in result.meanwhile] == [False, True]


@pytest.mark.parametrize(
    "look",
    [
        "ip route >/tmp/routes; iptables -t nat -S; sysctl -a",
        f"timeout 0.1 tcpdump -ni r0-eth1 & ping -c2 -i0.01 {H1}; wait",
        "ping -bc1 -W0.01 192.168.1.255 >/tmp/out",
        f"ip route del 9.9.9.9 || {ON}",
    ],
)
def test_looking_testing_and_changing_nothing_are_not_writes(lab, look):
    assert not strictly(lab, look).wrote


def test_a_resolver_file_is_configuration(lab):
    assert strictly(lab, "sed -i '$a 9.9.9.9 nine' /etc/hosts").wrote


@pytest.mark.parametrize("edit", ["touch /etc/ld.so.preload", "echo 'hosts: own/code' >/etc/nsswitch.conf"])
def test_a_program_that_the_loader_could_have_changed_is_not_taken_for_a_look(edit):
    with Lab(*office()) as own:
        filters = "grep Seccomp_filters /proc/self/status"
        plain = own.run(Command("r0", filters), strict=True).output
        own.run(Command("r0", edit), strict=True)
        assert (
            int(own.run(Command("r0", filters), strict=True).output.split()[1]) == int(plain.split()[1]) + 1
        )


def test_a_wait_after_no_change_leaves_the_caches_alone(lab):
    assert H1 in strictly(lab, f"ping -qc1 {H1} >/tmp/out; sleep 0.01; ip neigh").output


def test_a_capture_shows_the_commands_own_packets_and_none_of_the_probes(lab):
    capture = "tcpdump --immediate-mode -c2 -ni r0-eth1 icmp 2>/tmp/log &"
    capture += " until grep -qs listening /tmp/log; do sleep 0.02; done"
    result = strictly(lab, f"{capture}; {OFF}; sleep 0.01; {ON}; ping -qc1 -s 77 {H1} >/tmp/out; wait")
    assert [line.split()[-1] for line in result.output.splitlines()] == ["85", "85"]


def test_counters_count_only_the_commands_own_test(lab):
    count = f"iptables -I OUTPUT -p icmp; iptables -Z; ping -qc1 {H1} >/tmp/out; iptables -vS OUTPUT"
    assert "-p icmp -c 1 84" in strictly(lab, f"{count}; iptables -F OUTPUT").output


def test_a_command_that_needs_too_many_probes_is_ended(lab):
    loop = "for n in $(seq 200); do ip route add 9.9.8.$n dev lo; echo $n; sleep 0.0001; done"
    result = strictly(lab, loop)
    *counted, _, reason = result.output.splitlines()
    assert (counted[-1], result.exit_code, result.timed_out) == (str(PROBES_IN_A_STEP), 137, False)
    assert reason.startswith("[stopped: the command changed the network")


@pytest.mark.slow
def test_the_verdicts_hold_with_the_cores_busy(lab):
    burners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(4)]
    try:
        for _ in range(6):
            assert ACROSS in lost(strictly(lab, f"{OFF}; sleep 0.001; {ON}"))
            assert not strictly(lab, f"sleep 9 & {OFF}; ticket a; timeout 9 ip route | cat; {ON}").meanwhile
    finally:
        for burner in burners:
            burner.kill()
            burner.wait()
