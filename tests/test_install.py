"""What a user gets from a wheel. The editable install that the other tests use cannot show that."""

import shutil
import subprocess
import sys
from importlib.metadata import distributions
from zipfile import ZipFile

import pytest
from places import ROOT

INSIDE_ARENA = ("agents", "faults", "scoring", "topologies")


@pytest.fixture(scope="module")
def tracked() -> list[str]:
    if not (ROOT / ".git").exists() or not shutil.which("git"):
        pytest.skip("needs a git checkout")
    names = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")
    return [name for name in names if (ROOT / name).is_file()]


@pytest.fixture(scope="module")
def wheel(tracked: list[str], tmp_path_factory: pytest.TempPathFactory) -> ZipFile:
    # A copy, since a stale build/ or egg-info in the checkout would supply files that the project omits.
    source, out = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("wheel")
    for name in tracked:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name)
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
    assert installed == own | moved
    assert installed >= {f"arena/{package}/__init__.py" for package in INSIDE_ARENA}
    assert installed >= {"arena/__init__.py", "arena/jobs/briefs/base.jinja", "arena/py.typed"}


@pytest.mark.slow
def test_no_top_level_agents_package_overwrites_the_openai_sdk(wheel: ZipFile) -> None:
    top = {name.split("/")[0] for name in wheel.namelist()}
    assert {name for name in top if not name.endswith(".dist-info")} == {"arena"}
