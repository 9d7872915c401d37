"""systemctl, journalctl and the other programs that tell of daemons: each is right, or says what to use."""

import pytest
from daemon_networks import network_of, routed_and_named, running
from rig import needs

from arena.lab.client import Lab
from arena.lab.read_only import writes_nothing
from arena.protocol import Command
from arena.topologies.designs.base import DESIGNS

pytestmark = pytest.mark.slow
NAMES = " --no-legend | cut -d. -f1 | xargs"


def runner(lab, usual):
    def run(command, machine=usual):
        result = lab.run(Command(machine, command))
        return result.exit_code, result.output.strip()

    return run


@pytest.fixture(scope="module")
def lab():
    """r1 runs dnsmasq and FRR, and r3 nothing. Each test leaves it healthy."""
    needs("frr", "dnsmasq")
    with Lab(*routed_and_named()) as started:
        started.probe()
        yield started


@pytest.fixture
def run(lab):
    return runner(lab, "r1")


@pytest.mark.parametrize(
    ("command", "code", "output"),
    [
        (f"systemctl --failed{NAMES}", 0, ""),
        (f"systemctl list-units --state=inactive{NAMES}", 0, ""),
        (f"systemctl --state running -t service{NAMES}", 0, "dnsmasq frr"),
        (f"systemctl list-units --type=timer{NAMES}", 0, ""),
        (f"systemctl list-units 'f*'{NAMES}", 0, "frr"),
        ("systemctl list-unit-files --no-legend frr.service | xargs", 0, "frr.service enabled"),
        ("systemctl is-failed frr", 1, "active"),
        ("systemctl -q is-active frr", 0, ""),
        ("systemctl is-system-running", 0, "running"),
        ("systemctl show frr -p ActiveState,SubState", 0, "ActiveState=active\nSubState=running"),
        ("systemctl show --value -p UnitFileState frr", 0, "enabled"),
        ("systemctl cat dnsmasq | grep -c conf-file=/etc/dnsmasq.conf", 0, "1"),
        ("service --status-all | xargs", 0, "[ + ] dnsmasq [ + ] frr"),
        ("/usr/lib/frr/frrinit.sh status | grep -cE 'active .running|Process: bgpd'", 0, "2"),
        ("/etc/init.d/dnsmasq status >/dev/null", 0, ""),
        ("pgrep ospfd", 1, ""),
        ("pgrep bgp 2>&1 | grep -o 'running.*: bgpd' | cut -c -7", 0, "running"),
        ("pidof zebra 2>/dev/null", 0, ""),
        ("sleep 9 & ps -p $! -o pid= 2>/dev/null | wc -l", 0, "1"),
        ("ps ax 2>&1 >/dev/null | grep -ow -e zebra -e dnsmasq | xargs", 0, "dnsmasq zebra"),
        ("ss -tln 2>&1 >/dev/null", 0, ""),
    ],
)
def test_a_question_gets_the_true_answer_and_changes_nothing(lab, command, code, output):
    result = lab.run(Command("r1", command), watched=True, strict=True)
    assert (result.exit_code, result.output.strip()) == (code, output)
    assert (result.changed, result.wrote, result.meanwhile) == ((), False, ())


@pytest.mark.parametrize(
    ("machine", "command", "advice"),
    [
        ("r1", "systemctl --dry-run stop frr", "use status"),
        ("r1", "systemctl --user stop frr", "use status"),
        ("r1", "systemctl mask frr", "use status"),
        ("r1", "systemctl --state=flapping", "use active"),
        ("r1", "systemctl show -p MainPID frr", "ActiveState"),
        ("r1", "/usr/lib/frr/frrinit.sh restart bgpd", "systemctl"),
        ("r1", "/usr/lib/frr/watchfrr.sh restart bgpd", "systemctl"),
        ("r1", "pkill -HUP dnsmasq", "systemctl reload"),
        ("r1", "journalctl -k", "NFLOG"),
        ("r1", "journalctl -p err", "-g"),
        ("r1", "journalctl -b -1", "use -u"),
        ("r1", "journalctl --since whenever", "5 min ago"),
        ("r1", "journalctl -u bgpd", "This machine has: dnsmasq frr"),
        ("r3", "systemctl status frr", "no units"),
        ("r3", "vtysh -c 'show ip route'", "ip route"),
        ("r3", "resolvectl status", "/etc/resolv.conf"),
        ("r3", "hostnamectl", "hostname`"),
        ("r3", "networkctl", "ip link"),
        ("r3", "ifup lo", "ip link"),
        ("r3", "uptime", "share one kernel"),
    ],
)
def test_what_is_not_supported_does_nothing_and_says_in_a_line_what_to_use(lab, machine, command, advice):
    result = lab.run(Command(machine, command), watched=True)
    (line,) = result.output.splitlines()
    assert (result.exit_code != 0, advice in line, result.changed) == (True, True, ())


