import pytest
from evaluation.scenes import plain_set


@pytest.mark.parametrize("name", ["table.md", "frames.csv", "worst.png"])
def test_compare_never_replaces_a_users_file(command, road, tmp_path, scorers, name):
    (tmp_path / name).write_text("mine")
    done = command("compare", road, "-m", "one", "-o", tmp_path, "--overwrite")
    assert (done.status, scorers, (tmp_path / name).read_text()) == (2, [], "mine")


@pytest.mark.slow
def test_an_earlier_comparison_goes_only_with_overwrite(command, road, tmp_path):
    arguments = "compare", road, "--pictures", 0, "-o", tmp_path / "out"
    assert command(*arguments, "-m", "one").status == 0
    assert command(*arguments, "-m", "two").status == 2
    assert command(*arguments, "-m", "absent", "--overwrite").status == 2
    assert "| one |" in (tmp_path / "out/table.md").read_text("utf-8")
    assert command(*arguments, "-m", "two", "--worst", 0, "--overwrite").status == 0
    assert "| one |" not in (tmp_path / "out/table.md").read_text("utf-8")
    assert not (tmp_path / "out/worst.png").exists()


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
@pytest.mark.slow
def test_earlier_curves_go_only_with_overwrite(command, road, tmp_path, suffix):
    arguments = "evaluate", road, "--curves", tmp_path / f"curves.{suffix}"
    assert [command(*arguments, *more).status for more in ([], [], ["--overwrite"])] == [0, 2, 0]


def test_a_submission_adds_to_others_and_replaces_only_on_request(command, road, tmp_path):
    outputs = tmp_path / "outputs"
    other = plain_set(tmp_path / "other", frames=1)
    assert command("evaluate", road, "-m", "one", "--submission", outputs).status == 0
    assert command("evaluate", road, "-m", "two", "--submission", outputs).status == 0
    assert command("evaluate", other, "-m", "two", "--submission", outputs).status == 2
    assert command("evaluate", other, "-m", "two", "--submission", outputs, "--overwrite").status == 0
    assert len(list(outputs.rglob("*.hdf5"))) == 6
    theirs = outputs / "anomaly_p/one/AnomalyTrack-all/0.hdf5"
    theirs.write_text("mine")
    assert command("evaluate", road, "-m", "one", "--submission", outputs, "--overwrite").status == 2
    assert theirs.read_text() == "mine"
