"""Whether a command is blocked, as /proc shows it while processes come and go."""

import subprocess
import time
from contextlib import ExitStack, contextmanager

import pytest

from arena.lab.step.processes import are_blocked, threads_below


@contextmanager
def running(script):
    with subprocess.Popen(["bash", "-c", script], stdin=subprocess.PIPE) as process:
        try:
            yield process.pid
        finally:
            process.kill()


def is_blocked(root):
    return are_blocked(root, threads_below(root))


def test_a_shell_whose_children_wait_for_input_is_blocked():
    with running("cat | cat; true") as root:
        deadline = time.monotonic() + 60
        while not is_blocked(root):
            assert time.monotonic() < deadline
        assert len(threads_below(root)) == 3


@pytest.mark.slow
@pytest.mark.parametrize("looks", [600, pytest.param(20_000, marks=pytest.mark.opt_in)])
def test_a_shell_that_starts_one_program_after_another_is_never_blocked(looks):
    script = "while :; do said=$(/bin/true | /bin/true); /bin/true; done"
    with ExitStack() as stack:
        roots = [stack.enter_context(running(script)) for _ in range(4)]
        assert sum(is_blocked(roots[look % 4]) for look in range(looks)) == 0
