"""The tools that send test traffic give true figures, and using them is neither a change nor harm."""

import json
import re
from ipaddress import ip_interface

import pytest
from daemon_networks import network_of
from rig import H1, H2, H3, deaf_office, needs, office, start

from arena.jobs.toolbox import installed_tools
from arena.lab.client import Lab
from arena.lab.read_only import writes_nothing
from arena.lab.sandbox.rootfs import has_program
from arena.protocol import Command

SHAPER = "tc qdisc replace dev r0-eth2 root tbf rate 1mbit burst 3200 limit 60000"  # holds half a second
CUT = f"ip route %s blackhole {H2}"


def having(*programs):
    lacking = [name for name in programs if not has_program(name)]
    return pytest.mark.skipif(bool(lacking), reason=f"this machine lacks {', '.join(lacking)}")


@pytest.fixture(scope="module")
def lab():
    with Lab(*office()) as running:
        running.probe()
        yield running


@pytest.fixture
def shaped(lab):
    needs("tbf")
    assert lab.run(Command("r0", SHAPER)).exit_code == 0
    assert lab.probe().evidence.failing == ()
    yield lab
    lab.run(Command("r0", "tc qdisc del dev r0-eth2 root"))
    lab.probe()


def harmless(lab, machine, command):
    """Its output, after the checks of a strict step in a read-only job."""
    result = lab.run(Command(machine, command), 10, watched=True, strict=True)
    assert (result.changed, result.wrote, result.meanwhile, result.timed_out) == ((), False, (), False)
    assert lab.probe().evidence.failing == ()
    return result.output


def test_the_brief_lists_programs_that_a_machine_has(lab):
    with start(deaf_office()) as episode:
        (listed,) = re.findall(r"^- Every machine has: (.*?)\.", episode.observation.brief, re.MULTILINE)
    assert {"ip", "iptables", "nft"} <= set(listed.split())
    assert lab.run(Command("h1", f"type -P {listed} | wc -l")).output == f"{len(listed.split())}\n"


def test_the_brief_leaves_out_a_program_that_is_missing(monkeypatch):
    monkeypatch.setattr("arena.jobs.toolbox._TOOLS", "ip no-such-program")
    assert installed_tools.__wrapped__() == ("ip",)


@having("fping", "mtr")
def test_fping_and_mtr_find_the_hosts_and_the_hops(lab):
    assert harmless(lab, "h1", "fping -a h2 h3").split() == ["h2", "h3"]
    hops = re.findall(r"\|-- (\S+) +0.0%", harmless(lab, "h1", "mtr -n -c1 -G 0.3 h3"))
    assert hops == ["192.168.1.1", H3]


@having("dig", "host", "nslookup", "busybox")
def test_names_and_leases_are_shown_as_they_are_graded():
    network, intent = network_of("services")
    named = next(flow for flow in intent.flows if flow.at and flow.at.endswith(".test"))
    asking = network[next(flow for flow in intent.flows if flow.protocol == "dhcp").src]
    port = asking.interfaces[0]
    with Lab(network, intent) as lab:
        lab.probe()
        for tool in ("dig +short", "host", "nslookup"):
            assert network[named.dst].ip in harmless(lab, named.src, f"{tool} {named.at}").split()
        lease = harmless(lab, asking.name, f"busybox udhcpc -nqs show-lease -i {port.name}")
    mask = ip_interface(port.address).netmask
    assert f"address {port.ip} mask {mask} gateway {asking.gateway} " in lease


@having("iperf3")
def test_iperf3_measures_a_shaper_against_a_server_that_ends_with_the_step(shaped):
    end = json.loads(harmless(shaped, "h1", "iperf3 -c h3 -t1 -l1K -J"))["end"]
    assert 1e5 < end["sum_received"]["bits_per_second"] < 1.1e6
    assert ":5201" not in shaped.run(Command("h3", "ss -tuln")).output


@having("iperf3")
def test_what_iperf3_leaves_in_a_queue_is_not_taken_for_harm(shaped):
    flood = "exec 3< <(exec iperf3 -c h3 -ub0 -t9 -i0.2 --forceflush); grep -m1 bits/sec <&3; kill -KILL $!"
    harmless(shaped, "r0", flood)
    result = shaped.run(Command("r0", f"{flood}; {CUT % 'add'}; sleep 0.01; {CUT % 'del'}"), strict=True)
    (state,) = result.meanwhile
    assert [flow for flow in state.failing if "h2" not in flow] == []


@having("iperf3")
def test_iperf3_still_has_its_server_after_a_change_has_been_measured(lab):
    result = lab.run(Command("r0", f"{CUT % 'add'}; iperf3 -c {H3} -n1K && {CUT % 'del'}"), strict=True)
    assert (result.exit_code, len(result.meanwhile), lab.probe().evidence.failing) == (0, 1, ())


@having("iperf3")
@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("-s -D", "none is needed"),
        ("-c h3 -p 80", "port 80 is in use on h3"),
        ("--client h3 --port 53", "port 53 is in use on h3"),
        ("-c h3 -p '1;id'", "a port from 1 to 65535"),
        ("-c 192.168.2.7", "use a machine's name"),
        ("-c 2001:db8::1", "use a machine's name"),
        ("-c h9", "cannot resolve h9"),
    ],
)
def test_iperf3_says_why_it_has_no_server(lab, flags, reason):
    (line,) = harmless(lab, "h1", f"iperf3 {flags}").splitlines()
    assert reason in line


def test_iperf3_is_spared_the_watch_only_without_flags_that_write():
    assert writes_nothing("iperf3 -c h3 -Ru -b 10M -t1 | tail -3", ())
    assert not writes_nothing("iperf3 -c h3 -R -F /etc/hosts", ())
    assert not writes_nothing("iperf3 -c h3 --logfile /etc/hosts", ())


@having("tcpdump", "ping")
def test_dmesg_shows_nothing_of_the_hosts_and_what_it_advises_works(lab):
    advice = lab.run(Command("h3", "dmesg -T")).output
    target, reading = re.search(r"`(-j NFLOG.*?)`.* `timeout 3 (.*?)`$", advice).groups()
    assert lab.run(Command("h3", "head -c1 /proc/kmsg || head -c1 /dev/kmsg || /bin/dmesg")).exit_code
    if lab.run(Command("h3", f"iptables -I INPUT -p icmp {target}")).exit_code:
        pytest.skip("this kernel lacks NFLOG")
    seen = lab.run(Command("h3", f"ping -qi0.05 {H1} & {reading} -c1; iptables -D INPUT 1")).output
    assert f"IP {H1} > {H3}: ICMP echo reply" in seen


def test_sysctl_loads_none_of_the_hosts_defaults(lab):
    assert "lib/sysctl.d" not in harmless(lab, "h1", "sysctl --system")
