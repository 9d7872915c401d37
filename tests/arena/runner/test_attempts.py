"""The life of an attempt, which every interface shares."""

import pytest
from rig import FIX, deaf_office, start

from arena.errors import ArenaError, InputError
from arena.gym import ArenaEnv
from arena.protocol import Command
from arena.runner import attempts


def fail(monkeypatch, times):
    """The next networks cannot be built."""
    failures, episode = [ArenaError("the lab stopped")] * times, attempts.Episode

    def build(*arguments, **options):
        if failures:
            raise failures.pop()
        return episode(*arguments, **options)

    monkeypatch.setattr(attempts, "Episode", build)


def test_a_snapshot_leaves_the_episode_open_and_an_abort_keeps_its_harm():
    with start(deaf_office()) as episode:
        episode.step(FIX)
        assert (episode.snapshot().outcome, episode.record) == ("unverified", None)
        with pytest.raises(InputError, match="ending"):
            episode.abort("finished", "a pass without the checks")
        episode.step(Command("h1", "ip link set h1-eth0 down"))
        record = episode.abort("arena_error", "gone")
        assert (record.outcome, record.error, len(record.steps)) == ("failure", "gone", 2)
        assert episode.abort("stopped", "again") is episode.finish() is record


def test_a_reset_tries_three_times(monkeypatch):
    fail(monkeypatch, 5)
    with ArenaEnv([deaf_office()]) as env, pytest.warns(UserWarning, match="tries again") as warned:  # noqa: PT031
        with pytest.raises(ArenaError, match="the lab stopped"):
            env.reset()
        assert env.reset()[1]["observation"].step == 0
    assert len(warned) == 4
