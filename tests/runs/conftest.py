import pytest

from tests.runs import toy
from tests.runs.support import TOY


@pytest.fixture(autouse=True)
def _fresh_ticks():
    toy.ticks.clear()


@pytest.fixture(scope="session")
def reference(aoa, tmp_path_factory):
    """The toy study, never interrupted."""
    folder = tmp_path_factory.mktemp("reference") / "run"
    assert aoa("run", TOY, f"--out={folder}") == 0
    toy.ticks.clear()
    return folder