def test_listing_sockets_by_process_says_whose_it_cannot_name(run):
    note, *table = run("ss -tulnp")[1].splitlines()
    assert "systemctl status" in note
    assert any(":53 " in line for line in table)


def test_a_unit_has_failed_from_a_bad_start_to_a_good_one(run):
    assert run("echo nonsense >>/etc/dnsmasq.conf; systemctl restart dnsmasq")[0] == 1
    assert run(f"systemctl --failed{NAMES}; systemctl is-failed dnsmasq") == (0, "dnsmasq\nfailed")
    assert (
        run("systemctl is-system-running; service --status-all | xargs")[1]
        == "degraded\n[ - ] dnsmasq [ + ] frr"
    )
    code, status = run("systemctl status dnsmasq")
    assert (code, "Active: failed" in status, "bad option" in status) == (3, True, True)
    assert run("systemctl reset-failed; systemctl is-active dnsmasq") == (3, "inactive")
    assert run("sed -i /nonsense/d /etc/dnsmasq.conf; /etc/init.d/dnsmasq start") == (0, "")
    assert run("service dnsmasq stop; systemctl is-failed dnsmasq; service dnsmasq start") == (0, "inactive")


def test_the_journal_shows_the_lines_that_its_flags_ask_for(run):
    lines = "2001/02/03 04:05:06 one\\n  more\\nFeb  3 04:05:07 Two\\n2999-01-01T00:00:00.5Z|three\\n"
    run(f"printf '{lines}' >/var/log/dnsmasq/dnsmasq.log")
    assert run("journalctl -xeu dnsmasq -n 2 -r | grep -o '[A-Za-z]*$' | xargs")[1] == "three Two"
    assert run("journalctl -u dnsmasq.service --since 2001-02-04 | wc -l")[1] == "2"
    assert run("journalctl -u dnsmasq --since 2001-02-03 -b | wc -l")[1] == "4"
    assert run("journalctl -u dnsmasq -S '2998-01-01 10:00' | cut -d'|' -f2")[1] == "three"
    assert (
        run("journalctl -g '\\btwo|more$' -u dnsmasq | wc -l; journalctl -g TWO")[1] == "2\n-- No entries --"
    )
    assert run("journalctl --since -1h -n1 | cut -d'|' -f2")[1] == "three"  # one of both units' lines
    assert "Started frr.service" in run("journalctl --since '1 hour ago' -g systemd")[1]
    appending = "while sleep 0.05; do echo four >>/var/log/dnsmasq/dnsmasq.log; done"
    assert run(f"{appending} & grep -m1 four < <(journalctl -fn0 -u dnsmasq)")[1] == "four"


def test_frrs_own_script_restarts_it_through_the_service_manager(lab):
    result = lab.run(Command("r1", "/usr/lib/frr/frrinit.sh restart"), watched=True, strict=True)
    assert (result.exit_code, "units" in result.changed) == (0, True)
    assert "h1 -> h2 icmp 84B" in result.meanwhile[0].lost
    assert lab.probe().evidence.failing == ()


def test_open_vswitchs_tools_answer_on_its_switches_and_point_elsewhere_on_other_machines():
    network, intent = network_of("sdn")
    with Lab(network, intent) as lab:
        lab.probe()
        run = runner(lab, running(network, "openvswitch-switch").name)
        assert "Process: ovs-vswitchd" in run("/usr/share/openvswitch/scripts/ovs-ctl status")[1]
        assert "Open_vSwitch" in run("ovs-appctl -T 5 -t ovsdb-server ovsdb-server/list-dbs")[1]
        assert "`ovs-appctl dpctl/show`" in run("ovs-dpctl show")[1]
        assert "port 1:" in run("ovs-appctl dpctl/show")[1]
        for command in ("ovs-vsctl show", "ovs-ofctl dump-flows br0", "ovs-appctl fdb/show br0"):
            code, line = run(command, "h1")
            assert (code, "does not run openvswitch-switch; use `bridge link`" in line) == (1, True)


def test_a_machine_that_boots_has_an_init_script_for_it_and_a_journal_for_each_boot():
    network, intent = network_of("services")
    server = running(network, "dnsmasq").name
    with Lab(DESIGNS["services"].saved(network), intent) as lab:
        lab.probe()
        assert lab.run(Command(server, "/etc/init.d/networking restart")).reloaded
        assert "networking is left out" in runner(lab, server)("systemctl --failed")[1]
        starts = "journalctl -g Starting | wc -l; journalctl -b -g Starting | wc -l"
        assert runner(lab, server)(starts)[1] == "2\n1"


@pytest.mark.parametrize(
    ("command", "is_look"),
    [
        ("systemctl --failed --no-pager", True),
        ("systemctl list-units --type=service --all", True),
        ("systemctl --quiet stop frr", False),
        ("systemctl '--type=service status' stop frr", False),
        ("systemctl --type status stop frr", False),
    ],
)
def test_only_a_verb_that_looks_spares_systemctl_the_watch(command, is_look):
    assert writes_nothing(command, ()) == is_look
