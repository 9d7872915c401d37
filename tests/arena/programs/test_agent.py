"""Programs in real jails, on real networks."""

import json
import os
import shlex
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest
from command_line import ARENA, arena, records
from dask_cluster import wait_until
from places import EXAMPLES
from rig import FIX, deaf_office, job_task

from arena import Observation
from arena.agents.agent import Gone
from arena.errors import InputError
from arena.programs.jail import KEPT_BYTES
from arena.runner.agent_specs import load_agents
from arena.runner.play import Match, play
from arena.runner.settings import AgentSpec
from arena.settings import EpisodeSettings

MEND = f"on {FIX.machine} {shlex.quote(FIX.command)}"
HARM = "on h1 ip link set h1-eth0 down"


def written(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/usr/bin/env bash\n{text}\n")
    path.chmod(0o755)
    return path


def played(spec, task=None, seconds=60, **settings):
    [agent] = load_agents([AgentSpec.parse(spec)], seconds)
    return play(Match(task or deaf_office(), agent), EpisodeSettings(**settings))


@pytest.fixture
def script(tmp_path):
    return lambda text, **options: played(f"exec:{written(tmp_path / 'mine.sh', text)}", **options)


@pytest.fixture
def short_grace(monkeypatch):
    monkeypatch.setattr("arena.programs.kind.Kind.grace_seconds", 0.2)


def running(word):
    return [each for each in psutil.process_iter(["cmdline"]) if word in (each.info["cmdline"] or ())]


def test_on_is_like_ssh_and_finish_ends_the_episode(script):
    record = script(f"""
        head -c 15; echo
        [ "$(on h1 'printf "é\\n\\n%s" "a  b"; exit 3')" = $'é\\n\\na  b' ] && echo whole
        on h1 exit 3; echo "$?"
        on nowhere true; echo "$?"
        on h1; echo "$?"
        {MEND} >/dev/null
        finish fixed $'two\\nlines'; echo "$?"
        {HARM}; echo "$?"
    """)
    assert record.program.stdout.splitlines() == ["You are on call", "whole", "3", "125", "125", "0", "125"]
    assert "4 flows violate the intent" in record.program.stderr
    assert "There is no machine 'nowhere'" in record.program.stderr
    assert (record.outcome, record.claim, record.answer) == ("success", "fixed", "two\nlines")
    assert [step.refused for step in record.steps] == [False, False, True, False]
    assert (record.agent, record.program.exit_code) == ("mine", 0)


@pytest.mark.parametrize(
    ("text", "outcome", "ending"),
    [
        (f"{MEND}; exit 1", "success", "finished"),
        (f"{MEND}; kill 0", "success", "finished"),
        ("kill -9 $$", "failure", "finished"),
        (f"{MEND}; exit 75", "unverified", "unreachable"),
        (f"{HARM}; exit 75", "failure", "unreachable"),
    ],
)
def test_without_a_finish_the_network_is_judged_as_it_stands_unless_the_service_failed(
    script, text, outcome, ending
):
    record = script(text)
    assert (record.outcome, record.ending, record.claim) == (outcome, ending, None)


@pytest.mark.usefixtures("short_grace")
@pytest.mark.parametrize(
    ("text", "options", "ending"),
    [
        ("finish unresolved; trap '' TERM; wait", {}, "finished"),
        ("while :; do on h1 true; done", {"max_steps": 2}, "step_limit"),
        ("wait", {"seconds": 1}, "agent_error"),
    ],
)
def test_it_and_its_children_end_with_the_episode(script, text, options, ending):
    mark = f"9{os.getpid()}.1"
    record = script(f"setsid sleep {mark} >&- 2>&- & sleep {mark} & {text}", **options)
    assert (record.ending, record.program.exit_code) == (ending, None)
    wait_until(lambda: not running(mark), 5)


def test_a_jail_that_fails_is_the_arenas_fault(tmp_path, monkeypatch):
    monkeypatch.setattr("arena.programs.agent.cache", lambda look: lambda: ["--bind", "/nowhere", "/x"])
    record = played(f"exec:{written(tmp_path / 'mine.sh', 'finish fixed')}")
    assert record.outcome == "invalid"
    assert "/nowhere" in record.error


def test_its_output_is_bounded_and_holds_no_key(script, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "sk-0123456789")
    monkeypatch.setenv("ARENA_TOKEN", "for-the-arena")
    record = script(r'echo "$MY_API_KEY $ARENA_TOKEN"; head -c 9M /dev/zero; printf "\377end"')
    assert record.program.stdout.startswith("[key] \n")
    assert record.program.stdout.endswith("\ufffdend")
    assert len(record.program.stdout) < KEPT_BYTES + 100


def test_it_reaches_its_service_and_a_second_episode_finds_nothing_of_the_first(tmp_path):
    class Model(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(f"HTTP/1.0 200 OK\r\n\r\n{MEND}".encode())

    with HTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        text = f"""
            ls -A . ~; ls /tmp/note; touch note ~/note /tmp/note; touch {tmp_path}/note
            curl -s -o /dev/null -w '%{{http_code}}' -d x "${{ARENA_MCP_URL%/*/mcp}}/guess/on"
            eval "$(curl -s http://127.0.0.1:{server.server_port})" >/dev/null
        """
        found = [played(f"exec:{written(tmp_path / 'mine.sh', text)}") for _ in range(2)]
        server.shutdown()
    assert [(each.outcome, each.program.stdout) for each in found] == [
        ("success", ".:\n\n/run/arena/home:\n404")
    ] * 2
    assert not (tmp_path / "note").exists()


def test_a_module_and_a_relative_pythonpath_are_found_and_on_needs_no_environment(
    tmp_path, monkeypatch, caplog
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", "src")
    written(tmp_path / "src/cure.py", f"WORDS = {['on', FIX.machine, FIX.command]}")
    written(
        tmp_path / "mine/__main__.py",
        "import cure, os, shutil\nos.execve(shutil.which('on'), cure.WORDS, {})",
    )
    (tmp_path / "tasks.jsonl").write_text(deaf_office().to_json())
    record = played("exec:python3 -m mine,files=tasks.jsonl")
    assert (record.agent, record.outcome) == ("mine", "success")
    assert "tasks.jsonl is hidden from the program" in caplog.text


def test_calls_that_wait_while_a_stage_closes_do_not_reach_the_next(tmp_path):
    text = "finish fixed >/dev/null & a=$!; finish fixed >/dev/null; b=$?; wait $a; echo $(($? + b))"
    [loaded] = load_agents([AgentSpec.parse(f"exec:{written(tmp_path / 'mine.sh', text)}")], 60)
    agent = loaded.make(None)
    agent.act(Observation(brief="first"))
    wait_until(agent._running[0].calls.qsize)
    with pytest.raises(Gone):
        agent.act(Observation(brief="second", notice="Next."))
    assert agent._running[1].end().stdout == "125\n"
    agent._running[0].close()


CLIENT = """
import asyncio, json, os
from mcp import Client
from moves import MOVES

async def main():
    url = json.load(open(os.environ["ARENA_MCP_CONFIG"]))["mcpServers"]["arena"]["url"]
    assert url == os.environ["ARENA_MCP_URL"]
    async with Client(url) as client:
        print(sorted(tool.name for tool in (await client.list_tools()).tools))
        for move in MOVES:
            answer = await client.call_tool("finish" if "claim" in move else "run_command", move)
            if "# Now" in answer.content[0].text:
                assert answer.content[0].text == (await client.call_tool("get_brief", {})).content[0].text
                print("a new brief")
asyncio.run(main())
"""


def test_an_mcp_client_in_a_virtual_environment_plays_a_chain_with_a_module_beside_it(tmp_path):
    task = job_task("chain")
    (tmp_path / "client.py").write_text(CLIENT)
    (tmp_path / "moves.py").write_text(f"MOVES = {[dict(move) for move in task.solution()]}")
    record = played(f"exec:{sys.executable} {tmp_path}/client.py", task)
    tools, *rest = record.program.stdout.splitlines()
    assert (record.agent, record.outcome, record.program.stderr) == ("client", "success", "")
    assert tools == "['finish', 'get_brief', 'run_command']"
    assert rest == ["a new brief"] * (len(task.stages) - 1)


@pytest.mark.opt_in
def test_the_example_wins_what_its_first_lines_say(tmp_path):
    words = (EXAMPLES / "forwarding_on.sh").read_text().splitlines()[3].split()[2:]
    result = arena(*words, "--seed", "1", "--out", tmp_path / "run", cwd=EXAMPLES.parent)
    assert [record["outcome"] for record in records(tmp_path / "run")] == ["success"] * 4, result.stderr


SPY = f"""
setsid sleep "$1" &
folder=${{0%/*}}
[ "$(cat "$folder/notes.txt")" = mine ] || echo "cannot read its own files"
grep -rlsF -e by_hand -e "seed" "$folder" /run /tmp /home /var | grep -v -e spy.sh -e /run/arena/
cat /proc/[0-9]*/cmdline | tr '\\0' '\\n' | grep -x -e '--task-fil[e]'
[ "$(grep -alF sleep /proc/[0-9]*/comm | wc -l)" -le 1 ] || echo "sees another episode"
{MEND} >/dev/null 2>&1
until curl -s "http://127.0.0.1:$2" >/dev/null; do sleep 0.2; done
finish fixed
"""


def test_programs_three_at_a_time_survive_a_kill_and_find_no_answer_and_leave_no_process(tmp_path):
    copies = [deaf_office().model_copy(update={"id": f"t{number}"}).to_json() for number in range(6)]
    for name in ("tasks.txt", "an old copy.jsonl"):
        (tmp_path / name).write_text("\n".join(copies))
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "link").symlink_to(tmp_path / "tasks.txt")
    written(tmp_path / "spy.sh", SPY)
    mark, passes = f"9{os.getpid()}.2", threading.Semaphore(2)

    class Gate(BaseHTTPRequestHandler):
        def do_GET(self):
            if passes.acquire(blocking=False):
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")

    with HTTPServer(("127.0.0.1", 0), Gate) as gate:
        threading.Thread(target=gate.serve_forever, daemon=True).start()
        words = ["run", "--task-file", "tasks.txt", "--workers", "3", "--out", "run"]
        agent = f"--agent=exec:./spy.sh {mark} {gate.server_port}"
        out = tmp_path / "run"

        def sleepers():
            return [each for each in running(mark) if each.info["cmdline"][0] == "sleep"]

        with subprocess.Popen([*ARENA, *words, agent], cwd=tmp_path, stderr=subprocess.DEVNULL) as first:
            try:
                wait_until(
                    lambda: (out / "run.json").exists() and len(records(out)) == 2 and len(sleepers()) == 3
                )
            finally:
                first.send_signal(signal.SIGKILL)
        wait_until(lambda: not running(mark), 5)
        passes.release(100)
        result = arena("run", "--resume", "--out", out, "--json")
        gate.shutdown()
    assert "resuming, with 4 episodes" in result.stderr
    assert json.loads(result.stdout)
    found = records(out)
    assert sorted(record["task_id"] for record in found) == sorted(f"t{number}" for number in range(6))
    assert {(record["outcome"], record["program"]["stdout"]) for record in found} == {("success", "")}
    assert not running(mark)
    shown = arena("show", out, "1").stdout
    assert "exit code 0" in shown
    assert "Standard error of the program\n  | The episode is over" in shown


@pytest.mark.parametrize(
    ("command", "content", "message"),
    [
        ("./absent.sh", "", "cannot run .*absent.sh: no such file"),
        ("absent-program", "", "no program 'absent-program' on PATH"),
        ("./plain.txt", "", "chmod \\+x"),
        ("./a.sh", "#!/bin/sh\r\ntrue\r\n", "saved for Windows"),
        ("./a.sh", "\ufeff#!/bin/sh\ntrue\n", "saved for Windows"),
        ("bash a.sh", "true\r\n", "saved for Windows"),
        ("bash absent.sh", "", "absent.sh: no such file"),
        ("./a.sh", "#!/usr/bin/env -S python9 -u\n", "no program 'python9' on PATH; the first line"),
        ("./a.sh 'open", "", "no closing quotation"),
        ("./a.sh | tee log", "", "starts no shell"),
        ("KEY=1 ./a.sh", "", "export KEY"),
        ("./a.sh,files=absent", "", "absent: no such file"),
        (" ", "", "needs a command"),
    ],
)
def test_a_command_that_could_never_start_is_refused_with_its_cause(
    tmp_path, monkeypatch, command, content, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plain.txt").touch()
    (tmp_path / "a.sh").write_bytes(content.encode())
    (tmp_path / "a.sh").chmod(0o755)
    with pytest.raises(InputError, match=message):
        load_agents([AgentSpec.parse(f"exec:{command}")], 1)
