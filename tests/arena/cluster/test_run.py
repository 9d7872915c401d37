"""`arena run --cluster`, with a real scheduler and real workers."""

import json
import os
import signal
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from command_line import ONE_PLOT, arena, records
from dask_cluster import DaskCluster, are_dead, wait_until
from distributed import Client
from model_stub import ModelStub, finish, run, script
from places import EXAMPLES
from rig import FIX, deaf_office

KEY = "sk-only-on-the-workers-0123456789"
IMPATIENT = os.environ | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "3s"}
# It says where it plays, and holds its network open until it is let go.
WAITER = """
import os, pathlib, time
from arena import Command, Finish

class Waiter:
    def act(self, observation):
        if observation.step:
            return Finish("fixed")
        signs = pathlib.Path({signs!r})
        (signs / f"{{os.environ.get('WORKER_NAME')}}-{{time.monotonic_ns()}}").touch()
        while not signs.with_suffix(".go").exists():
            time.sleep(0.02)
        return Command({fix.machine!r}, {fix.command!r})
"""
NO_JQ = """
import shutil
which = shutil.which
shutil.which = lambda name, *more, **named: None if name == "jq" else which(name, *more, **named)
"""


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with DaskCluster(tmp_path_factory.mktemp("pair")) as cluster:
        cluster.add("one", MY_KEY=KEY)
        cluster.add("two", MY_KEY=KEY)
        cluster.wait_for("one", "two")
        yield cluster


@pytest.fixture
def cluster(tmp_path):
    with DaskCluster(tmp_path) as cluster:
        yield cluster


class Job:
    """Runs of one task in one folder."""

    def __init__(self, folder):
        self.out, self._signs, self._log = folder / "run", folder / "signs", folder / "run.log"
        self._signs.mkdir()
        (folder / "tasks.jsonl").write_text(deaf_office().model_dump_json() + "\n")
        (folder / "waiter.py").write_text(WAITER.format(signs=str(self._signs), fix=FIX))
        self._fixed = ["run", "--task-file", folder / "tasks.jsonl", "--out", self.out]
        self._waiter = f"python:{folder}/waiter.py:Waiter"

    def run(self, *options, **more):
        return arena(*self._fixed, *options, **more)

    @contextmanager
    def waiting(self, cluster, repeats, **more):
        options = [*self._fixed, "--cluster", cluster.address, "--agent", self._waiter, "--repeats", repeats]
        with self._log.open("w") as log:
            process = subprocess.Popen([*ONE_PLOT, *map(str, options)], stdout=log, stderr=log, **more)
        try:
            yield process
        finally:
            process.kill()
            process.wait()

    def begun(self, worker):
        return len(list(self._signs.glob(f"{worker}-*")))

    def let_go(self):
        self._signs.with_suffix(".go").touch()

    @property
    def said(self):
        return self._log.read_text()

    @property
    def workers(self):
        return json.loads((self.out / "run.json").read_text())["workers"]

    @property
    def outcomes(self):
        return sorted((record["repeat"], record["outcome"]) for record in records(self.out))


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


def successes(count):
    return [(repeat, "success") for repeat in range(count)]


def on_path(folder, file, text):
    """An environment in which a worker finds this file before any other."""
    (folder / file).parent.mkdir(parents=True)
    (folder / file).write_text(text)
    return {"PYTHONPATH": str(folder)}


def assert_same_as_locally(address, folder, *options):
    def verdicts(out):
        names = ("agent", "task_id", "repeat", "outcome", "correct", "safe", "steps_to_fix", "harms", "start")
        return sorted(json.dumps([record[name] for name in names]) for record in records(out))

    here, there = folder / "here", folder / "there"
    for result in (
        arena("run", *options, "--out", here),
        arena("run", *options, "--out", there, "--cluster", address),
    ):
        assert result.returncode == 0, result.stderr
    assert (there / "tasks.jsonl").read_bytes() == (here / "tasks.jsonl").read_bytes()
    assert verdicts(there) == verdicts(here) != []
    local, spread = (json.loads((out / "run.json").read_text()) for out in (here, there))
    assert [key for key in local if local[key] != spread[key] and key != "started"] == ["id", "options"]
    return spread


