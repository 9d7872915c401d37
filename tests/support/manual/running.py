"""Runs a page's examples in order, as a reader would in one terminal and one Python session."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from manual.reading import flaws
from places import EXAMPLES

# Each reads a block's path, runs it with its output in PATH.out, and answers with a line. A failure ends it.
_SHELL = """
set -eo pipefail
while read -r _block; do source "$_block" </dev/null &>"$_block.out"; echo; done
"""
_PYTHON = """
def _serve():
    import importlib, os, pathlib
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for path in map(str.strip, requests):
        with open(f"{path}.out", "w") as output:
            os.dup2(output.fileno(), 1), os.dup2(output.fileno(), 2)
        importlib.invalidate_caches()
        exec(compile(pathlib.Path(path).read_text(), path, "exec"), globals())
        print(file=answers, flush=True)
_serve()
"""


def _furnish(folder):
    """Makes it look like a clone that has been set up. Its `scripts/setup` installs nothing."""
    shutil.copytree(EXAMPLES, folder / "examples")
    (folder / ".venv").symlink_to(sys.prefix)
    (folder / "scripts").mkdir()
    (folder / "scripts/arena").symlink_to(Path(sys.prefix, "bin/arena"))
    (folder / "scripts/setup").symlink_to(shutil.which("true"))


def _environment():
    """Without the keys, so that no example can spend money."""
    kept = {key: value for key, value in os.environ.items() if not re.search("API_KEY|^AWS_|^COLUMNS$", key)}
    return kept | {"PATH": f"{sys.prefix}/bin:{os.environ['PATH']}", "PYTHONUNBUFFERED": "1"}


@contextmanager
def _interpreter(words, folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(words, cwd=folder, env=_environment(), start_new_session=True, **pipes) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)  # with the servers that it started with `&`


def _run(block, interpreter, path):
    path.write_text(block.text)
    print(path, file=interpreter.stdin, flush=True)
    has_finished = interpreter.stdout.readline()
    output = Path(f"{path}.out").read_text()
    assert has_finished, f"line {block.line}: the block failed\n{block.text}\nIt printed:\n{output}"
    return output


def first_absent(shown, output):
    """The first line of `shown` that is not a line of `output`, in order. Runs of spaces count as one."""
    lines = (" ".join(line.split()) for line in output.splitlines())
    for line in shown.splitlines():
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in line.split("..."))
        if pattern not in ("", ".*") and not any(re.fullmatch(pattern, each) for each in lines):
            return line
    return None


def run(blocks, scratch):
    assert flaws(blocks) == []
    _furnish(folder := scratch / "clone")
    with (
        _interpreter(["bash", "-c", _SHELL], folder) as shell,
        _interpreter([sys.executable, "-c", _PYTHON], folder) as python,
    ):
        output = ""
        for block in blocks:
            if block.is_run:
                output = _run(
                    block, shell if block.language == "sh" else python, scratch / f"line-{block.line}"
                )
            elif "output" in block.marks:
                absent = first_absent(block.text, output)
                assert absent is None, f"line {block.line}: {absent!r} is not in the output:\n{output}"
            elif block.file:
                (path := folder / block.file).parent.mkdir(parents=True, exist_ok=True)
                path.write_text(block.text)
                path.chmod(0o755)
