import os
from pathlib import Path

import pytest

if "PYTEST_XDIST_WORKER" in os.environ:
    # The workers fill the cores already, and OpenMP's threads would only spin against each other.
    os.environ["OMP_NUM_THREADS"] = "1"

DATA = Path(os.environ.get("ODDROAD_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def data():
    """The folder of real data. Tests that use it skip where it is absent."""
    if not DATA.is_dir():
        pytest.skip("needs the data sets: set ODDROAD_DATA")
    return DATA


def pytest_runtest_setup(item):
    if os.name == "nt" and item.get_closest_marker("posix"):
        pytest.skip("not on Windows")
