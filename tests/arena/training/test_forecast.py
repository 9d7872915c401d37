"""The orders in which trainers ask for tasks, and what is guessed from them."""

import pytest

from arena.training.forecast import Forecast, Request


def after(*asked, announced=()):
    forecast = Forecast()
    forecast.announce(Request("s", task) for task in announced)
    for each in asked:
        forecast.note(Request("s", each) if isinstance(each, int) else Request(each, 0))
    return [each.task if each.seed == "s" else each.seed for each in forecast.coming(2)]


@pytest.mark.parametrize(
    ("asked", "coming"),
    [
        ([], []),
        ([0], [1, 2]),
        ([3, 11], [19, 27]),  # one of eight environments
        ([7, 8, 9, 0], [1, 2]),  # a second pass
        ([0, 0], [0, 1, 2]),  # a group whose size is not known yet
        ([0, 0, 0, 1], [1, 2, 3]),
        ([0, 0, 0, 1, 1, 1], [2, 3]),
        (["7", "9"], ["11", "13"]),
        (["run-08", "run-09"], ["run-10", "run-11"]),
        ([5, 90, 17, 40], []),  # shuffled, so a guess would only burn the cores
        ([5, 90, 17, 40, 63], [86, 109]),
    ],
)
def test_it_follows_a_stride_and_a_groups_size(asked, coming):
    assert after(*asked) == coming


@pytest.mark.parametrize(
    ("asked", "coming"),
    [([], [5, 90]), ([5], [90, 17]), ([90], [17, 40]), ([5, 5, 90], [90, 17, 40]), ([5, 6], [7, 8])],
)
def test_what_was_announced_comes_first_until_a_reset_departs_from_it(asked, coming):
    assert after(*asked, announced=[5, 90, 17, 40]) == coming
