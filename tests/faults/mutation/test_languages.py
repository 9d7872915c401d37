"""On configuration that no generator of ours would write."""

import subprocess
from collections import Counter
from random import Random

import pytest
from diamond import diamond

from arena.faults.mutation import words
from arena.faults.mutation.mistakes import chances
from arena.faults.mutation.mutation import Mutation
from arena.faults.mutation.survey import Survey
from arena.lab.client import Lab
from arena.protocol import Command

FLUSH_LEFT = """\
! as people type it
ip prefix-list OWN seq 5 permit 10.1.0.0/24
ip prefix-list OWN seq 10 permit 10.2.0.0/16 le 24
ip prefix-list UNUSED seq 5 permit 10.1.0.0/24
router bgp 64512
neighbor 10.0.0.2 remote-as 64513
neighbor 10.0.0.2 password s3cret
neighbor 10.0.0.2 ttl-security hops 1
!
neighbor 10.0.1.2 remote-as 64514
address-family ipv4 unicast
network 10.1.0.0/24
neighbor 10.0.0.2 route-map OUT out
neighbor 10.0.1.2 route-map OUT out
exit-address-family
route-map OUT permit 10
match ip address prefix-list OWN
set community 64512:100 additive
!
route-map OUT deny 20
!
ip route 10.2.0.0/24 10.0.1.2
"""
NFT = """\
table inet filter
delete table inet filter
table inet filter {
\tset staff {
\t\ttype ipv4_addr
\t\tflags interval
\t\telements = { 10.1.0.0/24, 10.2.0.0/24 }
\t}
\tchain forward {
\t\ttype filter hook forward priority 0; policy drop;
\t\tct state established,related accept
\t\tip saddr @staff udp dport { 7, 9 } accept comment "echo & discard, 24/7"
\t\tiifname "eth0" ip daddr 10.1.0.2 drop
\t}
}
"""
IPTABLES = """\
*mangle
:FORWARD ACCEPT [0:0]
:MARKS - [0:0]
-A FORWARD -s 10.1.0.0/24 -j MARKS
-A MARKS -p udp -m udp --dport 7 -j RETURN
-A MARKS -d 10.2.0.2/32 -j MARK --set-mark 5
COMMIT
"""
FILES = {"/etc/frr/frr.conf": FLUSH_LEFT, "/etc/nftables.conf": NFT, "/etc/iptables/rules.v4": IPTABLES}
SETUP = """\
nft -f /etc/nftables.conf
iptables-restore /etc/iptables/rules.v4
ip route add 10.2.0.0/24 via 10.0.1.2 table 5
ip rule add pref 50 fwmark 5 lookup 5
ip link add vx5 type vxlan id 5 local 10.9.9.1 dstport 4789
ip link set vx5 mtu 1400 up
"""
RUNNING = """vtysh -c 'show running-config'; nft -s list ruleset 2>/dev/null; ip route show table 5; ip rule
ip -o link | cut -d ' ' -f 2-5 | sort; ip -d link show vx5 | grep -o 'vxlan id .* dstport [0-9]*'
sysctl net.ipv4.ip_forward"""


def surveyed():
    network, intent = diamond()
    files = FILES | {"/etc/frr/daemons": "bgpd=yes\n"}
    return Survey(network.replacing(network["west"], files=files, setup=SETUP), intent), intent


def mutations(survey, seed):
    rng = Random(seed)
    made = (Mutation(survey, *each[:2], each.make(rng)) for each in chances(survey, "west"))
    return [each for each in made if each.edits]


@pytest.mark.parametrize(
    ("line", "shape", "values"),
    [
        ("neighbor SPINES route-map rm_in in", "neighbor route-map in", "SPINES rm_in in"),
        (
            "ip prefix-list pl seq 5 deny 10.0.0.0/8 le 24",
            "ip prefix-list deny",
            "pl 5 deny 10.0.0.0/8 le 24",
        ),
        ("ip ospf message-digest-key 1 md5 d8ff6e", "ip ospf message-digest-key md5", "1 d8ff6e"),
        ("address-family l2vpn evpn", "address-family l2vpn evpn", ""),
        ("match ip address prefix-list own", "match ip address prefix-list", "own"),
    ],
)
def test_values_are_told_from_keywords(line, shape, values):
    assert (words.shape(line), [each.text for each in words.values(line)]) == (shape, values.split())


def test_sections_are_found_without_indentation_and_a_list_that_nothing_uses_is_no_target():
    survey, _ = surveyed()
    sections = {line.text: line.section for line in survey.lines["west"]}
    assert sections["neighbor 10.0.1.2 remote-as 64514"] == ("router bgp 64512",)
    assert sections["network 10.1.0.0/24"] == ("router bgp 64512", "address-family ipv4 unicast")
    assert sections["ip route 10.2.0.0/24 10.0.1.2"] == ()
    subjects = {line.subject for line in survey.targets("west")}
    assert {"ip prefix-list OWN", "nftables set staff", "iptables chain MARKS", "ip rule"} <= subjects
    assert "ip prefix-list UNUSED" not in subjects


def test_a_line_that_would_make_a_session_flap_by_the_real_clock_is_no_target():
    survey, _ = surveyed()
    assert not [line for line in survey.targets("west") if "ttl-security" in line.text]


@pytest.mark.parametrize("seed", range(2))
def test_the_edit_of_a_file_changes_just_the_lines_that_it_names(seed, tmp_path):
    survey, _ = surveyed()
    made = [each for each in mutations(survey, seed) if each.lines[0].path]
    assert len(made) > 80
    assert [each.edits for each in made] == [e.edits for e in mutations(survey, seed) if e.lines[0].path]
    for mutation in made:
        line, file = mutation.lines[0], tmp_path / "file"
        file.write_text(FILES[line.path])
        subprocess.run(
            ["bash", "-c", line.language.saving(mutation.edits).replace(line.path, str(file))], check=True
        )
        before = Counter(FILES[line.path].split())
        for was, now in mutation.edits:
            before.subtract(" ".join((was.text, *(was.body or ()) * (not now))).split() if was else ())
            before.update(now.text.split() if now else ())
        after = Counter(file.read_text().split())
        assert after - Counter("!" * 9) == before - Counter("!" * 9), mutation.cause


def test_a_mutation_of_each_template_changes_the_running_machine_and_is_taken_back_whole():
    survey, intent = surveyed()
    one_of_each = {each.template: each for each in mutations(survey, 0) if each.machines == ["west"]}
    made = Counter()
    with Lab(survey.network, intent) as lab:
        lab.probe()
        healthy = lab.run(Command("west", RUNNING)).output
        for mutation in Random(0).sample(list(one_of_each.values()), 30):
            is_refused = any(lab.run(command).exit_code for command in mutation.doing)
            if not is_refused and lab.run(Command("west", RUNNING)).output != healthy:
                made[mutation.lines[0].language.name] += 1
            for command in mutation.resetting if is_refused else mutation.undoing:
                lab.run(command)
            assert sorted(lab.run(Command("west", RUNNING)).output.split("\n")) == sorted(
                healthy.split("\n")
            ), mutation.cause
    assert made.keys() == {"FRR", "nftables", "iptables", "ip"}
    assert made.total() >= 22
