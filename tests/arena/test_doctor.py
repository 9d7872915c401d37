"""`arena doctor` on machines that lack something. Each lack is real, in namespaces of the test's own."""

import re
import shlex
import subprocess
import sys

import pytest
from command_line import ARENA
from places import ROOT
from rig import needs

from arena import doctor
from arena.lab import features
from arena.lab.host import packages

COMMAND = shlex.join(ARENA)
FILTER = """
import errno, os, sys, pyseccomp
rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
rules.add_rule(pyseccomp.ERRNO(getattr(errno, sys.argv[2])), sys.argv[1])
rules.load()
os.execv(sys.argv[3], sys.argv[3:])
"""
# What a preparation may use. `replace` puts a text in a file's place.
PRELUDE = f"""set -e
replace() {{ printf '%b\\n' "$2" >"${{1##*/}}"; chmod +x "${{1##*/}}"; mount --bind "${{1##*/}}" "$1"; }}
hide() {{ for tool; do mount --bind /dev/null "$(PATH=/usr/sbin:/usr/bin:/sbin:/bin type -P $tool)"; done; }}
refuse() {{ launcher=({shlex.quote(sys.executable)} -c {shlex.quote(FILTER)} "$@"); }}
in_the_lab() {{ echo "import sys; 'arena.lab.zygote' in sys.orig_argv and $1" >sitecustomize.py; export PYTHONPATH=$PWD; }}
arena() {{ "${{launcher[@]}}" {COMMAND} "$@"; }}
"""  # noqa: E501


@pytest.fixture
def shell(tmp_path):
    def run(script):
        command = ["unshare", "--map-root-user", "--mount", "bash", "-c", PRELUDE + script]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)

    return run


def complaint(done):
    [line] = [line for line in done.stdout.splitlines() if line.startswith("missing")]
    assert done.returncode == 1
    return line


def seldom(*values):
    return pytest.param(*values, marks=pytest.mark.opt_in)


def test_it_starts_a_network_whatever_the_kernels_version():
    done = subprocess.run(["setarch", "--uname-2.6", *ARENA, "doctor"], capture_output=True, text=True)
    assert done.returncode == 0
    assert "ok       kernel: Linux 2.6." in done.stdout
    assert "ok       network: built 5 nodes" in done.stdout


@pytest.mark.parametrize(
    ("preparation", "words"),
    [
        ("in_the_lab \"delattr(__import__('select'), 'POLLRDHUP')\"", "POLLRDHUP.*error in Python"),
        ("refuse unshare EPERM", "new user namespace.*a seccomp filter"),
        ("echo 3 >/proc/sys/user/max_net_namespaces", "max_net_namespaces is 3, and used up"),
        seldom('in_the_lab "sys.modules.update(mininet=None)"', "mininet.*error in Python"),
        seldom("replace /sbin/ldconfig '#!/bin/sh'; hide ld", "libseccomp 2.5.*install"),
        seldom("echo 0 >/proc/sys/user/max_pid_namespaces", "max_pid_namespaces is 0"),
        seldom("echo 0 >/proc/sys/user/max_ipc_namespaces", "bwrap.*max_ipc_namespaces is 0"),
        seldom("echo 1 >/proc/sys/user/max_user_namespaces; launcher=(unshare -r)", "outside this user"),
        seldom("mount --bind /dev/null /proc/uptime", "/proc/uptime hide a part of /proc.*--privileged"),
        seldom("mkdir -p a/b; mount --rbind / a/b; launcher=(chroot a/b)", "a chroot cannot"),
        seldom("refuse pidfd_open ENOSYS", "pidfd_open.*lacks that"),
        seldom("refuse pidfd_getfd EPERM", "pidfd_getfd.*a seccomp filter"),
        seldom("refuse unshare EINVAL", "built without such namespaces"),
        seldom("ulimit -n 200", "nofile is 200, below 256"),
        seldom("ulimit -n 30", "allows 30 files"),
        seldom("replace /usr/bin/bwrap '#!/bin/sh\\necho Unknown option; exit 1'", "bubblewrap's error"),
        seldom("replace /usr/sbin/nft '#!/lib/gone'", "nft does not start.*reinstall"),
    ],
)
def test_it_names_the_cause(shell, preparation, words):
    assert re.search(words, complaint(shell(f"{preparation}\narena doctor")))


def test_a_tools_failure_is_not_laid_to_the_kernel(shell):
    done = shell("replace $(type -P tc) '#!/bin/sh\\n[ $1 = --version ] || kill -SEGV $$'; arena doctor")
    assert re.match("missing +fifo: .*not the kernel's.*reinstall", complaint(done))


@pytest.mark.parametrize(
    ("preparation", "words"),
    [
        (
            "replace /usr/lib/frr/zebra '#!/bin/sh\\necho zebra version 8.0.1'",
            "8.0.1'; install FRR 8.1 or later",
        ),
        seldom("replace /usr/lib/frr/zebra '#!/bin/sh\\necho zebra version 10.3'", None),
        seldom("hide cc", "no C compiler.*gcc libc6-dev"),
    ],
)
def test_it_says_what_the_routers_lack(shell, preparation, words):
    needs("frr")
    lines = re.findall("limited +frr: .*", shell(f"{preparation}; arena doctor").stdout)
    assert [bool(re.search(words, line)) for line in lines] == [True] * bool(words)


def test_the_remedy_for_a_setting_works_now_and_from_its_file(shell):
    key = "user.max_user_namespaces"  # the namespace's own, so the machine's stays as it is
    forbid = f"sysctl -qw {key}=0"
    [remedy] = re.findall("`(.*)`", complaint(shell(f"{forbid}; arena doctor")))
    assert f"sysctl -w {key}=" in remedy
    done = shell(
        f'sudo() {{ "$@"; }}; mount -t tmpfs none /etc/sysctl.d; {forbid}; {remedy}; unshare -U true\n'
        f"{forbid}; sysctl -p /etc/sysctl.d/*.conf; arena doctor"
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("preparation", ["hide bwrap", "echo 0 >/proc/sys/user/max_user_namespaces"])
def test_a_run_stops_with_one_line(shell, preparation, tmp_path):
    done = shell(f"{preparation}; arena run --out run")
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert not (tmp_path / "run").exists()


def test_it_names_the_packages_as_the_distribution_does(shell):
    done = shell("""replace /etc/os-release 'ID=rocky\\nID_LIKE="rhel fedora"'; hide tc dig; arena doctor""")
    assert complaint(done).endswith("no tc; run `dnf install iproute iproute-tc`")
    assert "dnf install bind-utils" in done.stdout


def test_setup_names_the_packages_as_doctor_does(shell, monkeypatch):
    tools = {"bwrap": "bubblewrap", "ip": "iproute2", "sysctl": "procps"} | doctor.DIAGNOSTICS
    installed = " ".join(filter(features.is_installed, tools))
    setup = f"ARENA_VENV=venv PIP_NO_INDEX=1 {shlex.quote(str(ROOT))}/scripts/setup"
    done = shell(f"replace /etc/os-release ID=fedora; hide {installed}; {setup}")
    monkeypatch.setattr("arena.lab.host.facts.distributions", lambda: ["fedora"])
    ours = packages.install(tools.values()).partition("dnf install")[2].strip("`")
    assert done.returncode == 1
    assert sorted(done.stderr.partition("strict=0")[2].split()) == sorted(ours.split())