@pytest.mark.slow
def test_a_cluster_draws_the_same_tasks_and_gives_the_same_verdicts(pair, tmp_path):
    agents = [f"--agent={name}" for name in ("noop", "blunt", "expert")]
    header = assert_same_as_locally(
        pair.address, tmp_path, "--seed", 7, "--tasks", 2, "--faults", 1, "--max-steps", 8, *agents
    )
    assert sum(worker["episodes"] for worker in header["workers"]) == 6
    for worker in header["workers"]:
        assert worker["name"] in ("one", "two")
        assert worker["versions"].items() > header["versions"].items()
    wait_until(lambda: not pair.players("one") + pair.players("two"))


def test_a_killed_worker_loses_and_doubles_nothing_and_an_unfit_one_never_plays(cluster, job, tmp_path):
    cluster.add("doomed")
    cluster.add("lasting")
    with job.waiting(cluster, 7) as process:
        wait_until(lambda: job.begun("doomed") == job.begun("lasting") == 2)
        cluster.add("late", **on_path(tmp_path / "no-jq", "sitecustomize.py", NO_JQ))
        doomed = cluster.offspring("doomed")
        assert sum("arena.lab.zygote" in each.cmdline() for each in doomed) > 2
        cluster.kill("doomed")
        wait_until(lambda: are_dead(doomed))
        wait_until(lambda: "cannot play: it lacks jq" in job.said)
        job.let_go()
        assert process.wait() == 0, job.said
    assert job.outcomes == successes(7)
    assert (job.begun("doomed"), job.begun("lasting"), job.begun("late")) == (2, 7, 0)
    assert [(worker["name"], worker["episodes"]) for worker in job.workers] == [("lasting", 7)]
    assert "the worker doomed (tcp://127.0.0.1:" in job.said
    assert "the worker late (tcp://127.0.0.1:" in job.said


def test_an_unreachable_scheduler_is_one_line(job):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        result = job.run(
            "--cluster", address, env=os.environ | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "0.2s"}
        )
    [line] = result.stderr.splitlines()
    assert (result.returncode, job.out.exists()) == (1, False)
    assert f"no dask scheduler answers at {address}" in line


