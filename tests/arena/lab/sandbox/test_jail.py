"""An agent has a real shell on the nodes, and nothing else."""

import os
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

import pytest
import rig
from places import ROOT
from rig import DEAF_FLOWS, FIX, H1, deaf_office, start, wrong

import arena
from arena.lab.limits import DISK_BYTES, OUTPUT_BYTES, PROCESSES
from arena.protocol import Command


@pytest.fixture
def episode():
    """Whatever the test does in it, the episode goes on and can be won."""
    with start(deaf_office()) as episode:
        yield episode
        assert wrong(episode.observation) == DEAF_FLOWS
        episode.step(FIX)
    assert episode.record.outcome == "success"


def output(episode, command, machine="h4"):
    return episode.step(Command(machine, command)).output


@pytest.mark.parametrize(
    ("command", "exit_code", "printed"),
    [
        ("cat", 0, ""),
        ("sudo -n A=b printenv A", 0, "b"),
        ("echo 'open", 2, "unexpected EOF"),
        ("echo bye; exit 7", 7, "bye"),
        ("--version", 127, "not found"),
        ("kill -9 $$", 137, ""),
        ("sleep 999 & echo left", 0, "left"),
        ("exec >&- 2>&-; sleep 0.1", 0, ""),
        (r"printf 'a\0\377b'", 0, "a\ufffd\ufffdb"),
    ],
)
def test_an_awkward_command_ends_by_itself(episode, command, exit_code, printed):
    seen = episode.step(Command("h4", command))
    assert (seen.exit_code, seen.timed_out) == (exit_code, False)
    assert printed in seen.output


@pytest.mark.parametrize(
    "command", ["yes", "sleep 999", "cat /dev/urandom", "trap '' INT TERM; sleep 999", "kill -STOP $$"]
)
def test_an_endless_command_is_stopped_and_the_episode_goes_on(command):
    with start(deaf_office(), command_seconds=0.3) as episode:
        seen = episode.step(Command("h4", command))
    assert (seen.timed_out, seen.done, wrong(seen)) == (True, False, DEAF_FLOWS)
    assert seen.exit_code in (130, 137)
    assert len(seen.output.encode()) <= OUTPUT_BYTES
    assert episode.record.steps[0].command_seconds < 10


@pytest.mark.parametrize("middle", ["seq 99999", "head -c 9000 /dev/zero", "yes € | head -n 9000"])
def test_long_output_keeps_its_head_and_tail(episode, middle):
    text = output(episode, f"echo first; {middle}; echo last")
    assert OUTPUT_BYTES - 100 < len(text.encode()) <= OUTPUT_BYTES
    assert (text[:6], text[-5:], text.count("[... cut")) == ("first\n", "last\n", 1)


