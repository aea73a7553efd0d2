import pytest
from media.synthetic import drive, write_ros1, write_video

# In pieces of 4 s, the first thing crosses one boundary and the second two. The last is a flicker.
THINGS = [(3, 5, (40, 40, 56, 52)), (7, 12.5, (4, 4, 14, 12)), (15, 15.2, (70, 44, 80, 54))]


@pytest.fixture(scope="session")
def footage():
    return drive(18, THINGS)


@pytest.fixture
def logs(tmp_path, footage):
    folder = tmp_path / "logs"
    folder.mkdir()
    write_video(folder / "a.mp4", footage)
    write_ros1(folder / "b.bag", {"/front": footage})
    return folder
