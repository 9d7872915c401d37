"""The quick tier leaves out just what reaches for a network or a browser, and hides no failure."""

import re
import subprocess
import sys

import pytest
from places import ROOT

SAMPLES = """
import shutil, subprocess, sys, threading, time
import pytest
from command_line import ARENA, arena
from rig import deaf_office, office
from arena.lab.client import Lab

@pytest.fixture(scope="module")
def shared():
    assert arena("doctor").returncode == 0

def test_passed(tmp_path):
    done = arena("verify", "none.jsonl", cwd=tmp_path)
    assert (done.returncode, done.stdout, "none.jsonl" in done.stderr) == (2, "", True)

def test_skipped():
    pytest.skip("for a reason of its own")

def test_left_here():
    Lab(*office())

def test_left_in_a_thread():
    threading.Thread(target=pytest.raises, args=(Exception, deaf_office)).start()
    time.sleep(100)

def test_left_in_a_process_with_its_own_environment():
    with subprocess.Popen([*ARENA, "doctor"], env={}):
        time.sleep(100)

@pytest.mark.parametrize("turn", [1, 2])
def test_left_by_a_fixture(shared, turn):
    assert False

def test_left_for_a_browser():
    shutil.which("chromium")

@pytest.mark.slow
def test_left_as_slow():
    assert False

def test_failed_in_a_process():
    assert arena("list", "nonesuch").returncode == 0

def test_failed_before_it_reached():
    try:
        assert False
    finally:
        deaf_office()
"""


@pytest.mark.slow
def test_each_sample_ends_as_its_name_says(tmp_path):
    (tmp_path / "test_samples.py").write_text(SAMPLES)
    (tmp_path / "conftest.py").write_text((ROOT / "tests/conftest.py").read_text())
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--quick",
        "-v",
        "-n1",
        "-o",
        f"pythonpath={ROOT}/tests/support",
    ]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=90).stdout
    ended = re.findall(r"%\] ([A-Z]+).* test_samples.py::test_([a-z]+)", output)
    assert len(ended) == 11, output
    assert [outcome.lower() for outcome, _ in ended] == [name for _, name in ended], output
    assert "--quick left out 7 tests, 5 for a network, 1 for a browser, 1 for being slow" in output
