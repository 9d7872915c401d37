import pytest

from arena.errors import InputError
from arena.runner.settings import AgentSpec, RunSettings, read_config

CONFIG = """seed = 7
max-steps = 12
kind = "routing_loop"
out = "runs/é"

[[agents]]
name = "cold"
spec = "llm:openai/m:7b,top-p=0.5"
temperature = 0

[[agents]]
spec = "script:mine.jsonl"
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_config_loads_as_people_save_it_with_paths_from_its_own_folder(encoding, newline, tmp_path):
    (path := tmp_path / "run.toml").write_text(CONFIG, encoding=encoding, newline=newline)
    settings = RunSettings(**read_config(path))
    cold, script = settings.agents
    assert (settings.seed, settings.episode.max_steps, settings.draw.kinds) == ("7", 12, ("routing_loop",))
    assert (cold.name, cold.spec, cold.options) == (
        "cold",
        "llm:openai/m:7b",
        {"top_p": "0.5", "temperature": 0},
    )
    assert (settings.out, script.locate(script.argument)) == (tmp_path / "runs/é", tmp_path / "mine.jsonl")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("taks = 3", "did you mean tasks"),
        ("tasks = 0", "tasks: Input should be greater"),
        ("seed = 1\ntasks = ", "at end of document"),
        ("max_steps = 1\nmax-steps = 2", "max_steps is given twice"),
        ("tasks = true", "tasks"),
        ("out = 5", "out"),
        ("[[agents]]\nname = 'a'", "needs a spec"),
        ("max_cost = nan", "max_cost"),
    ],
)
def test_a_bad_config_is_named(text, message, tmp_path):
    (path := tmp_path / "run.toml").write_text(text)
    with pytest.raises(InputError, match=f"run.toml: .*{message}"):
        read_config(path)


def test_only_a_service_has_options_so_a_files_name_may_hold_anything():
    assert AgentSpec.parse("script:a,b=c.jsonl") == AgentSpec(spec="script:a,b=c.jsonl")
    assert AgentSpec.parse("x y=a2a:http://h:1/a,b,retries=2") == AgentSpec(
        name="x y", spec="a2a:http://h:1/a,b", options={"retries": "2"}
    )


def test_an_odd_path_is_taken_as_written_or_refused(tmp_path):
    file = tmp_path / "run.toml"
    file.write_text('out = "~nobody-here/x"\nagent = "script:~nobody-here/y"')
    found = read_config(file)
    assert found["out"] == tmp_path / "~nobody-here/x"
    assert found["agents"][0].locate("~nobody-here/y") == tmp_path / "~nobody-here/y"
    file.write_text(r'task_file = "a\u0000b"')
    with pytest.raises(InputError, match="NUL"):
        read_config(file)
