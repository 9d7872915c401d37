"""`scripts/stock-kernel`. What boots a guest is an opt-in: it downloads a kernel and takes minutes."""

import os
import shutil
import subprocess
import sys

import pytest
from places import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("qemu-system-x86_64"), reason="needs QEMU")


def stock_kernel(*arguments, **environment):
    return subprocess.run(
        [ROOT / "scripts/stock-kernel", *arguments],
        env=os.environ | {"ARENA_VENV": sys.prefix} | environment,
        capture_output=True,
        text=True,
    )


def test_a_misspelt_part_is_refused_before_any_download(tmp_path):
    done = stock_kernel("doctor", "neighbors", XDG_CACHE_HOME=str(tmp_path))
    assert done.returncode == 2
    assert "no part neighbors; choose from doctor" in done.stderr
    assert not list((tmp_path / "netfault-arena/stock-kernel").iterdir())


@pytest.mark.opt_in
@pytest.mark.timeout(900)
def test_a_command_runs_as_an_ordinary_user_without_a_network_and_changes_no_file_of_the_host():
    script = "echo $((UID > 0)); ls /sys/class/net; cat /proc/sys/net/ipv4/neigh/default/gc_thresh3"
    done = stock_kernel("--", "bash", "-c", f"{script}; touch from-the-guest && exit 7")
    assert (done.returncode, done.stdout.split()) == (7, ["1", "lo", "1024"])
    assert not (ROOT / "from-the-guest").exists()
