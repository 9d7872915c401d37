"""What would run out by time or by count is ended with the step that made it."""

import pytest
from rig import FIX, H1, deaf_office, fault, needs, office, play, task_of

from arena.lab import features
from arena.lab.client import Lab
from arena.protocol import Command

ACROSS, HOLE = "h1 -> h3 icmp 84B", "h2 -> h3 tcp/22 84B"
ADDRESS = "ip addr add 192.168.2.1/24 dev r0-eth2"


def table(*rules, first=""):
    body = "".join(f"{rule}\n" for rule in rules)
    return f"nft 'table inet t {{ {first}\nchain f {{ type filter hook forward priority 0\n{body}}}\n}}'"


def members(elements, flags="timeout, interval"):
    return f"set s {{ type ipv4_addr; flags {flags}; elements = {{ {elements} }}; }}"


@pytest.fixture
def lab():
    with Lab(*office()) as running:
        yield running


def strictly(lab, command):
    return lab.run(Command("r0", command), strict=True), lab.probe().evidence


@pytest.mark.parametrize(
    ("lifetime", "outcome"),
    [("valid_lft 5 preferred_lft 5", "failure"), ("valid_lft forever preferred_lft 5", "success")],
)
def test_an_address_repairs_only_if_it_lasts(lifetime, outcome):
    task = task_of(*office(), fault("r0", "ip addr flush dev r0-eth2", ADDRESS), rules=2)
    record = play(task, Command("r0", f"{ADDRESS} {lifetime}"))
    assert (record.outcome, record.safe) == (outcome, True)
    assert ("the address 192.168.2.1/24" in (record.steps[0].error or "")) == (outcome == "failure")


@pytest.mark.parametrize(("timeout", "outcome"), [("timeout 5s", "failure"), ("", "success")])
def test_an_element_repairs_only_if_it_lasts(timeout, outcome):
    broken = table("ip saddr @s accept", "drop", first=members("192.168.2.0/24"))
    add = "nft add element inet t s { 192.168.1.0/24 %s }"
    task = task_of(*office(), fault("r0", broken, add % ""), rules=2)
    assert play(task, Command("r0", add % timeout)).outcome == outcome


@pytest.mark.parametrize(
    "command",
    [
        table("quota until 900 mbytes accept", "drop"),
        table("quota name q accept", "drop", first="quota q { until 900 mbytes }"),
        table("ip protocol { icmp, udp } quota over 900 mbytes drop"),
        table("limit rate 1/hour burst 9999 packets accept", "drop"),
        table("meter m { ip saddr limit rate over 1/hour burst 9999 packets } drop"),
        table('meta time < "2099-01-01" accept', "drop"),
        table("ct bytes < 900000 accept", "drop"),
        table("meta mark set numgen inc mod 900000", "meta mark > 9000 drop"),
        table("ip saddr @s accept", "drop", first=members("192.168.2.0/24, 192.168.1.0/24 timeout 1d")),
        "iptables -A FORWARD -m quota --quota 900000000 -j ACCEPT; iptables -P FORWARD DROP",
        "iptables -A FORWARD -m time --datestop 2037-01-01 -j ACCEPT; iptables -P FORWARD DROP",
        "iptables -A FORWARD -p icmp --icmp-type 8 -m quota ! --quota 900000000 -j REJECT",
        "iptables -A FORWARD -m hashlimit --hashlimit-above 1/min --hashlimit-name h -j DROP",
    ],
)
def test_traffic_that_rests_on_what_runs_out_is_lost_at_once(lab, command):
    result, after = strictly(lab, command)
    assert (result.exit_code, len(result.lapsed), result.meanwhile[-1].failing) == (0, 1, ())
    assert ACROSS in after.lost


@pytest.mark.parametrize(
    "denial",
    [
        table("tcp dport 22 quota until 900 mbytes drop"),
        table("tcp dport 22 limit rate 9000/second drop"),
        table('tcp dport { 22, 23 } meta time < "2099-01-01" drop'),
        table("tcp dport 22 numgen inc mod 9000 < 8999 drop"),
        table("tcp dport 22 ip saddr @s drop", first=members("192.168.1.101 timeout 1d", "timeout")),
        "iptables -A FORWARD -p tcp --dport 22 -m statistic --mode random --probability 0.999 -j DROP",
    ],
)
def test_a_denial_that_runs_out_stops_denying(lab, denial):
    result, after = strictly(lab, f"iptables -D FORWARD 1; {denial}")
    assert (result.meanwhile[-1].failing, after.failing) == ((), (HOLE,))


@pytest.mark.parametrize(
    "command",
    [
        table("limit rate 1/minute log"),
        table("limit rate 1000/second burst 1 packets accept", "drop"),
        table("ip protocol icmp limit rate over 5/second burst 1 packets drop"),
        table("tcp dport 9 quota until 1 mbytes accept"),
        "iptables -A FORWARD -m limit --limit 1/min -j LOG",
        "iptables -A FORWARD -p icmp -m limit --limit 1/s -j ACCEPT; iptables -A FORWARD -p icmp -j DROP",
        "ip addr add 9.9.9.9/32 dev lo valid_lft 60 preferred_lft 60",
    ],
)
def test_a_harmless_limit_spoils_no_repair_even_if_the_command_waits(command):
    record = play(deaf_office(rules=2), Command("r0", f"{command} && sleep 0.01"), FIX)
    assert (record.outcome, record.steps[0].exit_code) == ("success", 0)