@pytest.mark.opt_in
@pytest.mark.parametrize(
    "options",
    [
        ["--suite", "chain", "--tasks", 1],
        ["--suite", "change", "--tasks", 2],
        ["--suite", "services", "--tasks", 2],
        ["--topology", "ring.gml", "--tasks", 2],
        ["--topology", EXAMPLES / "campus", "--tasks", 2],
        ["--task-file", EXAMPLES / "campus/incident.yaml"],
    ],
)
def test_other_suites_and_a_topology_file_are_the_same_too(pair, tmp_path, options, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("ring.gml").write_text(
        "graph [ node [ id 0 ] node [ id 1 ] node [ id 2 ] "
        "edge [ source 0 target 1 ] edge [ source 1 target 2 ] edge [ source 2 target 0 ] ]"
    )
    seed = ["--seed", 1] * ("--task-file" not in options)
    assert_same_as_locally(pair.address, tmp_path, *seed, "--agent=oracle", "--agent=noop", *options)


@pytest.mark.opt_in
def test_a_kind_in_a_file_gives_the_same_tasks(pair, tmp_path):
    kind = f"{EXAMPLES}/quarantine.py:forgotten_quarantine"
    assert_same_as_locally(
        pair.address, tmp_path, "--seed", 1, "--tasks", 2, "--agent=oracle", "--kind", kind
    )


@pytest.mark.opt_in
def test_a_task_file_loses_the_same_tasks_to_the_gates(pair, tmp_path):
    good = deaf_office()
    bad = good.model_copy(update={"id": "bad", "stages": (good.stage.model_copy(update={"reference": ()}),)})
    (tmp_path / "tasks.jsonl").write_text(f"{bad.to_json()}\n{good.to_json()}\n")
    (tmp_path / "fix.jsonl").write_text(json.dumps(dict(FIX)))
    options = ["--task-file", tmp_path / "tasks.jsonl", "--agent", f"script:{tmp_path}/fix.jsonl"]
    assert list(assert_same_as_locally(pair.address, tmp_path, *options)["left_out"]) == ["task bad"]


@pytest.mark.opt_in
def test_each_unfit_worker_is_named_with_its_reason(cluster, job, tmp_path):
    metadata = "Metadata-Version: 2.1\nName: netfault-arena\nVersion: 9.9\n"
    cluster.add("newer", **on_path(tmp_path / "a", "netfault_arena-9.9.dist-info/METADATA", metadata))
    cluster.add("bare", **on_path(tmp_path / "b", "arena/__init__.py", "raise ModuleNotFoundError"))
    cluster.wait_for("newer", "bare")
    result = job.run("--cluster", cluster.address, env=IMPATIENT)
    *named, last = result.stderr.splitlines()
    reasons = {line.split()[2]: line for line in named}
    assert "it has netfault-arena 9.9 (here 0." in reasons["newer"]
    assert "it needs this version of the arena" in reasons["bare"]
    assert (result.returncode, job.out.exists()) == (1, False)
    assert f"no worker at {cluster.address} is fit to play" in last


@pytest.mark.opt_in
def test_an_empty_cluster_is_one_line(cluster, job):
    [line] = job.run("--cluster", cluster.address, env=IMPATIENT).stderr.splitlines()
    assert "none has joined in 3 s" in line


@pytest.mark.opt_in
@pytest.mark.parametrize(
    ("victim", "words"), [("only", "has gone, and none"), ("scheduler", "the scheduler at")]
)
def test_a_run_whose_cluster_is_lost_resumes_on_this_machine(cluster, job, victim, words):
    cluster.add("only")
    cluster.wait_for("only")
    with job.waiting(cluster, 3, env=IMPATIENT) as process:
        wait_until(lambda: job.begun("only") == 2)
        players = cluster.players("only")
        cluster.kill(victim)
        assert process.wait() == 1
    assert words in job.said.splitlines()[-1]
    assert "--resume" in job.said.splitlines()[-1]
    assert "Traceback" not in job.said
    wait_until(lambda: are_dead(players))
    job.let_go()
    assert job.run("--resume", "--cluster", "none").returncode == 0
    assert job.outcomes == successes(3)


@pytest.mark.opt_in
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_is_stopped_ends_its_episodes_on_the_workers_and_resumes(pair, job, number):
    with job.waiting(pair, 5) as process:
        wait_until(lambda: job.begun("one") == job.begun("two") == 2)
        theirs = [each for player in pair.players("one") for each in (player, *player.children(True))]
        process.send_signal(number)
        if process.wait() == 130:
            assert job.said.splitlines()[-1] == "arena: interrupted"
        assert process.returncode == (130 if number == signal.SIGINT else -number)
    wait_until(lambda: are_dead(theirs), 10)
    job.let_go()
    assert job.run("--resume").returncode == 0
    assert job.outcomes == successes(5)
    assert sum(worker["episodes"] for worker in job.workers) == 5


@pytest.mark.opt_in
def test_the_scheduler_holds_only_the_episodes_under_way(pair, job):
    with job.waiting(pair, 1000), Client(pair.address, set_as_default=False) as client:
        wait_until(lambda: job.begun("one") == job.begun("two") == 2)
        held = client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
    assert held == 2 * (3 + 2)  # for each worker: its door, its player, its agents, and two episodes


@pytest.mark.opt_in
def test_a_worker_that_its_nanny_restarts_at_the_same_address_is_examined_and_plays_on(cluster, job):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    cluster.add("only", "--worker-port", port)
    with job.waiting(cluster, 3) as process:
        wait_until(lambda: job.begun("only") == 2)
        cluster.players("only")[0].parent().kill()
        wait_until(lambda: job.begun("only") == 4)
        job.let_go()
        assert process.wait() == 0, job.said
    assert job.outcomes == successes(3)


@pytest.mark.opt_in
def test_an_agent_has_fresh_modules_and_may_start_processes(pair, job, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import multiprocessing, advice\n"
        "class Mine:\n"
        "    def act(self, observation):\n"
        "        with multiprocessing.get_context('spawn').Pool(1) as pool:\n"
        "            return {'claim': 'unresolved', 'answer': pool.apply(str, [advice.WORD])}\n"
    )
    for word in ("first", "changed"):
        (tmp_path / "advice.py").write_text(f"WORD = {word!r}")
        options = ["--agent", f"python:{tmp_path}/mine.py:Mine", "--repeats", 2, "--out", tmp_path / word]
        job.run("--cluster", pair.address, *options)
        assert [record["answer"] for record in records(tmp_path / word)] == [word] * 2


@pytest.mark.opt_in
def test_an_agent_that_kills_its_process_stops_the_run_and_no_worker(pair, job, tmp_path):
    (tmp_path / "rash.py").write_text("import os\nclass Rash:\n    def act(self, seen): os._exit(1)\n")
    result = job.run("--cluster", pair.address, "--agent", f"python:{tmp_path}/rash.py:Rash")
    assert "workers died 5 times during the episode of Rash" in result.stderr.splitlines()[-1]
    assert (result.returncode, records(job.out)) == (1, [])
    assert "Restarting" not in (pair.folder / "one.log").read_text() + (pair.folder / "two.log").read_text()


@pytest.mark.opt_in
def test_a_model_has_the_workers_key_and_stops_at_max_cost_as_it_does_locally(pair, job):
    with ModelStub(script(run(FIX.machine, FIX.command), finish())) as stub:
        agent = stub.spec(key_env="MY_KEY", input_price=5, output_price=50)
        first = job.run("--cluster", pair.address, "--agent", agent, "--repeats", 6, "--max-cost", 0.045)
        assert "stopped at $0.0500, with 4 episodes to go" in first.stderr
        assert [record["ending"] for record in records(job.out)] == ["finished"] * 2 + ["stopped"]
        second = job.run("--resume", "--max-cost", 0.089)
    assert "stopped at $0.0900, with 2 episodes to go" in second.stderr
    assert [request.headers["authorization"] for request in stub.requests] == [f"Bearer {KEY}"] * 9
    assert sum(worker["episodes"] for worker in job.workers) == len(records(job.out))
    assert not [path for path in job.out.iterdir() if KEY.encode() in path.read_bytes()]


@pytest.mark.opt_in
def test_what_one_worker_spends_stops_the_episodes_of_another(pair, job):
    def respond(request):
        if len(stub.requests) == 1:
            return finish()  # so cheap an episode lets the other four start together
        stub.closing.wait(0.5)
        return run("r0", "true")

    with ModelStub(respond) as stub:
        agent = stub.spec(input_price=5, output_price=50)
        job.run("--cluster", pair.address, "--agent", agent, "--repeats", 5, "--max-cost", 0.2)
    assert [record["ending"] for record in records(job.out)] == ["finished"] + ["stopped"] * 4
    assert 20 <= len(stub.requests) <= 20 + 4


@pytest.mark.opt_in
def test_a_key_that_no_worker_has_is_the_users_mistake(pair, job):
    with ModelStub(script(finish())) as stub:
        agent = stub.spec(key_env="ONLY_HERE")
        result = job.run("--cluster", pair.address, "--agent", agent, env=os.environ | {"ONLY_HERE": KEY})
    assert (result.returncode, stub.preflights) == (2, [])
    assert "needs a key: set ONLY_HERE" in result.stderr.splitlines()[-1]


@pytest.mark.opt_in
def test_tls_follows_the_settings_of_dask(job, tmp_path):
    key, cert = tmp_path / "key.pem", tmp_path / "cert.pem"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=arena"]
    subprocess.run([*request, "-keyout", key, "-out", cert], check=True, capture_output=True)
    settings = {"REQUIRE_ENCRYPTION": "True", "TLS__CA_FILE": cert}
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        settings |= {f"TLS__{role}__KEY": key, f"TLS__{role}__CERT": cert}
    tls = {f"DASK_DISTRIBUTED__COMM__{name}": str(value) for name, value in settings.items()}
    with DaskCluster(tmp_path, "--protocol", "tls", **tls) as cluster:
        cluster.add("only", "--protocol", "tls")
        without = job.run("--cluster", cluster.address, env=IMPATIENT)
        within = job.run("--cluster", cluster.address, "--agent", "oracle", env=os.environ | tls)
    [line] = without.stderr.splitlines()
    assert "TLS" in line
    assert within.returncode == 0, within.stderr
    assert job.outcomes == successes(1)
    assert job.workers[0]["address"].startswith("tls://")


@pytest.mark.opt_in
def test_a_program_plays_on_the_workers_with_their_keys_and_not_the_runs_files(pair, job, tmp_path):
    (tmp_path / "mine.sh").write_text(
        f'ls "${{0%/*}}" | grep -x -e run -e "tasks.*"; echo "${{#MY_KEY}}"\n'
        f"on {FIX.machine} {FIX.command} >&2"
    )
    result = job.run("--cluster", pair.address, "--agent", f"exec:sh {tmp_path}/mine.sh", "--repeats", 4)
    assert "a program can reach a cluster that has no TLS" in result.stderr
    assert job.outcomes == successes(4)
    assert {record["program"]["stdout"] for record in records(job.out)} == {f"{len(KEY)}\n"}
