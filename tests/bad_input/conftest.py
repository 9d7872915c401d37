import os

import pytest
from capped import Child
from hypothesis import HealthCheck, Phase, given, settings
from mutations import randoms


@pytest.fixture(scope="package")
def child():
    yield (found := Child())
    found.close()


@pytest.fixture
def sweep(child):
    """Tries what `damage` gives for each of some seeds: a reader, its files, and its further arguments.

    For a deep pass: ARENA_EXAMPLES=2000 pytest tests/bad_input -k damaged --timeout 0
    """

    def run(damage, share=1):
        # Shrinking a seed gives no smaller file.
        @settings(
            max_examples=max(1, int(int(os.environ.get("ARENA_EXAMPLES", "20")) * share)),
            derandomize=True,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(randoms)
        def holds(rng):
            child.refusal(*damage(rng))

        holds()

    return run
