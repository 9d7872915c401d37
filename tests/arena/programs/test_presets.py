"""What can be checked of the presets without their programs, which test_real_programs.py runs."""

import json
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arena.errors import InputError
from arena.programs.claude_code import ClaudeCode
from arena.programs.codex import Codex
from arena.programs.jail import Ended

KEYS = "ANTHROPIC_API_KEY", "OPENAI_API_KEY"
WORDS = (
    "type subtype result is_error modelUsage usage message error assistant turn.completed turn.failed init"
)
WORD = st.sampled_from(WORDS.split())
VALUES = st.recursive(
    st.none() | st.integers() | WORD, lambda inner: st.dictionaries(WORD, inner), max_leaves=8
)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bin")
    for name in ("claude", "codex"):
        (folder / name).touch(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("os.environ", {"PATH": str(folder), **dict.fromkeys(KEYS, "made-up")})
        return folder, ClaudeCode("sonnet", {}), Codex("gpt-5", {})


@pytest.mark.parametrize(
    ("preset", "model", "options", "environment", "message"),
    [
        (ClaudeCode, "sonnet", {}, {"PATH": ""}, "npm install -g @anthropic-ai/claude-code"),
        (ClaudeCode, "sonnet", {}, {}, "claude setup-token"),
        (Codex, "gpt-5", {}, {}, "set CODEX_API_KEY or OPENAI_API_KEY"),
        (ClaudeCode, "--dangerous", {}, {}, "must have the form claude-code:MODEL"),
        (Codex, "gpt-5", {"reasonin": "high"}, {}, "did you mean reasoning"),
        (Codex, "gpt-5", {"input_price": "1"}, {}, "go together"),
        (Codex, "gpt-5", {"input_price": True, "output_price": 1}, {}, "input_price.*not a switch"),
    ],
)
def test_what_would_fail_every_episode_is_refused(
    installed, monkeypatch, preset, model, options, environment, message
):
    monkeypatch.setattr("os.environ", {"PATH": str(installed[0]), **environment})
    with pytest.raises(InputError, match=message):
        preset(model, options)


def test_codex_is_priced_by_the_list_with_cached_tokens_for_less(installed):
    def cost(cached):
        reader, used = installed[2].reader(), {"input_tokens": 10**5, "cached_input_tokens": cached}
        reader.hear(json.dumps({"type": "turn.completed", "usage": used | {"output_tokens": 0}}).encode())
        return reader.usage.cost

    assert installed[2].priced
    assert 0 < cost(10**5) < cost(0) / 2


def test_the_settings_of_codex_are_toml_with_its_shell_off(installed):
    [text] = installed[2].launch("brief", "http://127.0.0.1:1/x/mcp").files.values()
    config = tomllib.loads(text)
    assert (config["features"]["shell_tool"], config["web_search"]) == (False, "disabled")


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.binary() | VALUES.map(lambda value: json.dumps(value).encode()), max_size=5))
def test_output_that_never_tells_of_an_end_is_not_the_models_failure(installed, lines):
    for preset in installed[1:]:
        reader = preset.reader()
        for line in lines:
            reader.hear(line)
        assert reader.has_ended or reader.provider_failure(Ended(1, "", "crashed"))
