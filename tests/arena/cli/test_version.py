"""What a result is cited by."""

import re
import shutil
import subprocess
import sys
import tomllib

import pytest
import yaml
from command_line import arena
from places import ROOT

from arena.store.writer import versions

VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def test_the_command_a_run_and_the_citation_agree():
    stored = versions()
    assert (
        arena("--version").stdout == f"netfault-arena {VERSION} (commit {stored.get('commit', 'unknown')})\n"
    )
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == stored["netfault-arena"]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_commit_is_the_checkouts_own_and_says_when_it_was_changed(tmp_path):
    def git(*words):
        settings = ["-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *settings, *words], cwd=tmp_path, text=True).strip()

    def commit(root):
        (file := root / "arena/store/commit.py").parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / "arena/store/commit.py", file)
        code = f"import runpy; print(runpy.run_path({str(file)!r})['commit']())"
        return subprocess.check_output([sys.executable, "-S", "-c", code], text=True).strip()

    assert commit(tmp_path) == "None"
    (tmp_path / "file").write_text("one")
    git("init", "-q"), git("add", "."), git("commit", "-m", "one")
    assert commit(tmp_path / "venv/site-packages") == "None"
    assert re.fullmatch("[0-9a-f]{40}", head := commit(tmp_path))
    assert head == git("rev-parse", "HEAD")
    (tmp_path / "file").write_text("two")
    assert commit(tmp_path) == f"{head}-dirty"
