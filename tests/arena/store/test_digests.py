import shutil
import sys
from types import SimpleNamespace

import pytest
from places import ROOT

from arena.store.digests import code_digest

BESIDE = ("agents", "faults", "scoring", "topologies")


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """A copy of the clone, with the packages nested as a wheel has them. Gives it and the clone's digest."""
    usual, home = code_digest(), tmp_path / "arena"
    for name, place in {"arena": home, **{name: home / name for name in BESIDE}}.items():
        shutil.copytree(ROOT / name, place, ignore=shutil.ignore_patterns("__pycache__", "*.xz"))
        package = "arena" if place == home else f"arena.{name}"
        monkeypatch.setitem(sys.modules, package, SimpleNamespace(__file__=place / "__init__.py"))
    return home, usual


def test_the_code_has_one_digest_however_it_is_installed_and_any_change_moves_it(installed):
    home, usual = installed
    (home / "store/commit.txt").write_text("only a wheel has this")
    seen = [code_digest()]
    assert seen == [usual]
    for name in ("scoring/verdicts.py", "lab/clock/preload.c", "lab/system/init"):
        (home / name).write_text((home / name).read_text() + "\n")
        seen.append(code_digest())
    assert len(set(seen)) == 4
