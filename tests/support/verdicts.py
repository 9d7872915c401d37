"""Plays a job, and says in few words why it failed."""

from rig import start

from arena.scoring.verdicts import split


def played(task, *moves, **settings):
    with start(task, **settings) as episode:
        for move in moves:
            episode.step(move)
        return episode.finish()


def failed(account):
    """The names of the checks that did not pass."""
    return [check.name for check in account.checks if not check.passed]


def flaws(record):
    """Every reason for which it is no success."""
    found = [name for stage in split(record) for name in failed(stage)] + ["harm"] * (not record.safe)
    assert record.outcome == ("failure" if found else "success")
    return found
