"""Causes that belong to the whole machine, so that no test can bring them about. Their signs stand in."""

import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest

from arena.lab.host import causes, facts, modules, packages, remedies

REFUSED = "cannot start a sandbox (new {} namespace: Operation not permitted)"


@pytest.fixture
def machine(monkeypatch):
    """Ubuntu, and an ordinary user whom nothing confines."""
    shown = {
        "distributions": ["ubuntu", "debian"],
        "is_container": False,
        "is_administrator": False,
        "has_seccomp_filter": False,
        "apparmor_profile": "",
        "mount_points": ["/", "/proc"],
    }
    for name in shown:
        monkeypatch.setattr(facts, name, lambda name=name: shown[name])
    monkeypatch.setattr(facts, "setting", shown.get)
    monkeypatch.setattr("os.geteuid", lambda: 1000)
    return shown


APPARMOR = {"kernel.apparmor_restrict_unprivileged_userns": 1}
DOCKER = {"is_container": True, "apparmor_profile": "docker-default (enforce)"}


@pytest.mark.parametrize(
    ("shown", "error", "words"),
    [
        (APPARMOR, REFUSED.format("net"), "^AppArmor restricts.*sudo apparmor_parser -r /etc/apparmor.d/"),
        (APPARMOR | {"is_administrator": True}, REFUSED.format("net"), "^the cause is not known"),
        (APPARMOR, "the lab failed to build: AttributeError('x')", "^that is an error in Python"),
        (
            APPARMOR | DOCKER,
            "(mount /: Permission denied)",
            "^the AppArmor profile docker-default.*--privileged",
        ),
        (
            {"kernel.unprivileged_userns_clone": 0},
            REFUSED.format("user"),
            "clone=1 . sudo tee -a /etc/sysctl.d/",
        ),
        ({"kernel.yama.ptrace_scope": 3}, "an outage inside a step went unseen", "scope=2 .*, and reboot$"),
        (DOCKER, "new net namespace: No space left on device", "on the container's host, run"),
    ],
)
def test_a_setting_is_blamed_only_for_what_it_can_cause(machine, shown, error, words):
    machine.update(shown)
    assert re.search(words, causes.explain(error))


def test_the_apparmor_profile_names_the_interpreter_itself(machine):
    written = re.search(r"`(.*) \| sudo tee", remedies.exempt_from_apparmor())[1]
    profile = subprocess.check_output(["sh", "-c", written], text=True)
    assert f'"{Path(sys.executable).resolve()}" flags=(unconfined) {{ userns, }}' in profile


@pytest.mark.parametrize(
    ("files", "shown", "words"),
    [
        ({}, {}, "no modules, and must be built with sch_htb cls_u32"),
        ({"loaded": ""}, {}, "is gone.*reboot"),
        ({"loaded": ""}, {"is_container": True}, "container's host, run `sudo modprobe"),
        ({"loaded": ""}, {"kernel.modules_disabled": 1}, "modules-load.d.*, and reboot"),
        (
            {"loaded": "cls_u32 4096 0", "dep": "a/sch_htb.ko.zst:"},
            {},
            "modprobe -a sch_htb && .*modules-load.d",
        ),
        ({"loaded": "", "dep": ""}, {}, "apt-get install linux-modules-extra-"),
        ({"loaded": "", "dep": ""}, {"distributions": ["rhel"]}, "dnf install kernel-modules-extra-"),
        ({"loaded": "cls_u32 4096 0", "builtin": "a/sch_htb.ko"}, {}, "^None$"),
    ],
)
def test_a_missing_module_gets_the_remedy_that_can_work(machine, monkeypatch, tmp_path, files, shown, words):
    machine.update(shown)
    monkeypatch.setattr(modules, "_LOADED", tmp_path / "loaded")
    monkeypatch.setattr(modules, "_TREES", tmp_path)
    for name, text in files.items():
        file = tmp_path / (name if name == "loaded" else f"{platform.release()}/modules.{name}")
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)
    assert re.search(words, str(modules.explain("sch_htb cls_u32")))


@pytest.mark.parametrize(
    ("distributions", "remedy"),
    [
        (["linuxmint", "ubuntu"], "run `sudo apt-get update && sudo apt-get install procps fping`"),
        (["fedora"], "run `sudo dnf install procps-ng fping`"),
        (["rhel"], "run `sudo dnf install procps-ng fping`, with a repository such as EPEL or RDO for fping"),
        (["arch"], "install your distribution's equivalent of Debian's procps fping"),
    ],
)
def test_packages_are_named_for_the_distribution(machine, distributions, remedy):
    machine["distributions"] = distributions
    assert packages.install(["procps", "fping", "procps"]) == remedy
