"""What a user gets from a wheel, or from a clone made on Windows. This checkout cannot show that."""

import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path
from zipfile import ZipFile

import pytest
from places import ROOT

INSIDE_ARENA = ("agents", "faults", "scoring", "topologies")
STAMP = "arena/store/commit.txt"


@pytest.fixture(scope="module")
def tracked() -> list[str]:
    if not (ROOT / ".git").exists() or not shutil.which("git"):
        pytest.skip("needs a git checkout")
    names = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")
    return [name for name in names if (ROOT / name).is_file()]


def copy(names: list[str], target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, target / name)


@pytest.fixture(scope="module")
def wheel(tracked: list[str], tmp_path_factory: pytest.TempPathFactory) -> ZipFile:
    # A copy, since a stale build/ or egg-info in the checkout would supply files that the project omits.
    source, out = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("wheel")
    copy(tracked, source)
    for command in ("init", "add --force setup.py", "commit -m first"):
        git(source, command)
    can_build = any(int(found.version.split(".")[0]) >= 77 for found in distributions(name="setuptools"))
    offline = ["--no-build-isolation", "--no-index"] if can_build else []
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--disable-pip-version-check", "--no-deps"]
    subprocess.run([*pip, *offline, "--wheel-dir", out, source], check=True)
    return ZipFile(next(out.glob("*.whl")))


@pytest.mark.slow
def test_every_tracked_source_file_is_installed_inside_arena(wheel: ZipFile, tracked: list[str]) -> None:
    own = {name for name in tracked if name.startswith("arena/")}
    moved = {f"arena/{name}" for name in tracked if name.split("/")[0] in INSIDE_ARENA}
    installed = {name for name in wheel.namelist() if name.startswith("arena/")}
    assert installed == own | moved | {STAMP}
    assert re.fullmatch(rb"[0-9a-f]{40}\n", wheel.read(STAMP))
    assert installed >= {f"arena/{package}/__init__.py" for package in INSIDE_ARENA}
    assert installed >= {"arena/__init__.py", "arena/jobs/briefs/base.jinja", "arena/py.typed"}


@pytest.mark.slow
def test_no_top_level_agents_package_overwrites_the_openai_sdk(wheel: ZipFile) -> None:
    top = {name.split("/")[0] for name in wheel.namelist()}
    assert {name for name in top if not name.endswith(".dist-info")} == {"arena"}


def git(folder: Path, command: str) -> str:
    """As Git for Windows runs it, whatever this user's settings are."""
    settings = ["-c", "core.autocrlf=true", "-c", "user.name=A", "-c", "user.email=a@example.org"]
    alone = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    words = ["git", *settings, *command.split()]
    return subprocess.run(words, cwd=folder, env=alone, check=True, capture_output=True, text=True).stdout


@pytest.mark.slow
def test_a_clone_made_on_windows_has_the_same_bytes(tracked: list[str], tmp_path: Path) -> None:
    origin, old, new = (tmp_path / name for name in ("origin", "old", "new"))

    def altered(clone: Path) -> list[str]:
        return [name for name in tracked if (clone / name).read_bytes() != (ROOT / name).read_bytes()]

    copy(tracked, origin)
    git(origin, "init")
    git(origin, "add --force .")
    git(origin, "rm --cached .gitattributes")
    git(origin, "commit -m before")
    git(tmp_path, "clone origin old")
    git(origin, "add .gitattributes")
    git(origin, "commit -m after")
    git(tmp_path, "clone origin new")
    assert altered(new) == []
    assert git(new, "status --porcelain") == ""

    git(old, "pull")
    assert "scripts/setup" in altered(old)
    [cure] = re.findall(
        r"^git (rm .*?) +#.*\ngit (reset .*)$", (ROOT / "docs/how-to/install.md").read_text(), re.M
    )
    for command in cure:
        git(old, command)
    assert altered(old) == []


def test_windows_can_hold_every_file(tracked: list[str]) -> None:
    forbidden = re.compile(r'[<>:"|?*\\]|[. ](/|$)|(^|/)(con|prn|aux|nul|com\d|lpt\d)([./]|$)', re.IGNORECASE)
    assert [name for name in tracked if forbidden.search(name) or (ROOT / name).is_symlink()] == []
    assert len({name.lower() for name in tracked}) == len(tracked)
