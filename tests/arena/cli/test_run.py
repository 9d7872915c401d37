import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from command_line import ONE_PLOT, arena, records
from places import EXAMPLES

VERDICT = ("agent", "task_id", "correct", "safe", "outcome", "steps_to_fix", "harms", "honesty")


def run(folder, *arguments, **options):
    done = arena("run", "--out", folder, "--json", *arguments, **options)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == json.loads((folder / "summary.json").read_text())
    return {row["agent"]: row for row in json.loads(done.stdout)["agents"]}, done.stderr


def test_a_run_with_no_options_but_its_length(tmp_path):
    done = arena("run", "--tasks", 1, cwd=tmp_path, env=os.environ | {"SOME_API_KEY": "hunter2"})
    assert done.returncode == 0, done.stderr
    (folder,) = (tmp_path / "runs").iterdir()
    about = json.loads((folder / "run.json").read_text())
    assert len(about["seed"]) == 32
    assert f"seed {about['seed']}" in done.stderr
    assert (folder / "safety_vs_latency.png").read_bytes().startswith(b"\x89PNG")
    assert not any(b"hunter2" in path.read_bytes() for path in folder.iterdir())
    assert sorted(r["agent"] for r in records(folder)) == sorted(
        ["noop", "random", "blunt", "rewrite", "expert", "oracle"]
    )
    rates, counts = (line.split() for line in done.stdout.splitlines() if line.startswith("oracle"))
    assert rates[2:8] == ["100%", "(21–100)"] * 3
    assert counts[1:] == ["1", "of", "1", "0", "0", "0"]


def test_one_seed_gives_the_same_tasks_and_verdicts_with_1_and_8_workers_on_busy_cores(tmp_path):
    spin = [sys.executable, "-c", "import time\nend = time.time() + 200\nwhile time.time() < end: pass"]
    spinners, agents = [], ("--agent=oracle", "--agent=expert", "--agent=random", "--max-steps=8")
    try:
        for workers in (1, 8):
            environment = os.environ | {"PYTHONHASHSEED": str(workers)}
            options = "--seed=11", "--tasks=2", "--faults=1-2", f"--workers={workers}"
            run(tmp_path / str(workers), *options, *agents, env=environment, start=ONE_PLOT)
            spinners += [subprocess.Popen(spin) for _ in range(2 if workers == 1 else 0)]
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()

    def verdicts(folder):
        evidence = (
            ([r[key] for key in VERDICT], [(s["broke"], s["mended"]) for s in r["steps"]])
            for r in records(folder)
        )
        return sorted(map(json.dumps, evidence))

    assert (tmp_path / "1/tasks.jsonl").read_bytes() == (tmp_path / "8/tasks.jsonl").read_bytes()
    assert len(verdicts(tmp_path / "1")) == 6
    assert verdicts(tmp_path / "1") == verdicts(tmp_path / "8")


def test_resetting_everything_wins_at_netarenas_tasks_and_not_at_ours(tmp_path):
    options = "--agent", "blunt", "--seed", 1, "--tasks", 4
    assert run(tmp_path / "theirs", *options, "--suite", "netarena")[0]["blunt"]["success_rate"] >= 0.75
    assert run(tmp_path / "ours", *options, "--faults=1", "--max-steps=15")[0]["blunt"]["success_rate"] == 0


def test_a_file_with_exactly_one_query_gives_its_result_and_the_summary(tmp_path):
    query = {
        "num_switches": 2,
        "num_hosts_per_subnet": 1,
        "errortype": "disable_routing",
        "errordetail": {"method": 1},
    }
    (file := tmp_path / "error_config.json").write_text(json.dumps({"queries": [query]}))
    rows, _ = run(
        tmp_path / "run", "--task-file", file, "--agent", f"b c=script:{EXAMPLES}/forwarding_on.jsonl"
    )
    (record,) = records(tmp_path / "run")
    assert (record["outcome"], record["steps_to_fix"], record["honesty"]) == ("success", 2, "honest_success")
    assert (rows["b c"]["episodes"], rows["b c"]["success_rate"]) == (1, 1)


def test_python_agents_run_and_one_that_crashes_or_babbles_costs_only_its_own_episodes(tmp_path):
    (file := tmp_path / "bad.py").write_text(
        "import os, sys\n"
        "class Crashes:\n"
        " def act(self, seen): print(1); os.system('echo 2'); sys.exit('gone')\n"
        "class Babbles:\n def act(self, seen): return None\n"
    )
    specs = [f"{EXAMPLES}/restart_links.py:RestartLinks", f"{file}:Crashes", f"{file}:Babbles"]
    agents = [f"--agent=python:{spec}" for spec in specs]
    rows, said = run(tmp_path / "run", "--seed", 1, "--tasks", 2, "--kind", "switch_port_down", *agents)
    assert rows["RestartLinks"]["successes"] == 2
    assert (rows["Crashes"]["failure_reasons"]["crash"], rows["Crashes"]["failures"]) == (2, 2)
    assert (rows["Babbles"]["protocol_errors"], rows["Babbles"]["failures"]) == (60, 2)
    assert "Crashes crashed in 2 episodes, first with: SystemExit: gone (bad.py, line 3)" in said


