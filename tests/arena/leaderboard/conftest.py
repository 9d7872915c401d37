import pytest
import stored

from arena.scoring.statistics.rows import Traits
from arena.sets import catalogue
from arena.settings import DrawSettings


@pytest.fixture
def public_set(monkeypatch, tmp_path):
    """The first 12 made-up tasks are the set `twelve`."""
    manifest = catalogue.Manifest(
        canary="",
        sizes={"twelve": 12},
        seed="",
        recipe=DrawSettings(),
        max_steps=30,
        needs=(),
        digests=tuple(Traits.of(stored.task(number)).digest for number in range(12)),
    )
    monkeypatch.setattr(
        catalogue, "_all", lambda: {"twelve": catalogue.PublicSet("twelve", tmp_path, manifest)}
    )
