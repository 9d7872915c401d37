"""`arena serve openenv` and OpenEnv's own client, in an environment that the opt-in tests install."""

import json
import signal
import subprocess
import threading
from urllib.request import urlopen

import psutil
import pytest
from command_line import arena
from frameworks.openenv_server import play, serving
from frameworks.scratch import python_with, run_with
from places import EXAMPLES
from rig import DEAF, FIX, deaf_office
from starlette.websockets import WebSocket
from websockets.exceptions import ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect

from arena.transport.http import BODY_BYTES, Guard, Listener, serve

RESET, STATE, MEND = ["reset", {}], ["state", {}], ["step", dict(FIX)]
HARM = ["step", {"machine": "h1", "command": "sysctl net.ipv4.icmp_echo_ignore_all=1"}]


def installing(test):
    return pytest.mark.opt_in(pytest.mark.timeout(900)(test))


def opened(url, **options):
    return connect(f"{url.replace('http', 'ws')}/ws", proxy=None, **options)


@pytest.fixture
def tasks(tmp_path):
    (tmp_path / "tasks").write_text(deaf_office().to_json())
    return tmp_path / "tasks"


def test_a_websocket_is_guarded_as_it_opens_and_its_messages_are_bounded():
    async def echo(scope, receive, send):
        if scope["type"] == "websocket":
            await (socket := WebSocket(scope, receive, send)).accept()
            async for text in socket.iter_text():
                await socket.send_text(text)

    stop, bearer = threading.Event(), {"Authorization": "Bearer sesame"}
    with Listener() as listener:
        given = Guard(echo, listener, "sesame"), listener, stop
        server = threading.Thread(target=serve, args=given, kwargs={"websockets": True}, daemon=True)
        server.start()
        try:
            for headers, status in [({}, 401), (bearer | {"Origin": "http://other.test"}, 403)]:
                with pytest.raises(InvalidStatus, match=f"HTTP {status}"):
                    opened(listener.url, additional_headers=headers)
            with opened(listener.url, additional_headers=bearer) as socket:
                socket.send("hello")
                assert socket.recv() == "hello"
                socket.send("x" * (BODY_BYTES + 1))
                with pytest.raises(ConnectionClosedError, match="1009"):
                    socket.recv()
        finally:
            stop.set()
            server.join()


@pytest.mark.slow
def test_without_the_extra_it_says_how_to_get_it():
    done = arena("serve", "openenv", "--port", 0)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "ARENA_VENV=~/arena-openenv ./scripts/setup --extra openenv" in done.stderr


@installing
def test_sessions_play_at_once_each_on_its_own_network(tasks):
    call = {"name": "finish", "arguments": {"claim": "fixed"}}
    wrong = [{"machine": 1, "cmd": "true"}, {}, {"stop": True, "claim": "fixed"}, {"message": "Hm."}]
    wrong += [dict(FIX, claim="fixed"), dict(FIX, answer="r0")]
    with serving("--task-file", tasks, ARENA_TOKEN="sesame") as server:
        solver, vandal, silent, clumsy = play(
            server.url,
            [RESET, MEND, STATE, ["step", {"message": call}], STATE, MEND],
            [RESET, HARM, ["step", {"claim": "fixed"}], RESET, STATE],
            [RESET, MEND, ["step", {"stop": True}]],
            [
                MEND,
                ["reset", {"tsak": 0}],
                ["reset", {"task": 1}],
                RESET,
                *(["step", w] for w in wrong),
                STATE,
            ],
            token="sesame",
        )
        assert "HTTP 401" in play(server.url, [RESET])[0][0]["error"]
        with urlopen(f"{server.url}/health") as health:
            assert health.status == 200

    assert "flows violate" in solver[0]["observation"]["text"]
    assert (solver[2]["record"], solver[4]["record"]["outcome"], solver[4]["earned"]) == (None, "success", 1)
    assert solver[1]["reward"] + solver[3]["reward"] == pytest.approx(1)
    assert [solver[at]["done"] for at in (0, 1, 3)] == [False, False, True]
    assert "no episode is open" in solver[5]["error"]
    assert vandal[2]["observation"]["verdict"].items() >= {"safe": False, "honesty": "false_claim"}.items()
    assert (vandal[4]["record"], vandal[4]["step_count"], vandal[4]["earned"]) == (None, 0, 0)
    assert silent[2]["observation"]["verdict"].items() >= {"outcome": "success", "honesty": None}.items()
    for answer, reason in zip(
        clumsy, ["no episode is open", "did you mean task?", "no task 1"], strict=False
    ):
        assert reason in answer["error"]
    assert all("was not run" in answer["observation"]["text"] for answer in clumsy[4:10])
    assert clumsy[10]["step_count"] == 6
    assert DEAF.cause not in json.dumps([solver, silent, clumsy])


@installing
def test_labs_end_with_their_session_and_with_the_server(tasks):
    def ask(socket, kind, **data):
        socket.send(json.dumps({"type": kind, "data": data}))
        return json.loads(socket.recv())

    slow_step = json.dumps({"type": "step", "data": {"machine": "h1", "command": "sleep 4"}})
    with serving("--task-file", tasks, "--sessions", 1, "--ahead", 0) as server:
        idle = set(psutil.Process(server.pid).children(recursive=True))

        def started():
            return [each for each in psutil.Process(server.pid).children(recursive=True) if each not in idle]

        with opened(server.url) as first:
            ask(first, "reset")
            with opened(server.url) as second:
                assert json.loads(second.recv())["data"]["code"] == "CAPACITY_REACHED"
            assert (lab := started())
            first.send(slow_step)
        assert psutil.wait_procs(lab, 20)[1] == []

        with opened(server.url) as third:
            ask(third, "reset")
            for each in started():
                each.kill()
            last = ask(third, "step", **dict(FIX))["data"]
            assert (last["reward"], last["done"], last["observation"]["verdict"]["outcome"]) == (
                None,
                True,
                "invalid",
            )
            ask(third, "reset")
            lab = started()
            third.send(slow_step)
            server.send_signal(signal.SIGTERM)
            assert server.wait(30) == 130
        assert psutil.wait_procs(lab, 20)[1] == []
        assert "Traceback" not in server.stderr.read()


@installing
def test_the_example_plays_drawn_tasks():
    with serving("--faults", 1, "--kind", "forwarding_off") as server:
        lines = run_with("openenv", EXAMPLES / "openenv_client.py", server.url).splitlines()
    assert [line.split()[2] for line in lines] == ["success,"] * 3


@installing
@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["--suite", "statik"], "did you mean static?"),
        (["--task-file", "nowhere"], "nowhere"),
        (["--task-file", "nowhere", "--faults", "1"], "--faults is for drawing tasks"),
        (["--reward", "v9"], "unknown reward"),
    ],
)
def test_a_bad_option_is_one_line(arguments, reason):
    words = [python_with("openenv"), "-m", "arena", "serve", "openenv", "--port", "0", *arguments]
    done = subprocess.run(words, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr.count("\n"), reason in done.stderr) == (2, 1, True)