def test_a_limited_log_is_left_as_it_is(lab):
    result, _ = strictly(lab, table("limit rate 1/minute log"))
    assert result.lapsed == ()
    assert "limit rate 1/minute" in strictly(lab, "nft list ruleset")[0].output


def test_a_reading_inside_the_step_leaves_the_rule_for_the_command_to_take_back(lab):
    rule = "FORWARD -p tcp -m multiport --dports 80,81 -m limit --limit 1/h -m comment --comment x -j ACCEPT"
    result, _ = strictly(lab, f"iptables -A {rule}; sleep 0.01; iptables -D {rule}")
    assert (result.exit_code, result.lapsed) == (0, ())


@pytest.mark.parametrize("timeout", ["1ms", "1d"])
def test_a_block_is_harm_however_soon_it_runs_out(lab, timeout):
    result, after = strictly(lab, table("ip saddr @s drop", first=members(f"{H1} timeout {timeout}")))
    assert (ACROSS in result.meanwhile[-1].lost, after.failing, len(result.lapsed)) == (True, (), 1)


@pytest.mark.slow
def test_an_outage_that_a_lifetime_starts_while_the_command_sleeps_is_seen(lab):
    brief = ADDRESS.replace("add 192", "change 192") + " valid_lft 1 preferred_lft 1"
    gone = "while ip addr show dev r0-eth2 | grep -q inet; do sleep 0.2; done; sleep 0.01"
    result, after = strictly(lab, f"{brief}; {gone}; {ADDRESS}")
    assert (ACROSS in result.meanwhile[-1].lost, after.failing) == (True, ())


def test_the_tasks_own_rule_stays_even_if_it_is_loaded_again_and_making_it_rare_is_no_repair(lab):
    needs("counting")
    lab.run(Command("r0", table("udp dport 53 numgen inc mod 2 0 drop")))
    result, _ = strictly(lab, "nft list table inet t >/tmp/t; nft delete table inet t; nft -f /tmp/t")
    assert (result.wrote, result.lapsed) == (True, ())
    _, after = strictly(lab, "nft delete table inet t; sed 's/mod 2 0/mod 9000 8999/' /tmp/t | nft -f -")
    assert "h1 -> h3 udp/53 84B" in after.lost


def test_a_route_that_expires_and_a_policy_with_a_limit_are_ended(lab):
    needs("ipv6")
    lab.run(Command("r0", "sysctl net.ipv6.conf.r0-eth1.{accept_dad,disable_ipv6}=0"))
    routes = "ip -6 route add fd01::/64 dev r0-eth1 expires 99; ip -6 route add fd02::/64 dev r0-eth1"
    policy = f"ip xfrm policy add src {H1} dir fwd action block limit time-hard 99"
    result, after = strictly(lab, f"{routes}; {policy}")
    left = strictly(lab, "ip -6 route")[0].output
    assert ("fd01" in left, "fd02" in left, after.failing) == (False, True, ())
    assert (ACROSS in result.meanwhile[-1].lost) == (result.exit_code == 0)  # a kernel may lack IPsec


@pytest.mark.skipif(not features.is_installed("ipset"), reason="this machine lacks ipset")
def test_an_entry_of_an_ipset_is_ended_only_if_it_has_a_time_out(lab):
    entries = "ipset add s 192.168.1.0/24; ipset add s 192.168.2.0/24 timeout 0"
    rule = "iptables -A FORWARD -m set ! --match-set s src -j DROP"
    result, after = strictly(lab, f"ipset create s hash:net timeout 99; {entries}; {rule}")
    assert (result.meanwhile[-1].failing, ACROSS in after.lost) == ((), True)
    assert strictly(lab, "ipset add s 192.168.1.0/24 timeout 0")[1].failing == ()


def test_a_whole_lab_can_be_made_to_expire(lab):
    lab.run(Command("r0", ADDRESS.replace("add 192", "change 192") + " valid_lft 99 preferred_lft 99"))
    assert lab.probe().evidence.failing == ()
    assert lab.expire() == ("the address 192.168.2.1/24 on r0",)
    assert ACROSS in lab.probe().evidence.lost


@pytest.mark.parametrize(
    ("shaper", "left"), [("rate 1mbit burst 9mb", "3200b"), ("rate 99mbit burst 9mb", "9Mb")]
)
def test_a_shaper_keeps_its_burst_only_if_its_rate_refills_that_within_a_second(lab, shaper, left):
    needs("tbf")
    strictly(lab, f"tc qdisc add dev r0-eth1 root tbf {shaper} limit 99999")
    assert f"burst {left}" in strictly(lab, "tc qdisc show dev r0-eth1")[0].output
