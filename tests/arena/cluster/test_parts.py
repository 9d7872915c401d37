"""Who may play, and what travels."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from arena.cluster.agent_files import pack, unpack
from arena.cluster.compatibility import Profile, differences, objection
from arena.errors import InputError
from arena.runner import agent_specs
from arena.runner.settings import AgentSpec, RunSettings, read_config

PYTHON = "{}.{}".format(*sys.version_info)
VERSIONS = {"netfault-arena": "1.0", "code": "abc", "python": f"{PYTHON}.1", "kernel": "6.1"}
OURS = Profile(versions=VERSIONS, missing={"netem"}, absent={"nc"})


@pytest.mark.parametrize(
    ("theirs", "needs", "words"),
    [
        ({"versions": VERSIONS | {"netfault-arena": "1.1"}}, [], "netfault-arena 1.1 (here 1.0)"),
        ({"versions": VERSIONS | {"code": "xyz"}}, [], "other code xyz (here abc)"),
        ({"versions": VERSIONS | {"python": "3.99.0"}}, [], "python 3.99.0"),
        ({"broken": "no bubblewrap"}, [], "no bubblewrap"),
        ({"absent": {"nc", "tcpdump"}}, [], "it lacks tcpdump;"),
        ({"missing": {"netem", "nat"}}, [], "it lacks nat;"),
        ({"missing": {"frr"}}, ["frr"], "it lacks frr;"),
        ({"missing": {"netem"}}, ["netem"], "it lacks netem;"),
    ],
)
def test_a_worker_that_could_give_another_verdict_is_unfit(theirs, needs, words):
    assert words in objection(OURS, OURS.model_copy(update=theirs), set(needs))


def test_a_worker_may_have_another_kernel_and_lack_an_unused_daemon():
    theirs = Profile(versions=VERSIONS | {"kernel": "6.8"}, missing={"frr"})
    assert objection(OURS, theirs, {"tbf"}) is None
    assert differences(OURS, theirs) == ["kernel 6.8 (here 6.1)", "nc (here none)"]


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


def test_an_agent_travels_with_the_modules_that_it_imports_and_nothing_else(home, tmp_path):
    files = {
        "mine.py": "import far_rules\nclass Mine:\n    def act(self, seen): return far_rules.WORD",
        "far_rules/__init__.py": "from far_words import WORD",
        "far_words.py": "WORD = 'hello'",
    }
    (home / "far_rules").mkdir()
    for name, text in (files | {"unrelated.py": "", ".env": "KEY=1"}).items():
        (home / name).write_text(text)
    packed = pack(AgentSpec(spec="python:mine.py:Mine", folder=home))
    assert {str(name) for name, _ in packed.files} == set(files)
    assert unpack(packed, tmp_path / "spare").spec == f"python:{home}/mine.py:Mine"
    shutil.rmtree(home)
    [loaded] = agent_specs.load_agents([unpack(packed, tmp_path / "spare")], 10)
    assert (loaded.name, loaded.voice()("hi")) == ("Mine", "hello")


def test_a_script_and_a_template_travel(home, tmp_path):
    (home / "fix.jsonl").write_text('{"claim": "fixed"}')
    (home / "prompt.jinja").write_text("{{ brief }}")
    script = AgentSpec(spec="script:fix.jsonl", folder=home)
    model = AgentSpec(spec="llm:vllm/m", options={"template": "prompt.jinja"}, folder=home)
    [here], parcels = agent_specs.load_agents([script], 10), [pack(script), pack(model)]
    shutil.rmtree(home)
    [there] = agent_specs.load_agents([unpack(parcels[0], tmp_path / "a")], 10)
    assert (there.name, there.digest) == (here.name, here.digest)
    assert unpack(parcels[1], tmp_path / "b").options == {"template": f"{tmp_path}/b/prompt.jinja"}
    assert (tmp_path / "b/prompt.jinja").read_text() == "{{ brief }}"


def test_a_worker_without_an_agents_data_refuses_it(home, tmp_path):
    (home / "mine.py").write_text("def later(): return open(HERE / 'notes.txt')")
    (home / "notes.txt").write_text("secret")
    packed = pack(AgentSpec(spec="python:mine.py:Mine", folder=home))
    assert "secret" not in repr(packed)
    assert unpack(packed, tmp_path / "spare").spec == f"python:{home}/mine.py:Mine"
    (home / "notes.txt").unlink()
    with pytest.raises(InputError, match=r"mine\.py names .*notes\.txt"):
        unpack(packed, tmp_path / "spare")


def test_a_worker_without_a_library_that_an_agent_imports_late_refuses_it(home, tmp_path):
    (home / "mine.py").write_text("def later():\n    import rare_library, installed_nowhere")
    (tmp_path / "rare_library.py").touch()
    sys.path.append(str(tmp_path))
    packed = pack(AgentSpec(spec="python:mine.py:Mine", folder=home))
    sys.path.pop()
    with pytest.raises(InputError, match="imports rare_library"):
        unpack(packed, tmp_path / "spare")


@pytest.mark.parametrize(
    "spec",
    [
        "llm:openai/m,api_key=sk-secret",
        "llm:openai/m,key_env=sk-secret",
        "llm:openai/m,base_url=http://me:sk-secret@127.0.0.1",
        "a2a:http://127.0.0.1?token=sk-secret",
        "a2a:http://127.0.0.1,token=sk-secret",
    ],
)
def test_a_key_in_a_spec_never_leaves(spec):
    with pytest.raises(InputError) as refusal:
        pack(AgentSpec.parse(spec))
    assert "sk-secret" not in str(refusal.value)


@pytest.mark.parametrize("address", ["", "head", "http://head:8786", "inproc://1/2/3", "head:0", "a b:1"])
def test_only_a_schedulers_address_is_taken(address):
    with pytest.raises(InputError, match="such as tls://head:8786"):
        RunSettings(cluster=address)


@pytest.mark.parametrize(("written", "read"), [("tls://[::1]:8786", "tls://[::1]:8786"), ("none", None)])
def test_a_settings_file_names_the_cluster(tmp_path, written, read):
    (tmp_path / "run.toml").write_text(f'cluster = "{written}"')
    assert read_config(tmp_path / "run.toml") == {"cluster": read}


def test_without_dask_only_the_flag_fails_and_names_the_extra(tmp_path):
    code = "import sys; sys.modules.update(dask=None, distributed=None); from arena.cli import main; main()"
    command = [sys.executable, "-c", code, "run", "--cluster", "127.0.0.1:1"]
    [line] = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path).stderr.splitlines()
    assert "./scripts/setup --extra cluster" in line


def test_a_programs_scripts_travel_unless_they_need_what_stays_behind(tmp_path):
    home = tmp_path / "my agent"
    home.mkdir()
    for name, text in {
        "a.sh": "echo",
        "rules.txt": "be kind",
        "b.sh": "cat ${0%/*}/.env",
        ".env": "KEY=1",
    }.items():
        (home / name).write_text(text)
    packed = pack(AgentSpec(spec="exec:./a.sh --rules=rules.txt x=1", folder=home))
    needy = pack(AgentSpec(spec="exec:sh b.sh", folder=home))
    assert [content for _, content in (*packed.files, *needy.files)] == [
        b"echo",
        b"be kind",
        b"cat ${0%/*}/.env",
    ]
    (home / "lib").mkdir()
    (home / "c.js").write_text("require('./rules'); require('./lib/x')")
    assert pack(AgentSpec(spec="exec:node c.js", folder=home)).data == (home / "lib", home / "rules.txt")
    assert shlex.split(unpack(needy, tmp_path / "spare").argument) == ["sh", f"{home}/b.sh"]
    home.rename(tmp_path / "gone")
    program, rules, other = shlex.split(unpack(packed, tmp_path / "spare").argument)
    assert os.access(program, os.X_OK)
    assert (Path(rules.removeprefix("--rules=")).read_text(), other) == ("be kind", "x=1")
    with pytest.raises(InputError, match=r"needs .*\.env, which is not sent"):
        unpack(needy, tmp_path / "spare")
