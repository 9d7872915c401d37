"""A program written against a release keeps working: names are added, and never renamed or removed."""

import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.request import urlopen

import pytest
from release import RELEASES, SURFACE, command_output

each_release = pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda path: path.name)


@each_release
@pytest.mark.parametrize("part", SURFACE)
def test_no_name_flag_or_tool_has_gone(release, part):
    promised = json.loads((release / "surface.json").read_text())[part]
    assert len(promised) > 5
    assert sorted(set(promised) - set(SURFACE[part]())) == []


def printed(example, *words, **options):
    return subprocess.check_output([sys.executable, "-P", example, *words], text=True, **options)


@each_release
def test_its_gymnasium_loop_runs(release):
    assert printed(release / "examples/gym_loop.py").count(", return ") == 3


@pytest.mark.slow
@each_release
def test_its_mcp_client_runs(release, tmp_path):
    printed(release / "examples/mcp_client.py", cwd=tmp_path)
    [row] = json.loads(next(tmp_path.glob("runs/*/summary.json")).read_text())["agents"]
    assert (row["agent"], row["episodes"], row["protocol_errors"]) == ("forwarder", 3, 0)


@each_release
def test_its_python_agent_repairs_a_network_from_its_topology_file(release, tmp_path):
    examples = release / "examples"
    words = ["--agent", f"python:{examples}/restart_links.py:RestartLinks", "--kind", "switch_port_down"]
    words += ["--topology", examples / "office.yaml", "--seed", 1, "--tasks", 1, "--out", tmp_path / "run"]
    [row] = json.loads(command_output("run", *words, "--json"))["agents"]
    assert row["successes"] == 1


@contextmanager
def serving(*words):
    """The command, with a free port as its last word."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with subprocess.Popen([sys.executable, "-P", *words, str(port)]) as process:
        try:
            while True:
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                assert process.poll() is None
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.mark.slow
@each_release
def test_its_a2a_client_has_its_a2a_agent_assessed(release, tmp_path):
    query = {"num_switches": 2, "num_hosts_per_subnet": 1, "errortype": "disable_routing"}
    (tmp_path / "error_config.json").write_text(json.dumps(query | {"errordetail": {"method": 1}}))
    with (
        serving("-m", "arena", "serve", "a2a", "--out", tmp_path, "--port") as arena,
        serving(release / "examples/a2a_agent.py") as agent,
    ):
        for route in ("agent.json", "agent-card.json"):
            with urlopen(f"{arena}/.well-known/{route}") as card:
                assert {"route_eval", "change_debate"} <= {each["id"] for each in json.load(card)["skills"]}
        run = json.loads(printed(release / "examples/a2a_client.py", arena, agent))["run"]
    assert json.loads((tmp_path / run / "summary.json").read_text())["agents"][0]["successes"] == 1
