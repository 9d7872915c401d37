"""Reading FRR's answers, in shapes that a daemon gives too briefly to catch live."""

import json
import time

import pytest

from arena.lab.daemons.routing.ospf import Ospf
from arena.lab.daemons.routing.router import Router, RouterState

PORT = {"ifUp": True, "state": "Point-To-Point", "timerMsecs": 100, "timerDeadSecs": 1}


@pytest.mark.parametrize(
    ("timer", "silence"), [({"deadTimeMsecs": 750}, 0.25), ({"deadTimeMsecs": "inactive"}, 1), ({}, 1)]
)
def test_a_dead_timer_that_is_not_running_has_run_out(timer, silence):
    answers = {
        "show ip ospf json": {},
        "show ip ospf interface json": {"interfaces": {"eth0": PORT}},
        "show ip ospf neighbor json": {
            "neighbors": {"10.0.0.2": [{"ifaceName": "eth0:10.0.0.1", "converged": "Full", **timer}]}
        },
    }
    router, reading = Router(None, set()), RouterState([], [], [])
    router.ask = lambda daemon, command: json.dumps(answers[command])
    before = time.monotonic()
    Ospf().read(router, reading)
    (session,) = reading.sessions
    assert session.state == "up"
    assert before <= session.heard + silence <= time.monotonic()
