import pytest

from arena.errors import ArenaError
from arena.lab.clock import library


def test_a_machine_without_a_compiler_is_told_so(monkeypatch, tmp_path):
    (tmp_path / "env").symlink_to("/usr/bin/env")
    monkeypatch.setattr(library, "ENVIRONMENT", {"PATH": str(tmp_path)})
    with pytest.raises(ArenaError, match=r"cannot compile the routers' clock \(env: .*cc.*arena doctor"):
        library._compile.__wrapped__()
