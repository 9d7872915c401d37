"""`arena leaderboard`, with real replays, and its page in a browser."""

import json
import os
import shutil

import pytest
import rig
import stored
from playwright.sync_api import sync_playwright

from arena.cli.leaderboard import leaderboard
from arena.errors import InputError
from arena.protocol import Command

HOSTILE = "<img src=x onerror=alert(1)>$\\oops$" + "w" * 99


def rows(site):
    boards = json.loads((site / "leaderboard.json").read_text())["boards"]
    return {row["submission"]: row for board in boards for row in board["rows"]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The forger's evidence and verdicts agree with each other, and only its command does not."""
    folder, task = tmp_path_factory.mktemp("board"), rig.deaf_office()
    record = rig.play(task, Command("h1", "true"), rig.FIX)
    idle = [step.model_copy(update={"command": "true"}) for step in record.steps]
    stored.write(folder / "honest", [task], [record.model_copy(update={"agent": HOSTILE})])
    stored.write(folder / "forger", [task], [record.model_copy(update={"steps": idle})])
    header = folder / "honest" / "run.json"
    header.write_text(header.read_text().replace('"seed": "7"', '"seed": "held-out"'))
    (shutil.copytree(folder / "honest", folder / "torn") / "tasks.jsonl").write_text('"icmp_echo"\n')
    runs = [folder / name for name in ("forger", "torn", "honest")]
    leaderboard(folder / "site", runs, cache=folder / "cache", labels=[f"{runs[0]}:manual=renamed"])
    return folder


def test_the_mark_and_the_figures_come_from_a_replay(folder):
    found = rows(folder / "site")
    assert [(name, row["status"], row["success_rate"]) for name, row in found.items()] == [
        ("honest", "confirmed", 1),
        ("forger", "differs", 0),
    ]
    assert found["forger"]["agent"] == "renamed"


def test_nothing_that_is_published_gives_a_task_away(folder):
    assert sorted(path.name for path in (folder / "site").iterdir()) == ["index.html", "leaderboard.json"]
    for path in (folder / "site").iterdir():
        assert "torn" in (text := path.read_text())
        for secret in ("held-out", "icmp_echo", "-> h4", "&gt; h4", str(folder), rig.deaf_office().id + '"'):
            assert secret not in text


def test_without_replay_only_the_cache_confirms(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("arena.leaderboard.site.render", lambda chart: {"svg": b""})  # it takes a second
    for cache, status in ((folder / "cache", "confirmed"), (tmp_path / "empty", "not_replayed")):
        leaderboard(tmp_path / "site", [folder / "honest"], cache=cache, no_replay=True)
        assert rows(tmp_path / "site")["honest"]["status"] == status


def test_the_page_asks_for_nothing_and_fits_a_dark_phone(folder):
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium or chromium.startswith("/snap/"):
        (pytest.fail if os.environ.get("ARENA_REQUIRE_BROWSER") else pytest.skip)("needs chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )
        page, troubles = browser.new_page(viewport={"width": 390, "height": 800}, color_scheme="dark"), []
        page.on("console", lambda message: troubles.append(message.text))
        page.on("request", lambda request: request.is_navigation_request() or troubles.append(request.url))
        page.goto((folder / "site" / "index.html").as_uri())
        assert page.locator(".standings .agent").first.inner_text() == HOSTILE[:59] + "…"
        assert page.locator(".standings .badge").all_inner_texts() == ["✓ confirmed", "✗ differs"]
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert 300 < page.evaluate("document.querySelector('img').naturalWidth") < 390
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(16, 23, 30)"
        assert troubles == []


def test_no_run_page_or_answer_is_put_at_risk(tmp_path):
    run, site = stored.run(tmp_path / "in" / "run", {"a": "s"}), tmp_path / "site"
    (tmp_path / "blog").mkdir()
    (tmp_path / "blog" / "index.html").write_text("mine")
    for out, folders, cache, why in (
        (run, [run], tmp_path / "cache", "holds a run"),
        (run.parent, [run], tmp_path / "cache", "answers would be published"),
        (tmp_path / "blog", [run], tmp_path / "cache", "is no leaderboard"),
        (site, [run], run / "cache", "could write the cache"),
        (site, [run], site / "cache", "holds the cache"),
        (site, [run, run], tmp_path / "cache", "given twice"),
        (site, [tmp_path / "absent"], tmp_path / "cache", "every submission was left out"),
        (site, [], tmp_path / "cache", "nothing to rank"),
    ):
        with pytest.raises(InputError, match=why):
            leaderboard(out, folders, cache=cache)
    assert not site.exists()