def test_output_of_exactly_the_limit_is_whole(episode):
    assert output(episode, f"yes | head -c {OUTPUT_BYTES}") == "y\n" * (OUTPUT_BYTES // 2)


def test_processes_are_capped():
    # sh gives up at the first fork that fails, where bash would retry.
    crowd = f"sh -c 'for n in $(seq {2 * PROCESSES}); do sleep 60 & echo started; done'"
    with start(deaf_office()) as episode:
        assert PROCESSES // 2 < output(episode, crowd).count("started") <= PROCESSES + 32
        assert episode.step(FIX).exit_code == 0


def test_a_process_that_grows_without_end_is_stopped(episode):
    seen = episode.step(Command("h4", "tail /dev/zero"))
    # Its own limit and the watch on the whole command are the same size, so either may come first.
    assert "memory" in (seen.error or seen.output)
    assert (seen.exit_code in (1, 137), seen.timed_out) == (True, False)


def test_memory_is_capped_over_all_the_processes_of_a_command(episode):
    hoard = "for n in 1 2 3 4; do dd if=/dev/zero bs=200M count=1 | sleep 60 & done; wait"
    seen = episode.step(Command("h4", hoard))
    assert "512 MiB" in seen.error
    assert not seen.timed_out


def test_a_full_disk_stops_only_writing_on_that_node(episode):
    assert "No space left" in output(episode, f"head -c {2 * DISK_BYTES} /dev/zero >/tmp/big")
    assert output(episode, "iptables -S INPUT") == "-P INPUT ACCEPT\n"
    assert output(episode, "echo room >/tmp/note; cat /tmp/note", "h1") == "room\n"


@pytest.mark.parametrize("wreck", ["rm -rf {etc,root,run,tmp,var}/*", "chmod 0 etc root run tmp var"])
def test_wrecking_a_nodes_files_does_not_stop_its_shell(episode, wreck):
    assert episode.step(Command("h4", f'[ "$(</etc/hostname)" = h4 ] && cd / && {wreck}')).exit_code == 0
    assert "default via" in output(episode, "ip route")


def test_files_last_on_their_own_node_and_processes_do_not_last(episode):
    output(episode, "echo kept | tee /tmp/a /etc/a ~/a; setsid nohup nc -l 999 >/dev/null 2>&1 & sleep 0.1")
    assert output(episode, "cat /tmp/a /etc/a a; pgrep -x nc; ss -Hltn sport = 999") == "kept\n" * 3
    assert output(episode, "ls /tmp /root | grep -c '^a$'", "h1") == "0\n"


@pytest.mark.parametrize(
    ("machine", "devices"), [("h4", "h4-eth0 lo"), ("s1", "br0 lo s1-eth1 s1-eth2 s1-eth3")]
)
def test_a_switch_is_jailed_like_a_host(episode, machine, devices):
    names = "ip -o link | awk -F'[:@ ]+' '{print $2}' | sort | xargs"
    assert output(episode, f"hostname; ls /sys/class/net | xargs; {names}", machine).splitlines() == [
        *(machine, devices, devices)
    ]
    assert output(episode, "exec ps -e -o comm=", machine).split() == ["bwrap", "ps"]
    network_only = 1 << 10 | 1 << 12 | 1 << 13  # NET_BIND_SERVICE, NET_ADMIN, NET_RAW
    status = dict(row.split(":\t") for row in output(episode, "cat /proc/self/status", machine).splitlines())
    assert {int(status[key], 16) for key in ("CapEff", "CapPrm")} == {network_only}
    assert status["NoNewPrivs"] == "1"  # so no program can gain more
    assert episode.step(Command(machine, "unshare --user true")).exit_code == 1


def test_only_the_nodes_own_settings_are_writable(episode):
    host_wide = (
        "/proc/sys/{kernel,vm,fs,user}/* /proc/sysrq-trigger /proc/irq/* /proc/sys/net/core/*_max_backlog "
        "/proc/sys/net/{core/rmem_max,netfilter/nf_conntrack_max,ipv4/neigh/default/gc_thresh3} "
        "/sys/* / /usr /usr/bin /usr/bin/bash /usr/local/sbin /usr/local/etc/* /dev"
    )
    own = "/proc/sys/net/ipv4/ip_forward"
    assert output(episode, f"for f in {host_wide} {own}; do test -w $f && echo $f; done").split() == [own]


def test_the_jail_shows_neither_the_users_files_nor_the_fault(episode, tmp_path):
    private = [tmp_path, Path(arena.__file__), Path(rig.__file__), "/home", "/nodes", "/etc/shadow"]
    assert output(episode, f"ls -d {' '.join(map(str, private))} 2>/dev/null") == ""
    assert output(episode, "find /root /tmp /run -mindepth 1") == ""
    traces = f"icmp_echo_ignor[e]|by_han[d]|{deaf_office().id[:-1]}[0-9a-f]"
    places = "/etc /root /run /tmp /var /proc/[0-9]*/{cmdline,environ,mountinfo}"
    assert output(episode, f"grep -rlsE '{traces}' {places}") == ""


def test_tcpdump_works(episode):
    pings = f"while sleep 0.05; do ping -c1 {H1}; done >/dev/null"
    text = output(episode, f"{pings} & tcpdump -nc1 --immediate-mode -i h4-eth0 icmp")
    assert "ICMP echo" in text


PRELUDE = f"import sys; sys.path.insert(0, {str(Path(rig.__file__).parent)!r}); from rig import *\n"


def in_a_new_process(code, *wrapper, **environment):
    """It starts a warm process of its own."""
    done = subprocess.run(
        [*wrapper, sys.executable, "-c", PRELUDE + code],
        env=os.environ | environment,
        cwd="/",
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_jail_inherits_neither_secrets_nor_ignored_signals():
    look = r"cat /proc/[0-9]*/environ | tr '\0' '\n'; grep SigIgn /proc/self/status"
    code = f"print(play(deaf_office(), Command('h1', {look!r})).steps[0].output)"
    seen = in_a_new_process(
        code, "sh", "-c", 'trap "" HUP INT QUIT; exec "$@"', "sh", OPENAI_API_KEY="sk-made-up"
    )
    assert "HOME=/root" in seen
    assert "sk-made-up" not in seen
    assert "SigIgn:\t0000000000000000" in seen


def test_killing_the_arena_leaves_no_command_running():
    name = uuid.uuid4().hex

    def wait_until(running):
        deadline = time.monotonic() + 60
        while True:
            found = False
            for entry in Path("/proc").glob("[0-9]*"):
                with suppress(OSError):
                    found |= (entry / "cmdline").read_bytes().startswith(name.encode())
            if found == running:
                return
            assert time.monotonic() < deadline
            time.sleep(0.05)

    code = f"play(deaf_office(), Command('h1', 'exec -a {name} sleep 200'), command_seconds=200)"
    with subprocess.Popen([sys.executable, "-c", PRELUDE + code], cwd="/") as process:
        try:
            wait_until(running=True)
        finally:
            process.kill()
    wait_until(running=False)


# Python or the checkout may lie in a folder that only root can enter. In a private mount namespace, that
# folder is covered by an open one that holds just them, so nothing changes on the host.
AS_A_USER = """
import os, sys
from pathlib import Path
from arena.lab.kernel import linux

linux.unshare(linux.CLONE_NEWNS)
linux.mount("none", "/", flags=linux.MS_REC | linux.MS_PRIVATE)
os.umask(0o022)
needed = {path: os.open(path, linux.O_PATH) for path in sorted(map(Path, sys.argv[1].split(":")))}
for path, descriptor in needed.items():
    for folder in reversed(path.parents):
        if folder.exists() and not folder.stat().st_mode & 0o001:
            linux.mount("tmpfs", folder, "tmpfs", options="mode=755")
    if not path.exists():
        path.mkdir(parents=True)
        linux.mount(f"/proc/self/fd/{descriptor}", path, flags=linux.MS_BIND | linux.MS_REC)
os.setgroups([])
os.setgid(54321)
os.setuid(54321)
os.execv(sys.argv[2], sys.argv[2:])
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="every other test already runs as an ordinary user")
def test_an_ordinary_user_can_run_an_episode():
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("this root cannot make a mount namespace")
    needed = f"{sys.prefix}:{sys.base_prefix}:{ROOT}"
    code = """import os
record = play(deaf_office(), Command("r0", "iptables -F"), Command("h1", "curl -s h3"), FIX)
flushed, called, fixed = record.steps
print(os.getuid(), len(flushed.broke.open), called.output, len(fixed.mended.lost))
"""
    wrapper = (sys.executable, "-c", AS_A_USER, needed)
    assert in_a_new_process(code, *wrapper, HOME="/", TMPDIR="/tmp").split() == ["54321", "3", "ok", "4"]
