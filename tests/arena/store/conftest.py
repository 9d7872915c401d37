import pytest


@pytest.fixture(autouse=True)
def _without_the_disk_or_the_tools(monkeypatch):
    """Asking the tools for their versions would be most of these tests' time."""
    monkeypatch.setattr("arena.runner.recorder.versions", dict)
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
