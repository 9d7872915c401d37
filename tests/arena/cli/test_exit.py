"""How the command ends while its workers are still busy."""

import subprocess
import sys

PROGRAM = """
import atexit, itertools, time
from arena.generation import draw
from arena.cli import main
from arena.errors import ArenaError

calls = itertools.count()

def gate(task):
    if next(calls) == 2:
        time.sleep(0.3)
        raise ArenaError("the machine failed")
    text = task.model_dump_json()
    while True:
        task.model_validate_json(text)

draw.gate = gate
atexit.register(print, "cleaned up")
main()
"""


def test_an_error_keeps_its_exit_code_while_other_workers_are_in_native_code(tmp_path):
    command = [sys.executable, "-c", PROGRAM, "run", "--tasks", "8", "--workers", "4", "--agent", "noop"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120, check=False)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, "arena: the machine failed")
    assert done.stdout.endswith("cleaned up\n")
