import pytest

from file_forms import Air


@pytest.fixture(scope="session")
def air(ism):
    return Air(ism)
