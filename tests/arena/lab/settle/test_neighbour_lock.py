"""Only a kernel with a small neighbour table makes labs take turns: see `scripts/stock-kernel crowd`."""

import subprocess
import sys
import time

from arena.lab.settle import neighbour_lock

HOLDER = """
import fcntl, sys
fcntl.lockf(int(sys.argv[1]), fcntl.LOCK_EX | fcntl.LOCK_NB)
print(flush=True)
sys.stdin.read()
"""


def holder():
    command = [sys.executable, "-c", HOLDER, str(neighbour_lock.baton())]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, pass_fds=[neighbour_lock.baton()], **pipes)


def is_free():
    with holder() as other:
        return bool(other.stdout.readline())


def test_a_turn_shuts_out_other_processes_while_it_lasts():
    with neighbour_lock.turn():
        assert not is_free()
    assert is_free()


def test_a_holder_that_hangs_is_waited_for_only_so_long_and_one_that_dies_gives_way(monkeypatch):
    monkeypatch.setattr(neighbour_lock, "_LONGEST_WAIT_SECONDS", 0.2)
    with holder() as other:
        assert other.stdout.readline()
        began = time.monotonic()
        with neighbour_lock.turn():
            assert time.monotonic() - began >= 0.2
        assert not is_free()
        other.kill()
    assert is_free()
