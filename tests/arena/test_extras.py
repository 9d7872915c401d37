"""The command for a missing extra is that of whatever installed the arena."""

import json

import pytest

from arena.extras import MissingExtra, needs_extra


@pytest.mark.parametrize(
    ("mark", "command"), [("uv-receipt.toml", "uv tool install"), ("pipx_metadata.json", "pipx install")]
)
def test_a_tool_is_installed_again_from_the_same_commit(mark, command, tmp_path, monkeypatch):
    (tmp_path / mark).touch()
    (record := tmp_path / "netfault_arena-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: netfault-arena\nVersion: 1\n")
    origin = {"url": "file:///clone", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    (record / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.setattr("sys.prefix", str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(MissingExtra) as refusal, needs_extra("mcp", "serving"):
        raise ImportError
    assert f"`{command} --force --python /" in str(refusal.value)
    assert str(refusal.value).endswith(" 'netfault-arena[all] @ git+file:///clone@abc'`")