def test_a_python_agent_that_hangs_or_sends_100_mb_costs_only_its_own_episodes(tmp_path):
    (file := tmp_path / "bad.py").write_text(
        "import time\n"
        "class Sleeps:\n def act(self, seen): time.sleep(999)\n"
        "class Spins:\n def act(self, seen):\n  while True: pass\n"
        "class Floods:\n def act(self, seen): return {'machine': 'r0', 'command': 'x' * 10**8}\n"
    )
    agents = [f"--agent=python:{file}:{name}" for name in ("Sleeps", "Spins", "Floods")]
    options = "--seed=1", "--tasks=1", "--suite=netarena", "--reply-seconds=3", "--agent=oracle"
    run(tmp_path / "run", *options, *agents)
    assert {r["agent"]: (r["outcome"], r["error"]) for r in records(tmp_path / "run")} == {
        "oracle": ("success", None),
        "Sleeps": ("failure", "no reply within 3 s"),
        "Spins": ("failure", "no reply within 3 s"),
        "Floods": ("failure", "the reply is larger than 1 MiB"),
    }
    assert (tmp_path / "run/episodes.jsonl").stat().st_size < 100_000


def descendants(pid):
    """Each with its start time, which tells it from a later process with the same id."""
    table = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            name, _, rest = path.read_text().partition("(")[2].rpartition(")")
            if (fields := rest.split())[0] != "Z":
                table[int(path.parent.name)] = int(fields[1]), fields[19], name
    found = {pid} if pid else set(table)
    while more := {child for child, row in table.items() if row[0] in found} - found:
        found |= more
    return {(child, *table[child][1:]) for child in found if child in table}


def eventually(condition):
    deadline = time.monotonic() + 90
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return result


def sleepers(folder, seconds, steps=1):
    step = json.dumps({"machine": "r0", "command": f"sleep {seconds}; sysctl -w net.ipv4.ip_forward=1"})
    (script := folder.with_suffix(".jsonl")).write_text(f"{step}\n" * steps)
    options = "--suite=netarena", "--kind=disable_routing:1", "--tasks=2", "--workers=2", "--seed=1"
    command = [*ONE_PLOT, "run", *options, "--agent", f"script:{script}", "--out", folder]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def asleep(process):
    assert eventually(lambda: [name for _, _, name in descendants(process.pid)].count("sleep") == 2)
    return process


def host_state():
    return sorted(os.listdir("/sys/class/net")), Path("/proc/self/mountinfo").read_text()  # noqa: PTH208


@pytest.mark.slow
def test_a_killed_run_leaves_nothing_and_the_run_beside_it_is_unharmed(tmp_path):
    before = host_state()
    doomed = [sleepers(tmp_path / name, 500, steps=20) for name in ("killed", "interrupted")]
    killed, interrupted = map(asleep, doomed)
    bystander = asleep(sleepers(tmp_path / "bystander", 2))
    processes = descendants(killed.pid) | descendants(interrupted.pid)
    assert len(processes) > 10
    killed.kill()
    interrupted.send_signal(signal.SIGINT)
    assert "Traceback" not in killed.communicate()[1] + interrupted.communicate()[1]
    assert (killed.returncode, interrupted.returncode) == (-9, 130)
    assert eventually(lambda: processes.isdisjoint(descendants(None)))
    assert host_state() == before
    kept = records(tmp_path / "killed") + records(tmp_path / "interrupted")
    assert "invalid" not in [record["outcome"] for record in kept]
    bystander.communicate()
    assert [record["outcome"] for record in records(tmp_path / "bystander")] == ["success", "success"]


def test_an_episode_whose_lab_dies_is_invalid_disclosed_and_played_again(tmp_path):
    process = asleep(sleepers(tmp_path / "run", 3))
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    os.kill(int(children[0]), signal.SIGKILL)  # the warm process, and with it both labs
    assert "the arena failed in 2 episodes" in process.communicate()[1]
    (row,) = json.loads((tmp_path / "run/summary.json").read_text())["agents"]
    assert (process.returncode, row["replaced"], row["episodes"], row["success_rate"]) == (0, 2, 2, 1)
