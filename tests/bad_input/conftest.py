import pytest
from capped import Child


@pytest.fixture(scope="package")
def child():
    yield (found := Child())
    found.close()
