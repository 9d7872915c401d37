"""A real, tiny model plays an episode. Its score means nothing. See docs/reference/llm.md."""

import os
import shutil
import socket
import subprocess
import time

import pytest
from command_line import arena, records

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def server(tmp_path):
    program = shutil.which(os.environ.get("ARENA_TRANSFORMERS", "transformers"))
    if not program:
        pytest.skip("set ARENA_TRANSFORMERS to the `transformers` command of another environment")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "serve", MODEL, "--host", "127.0.0.1", "--port", str(port), "--dtype", "float32"]
    log = tmp_path / "server.log"
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            while True:
                assert process.poll() is None, log.read_text()
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


@pytest.mark.opt_in
@pytest.mark.timeout(1200)
def test_a_real_model_completes_an_episode(server, tmp_path):
    agent = f"llm:openai/{MODEL},base_url={server},max_tokens=48,context_tokens=8192"
    result = arena(
        "run", "--agent", agent, "--tasks", 1, "--seed", 1, "--max-steps", 2, "--out", tmp_path / "run"
    )
    assert result.returncode == 0, result.stderr
    [record] = records(tmp_path / "run")
    assert record["ending"] in ("finished", "step_limit"), record["error"]
    assert any(turn and turn["reply"] for turn in [*record["steps"], record["closing"]])
    assert record["usage"]["input_tokens"] > 500
    assert record["usage"]["cost"] is None
