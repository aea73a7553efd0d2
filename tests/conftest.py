from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The folder of real data. Tests that use it skip where it is absent."""
    if not DATA.is_dir():
        pytest.skip("needs ../shared/data")
    return DATA
