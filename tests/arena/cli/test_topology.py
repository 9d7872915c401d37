import hashlib
import json

from command_line import arena, records
from places import FIXTURES

from arena.runner.session import Session
from arena.runner.settings import RunSettings, read_config

TOPOS = FIXTURES / "topologies/mininet_topos.py"


def test_a_run_records_its_file_and_resumes_without_it(tmp_path):
    (folder := tmp_path / "my lab").mkdir()
    (folder / "net.py").write_bytes(TOPOS.read_bytes())
    (folder / "run.toml").write_text('topology = "net.py:Ring,4"\ntasks = 1\nfaults = 1\nagent = "oracle"\n')
    run = tmp_path / "run"
    done = arena("run", "--config", "my lab/run.toml", "--out", run, "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["agents"][0]["success_rate"] == 1
    assert "net.py:Ring,4: left out links that close a loop of switches" in done.stderr
    recorded = json.loads((run / "run.json").read_text())["topology_file"]
    assert recorded["name"] == "net.py:Ring,4"
    assert recorded["sha256"] == hashlib.sha256(TOPOS.read_bytes()).hexdigest()

    (folder / "net.py").unlink()
    (run / "episodes.jsonl").write_text("")
    assert arena("run", "--resume", "--out", run, "--topology", "net.py:Ring,4", cwd=folder).returncode == 0
    assert [record["outcome"] for record in records(run)] == ["success"]


def test_a_family_in_a_settings_file_is_not_a_path(tmp_path):
    (tmp_path / "run.toml").write_text('topology = "ring"')
    assert read_config(tmp_path / "run.toml") == {"topology": "ring"}


def test_play_and_mcp_take_a_file(tmp_path):
    said = []
    session = Session(
        RunSettings(topology=f"{TOPOS}:Ring", faults=1, out=tmp_path), 1, "me", "play", said.append
    )
    try:
        assert "h3-eth0 10.0.0.3/8" in session.take_next().observation.brief
    finally:
        session.close()
    assert any("loop of switches" in line for line in said)
    assert json.loads((tmp_path / "run.json").read_text())["topology_file"]["name"] == "mininet_topos.py:Ring"


def test_a_bad_file_costs_one_line_and_leaves_nothing(tmp_path):
    (tmp_path / "net.yaml").write_text("nodes:\n  a: router\n  b: router\n")
    done = arena("generate", "--topology", "net.yaml", "--out", "tasks.jsonl", cwd=tmp_path)
    assert done.returncode == 2
    assert done.stderr == "arena: net.yaml, line 3: the network is not connected: no link leads from a to b\n"
    assert not (tmp_path / "tasks.jsonl").exists()
