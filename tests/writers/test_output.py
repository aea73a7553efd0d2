import json
import shutil
import threading

import pytest

from oddroad.core.errors import OddroadError, UsageError
from oddroad.writers.output import PRIVATE, claim_file, claim_folder, visit_folder


def files(folder):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path.as_posix(): (folder / path).read_text() for path in paths if path.parts[0] != PRIVATE}


def write(folder, kind="compare", **contents):
    with claim_folder(folder, kind, adds=True) as output:
        for name, text in contents.items():
            output.write_text(name, text)


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("name", ["a", "a/b"])
def test_a_users_file_in_the_way_is_refused_and_nothing_is_left(tmp_path, overwrite, name):
    (tmp_path / "a").write_text("mine")
    with (
        pytest.raises(UsageError, match="a is in the way"),
        claim_folder(tmp_path, "compare", writes=[name], overwrite=overwrite),
    ):
        pass
    assert list(tmp_path.iterdir()) == [tmp_path / "a"]


def test_earlier_results_are_refused_unless_added_to(tmp_path):
    write(tmp_path, a="1")
    with pytest.raises(UsageError, match="--overwrite"), claim_folder(tmp_path, "compare"):
        pass
    write(tmp_path, b="2")
    with pytest.raises(UsageError, match="--overwrite"):
        write(tmp_path, "detect", b="3")
    assert files(tmp_path) == {"a": "1", "b": "2"}


@pytest.mark.posix
def test_overwriting_a_copy_spares_all_that_is_not_this_jobs(tmp_path):
    write(tmp_path / "first", **{"old/a": "1", "edited": "1", "kept/a": "1", "linked": "1"})
    write(tmp_path / "first", "model", weights="1")
    out = shutil.copytree(tmp_path / "first", tmp_path / "copy", copy_function=shutil.copyfile)
    (out / "edited").write_text("2")
    (out / "notes").write_text("mine")
    (out / "linked").unlink()
    (out / "linked").symlink_to(out / "kept" / "a")
    with claim_folder(out, "compare", overwrite=True, keep=["kept/*"]) as output:
        assert not output.has_earlier
        output.write_text("new", "3")
        assert not output.remove("notes")
    assert set(files(out)) == {"edited", "kept/a", "linked", "new", "notes", "weights"}
    assert not (out / "old").exists()


def test_a_run_that_fails_before_writing_deletes_and_leaves_nothing(tmp_path):
    write(tmp_path / "old", a="1")
    for folder in (tmp_path / "old", tmp_path / "new" / "deep"):
        with pytest.raises(OddroadError), claim_folder(folder, "compare", overwrite=True):
            raise OddroadError("no such model")
    assert files(tmp_path / "old") == {"a": "1"}
    assert not (tmp_path / "new").exists()


def test_a_file_that_appears_during_the_run_is_not_replaced(tmp_path):
    with claim_folder(tmp_path, "compare", writes=["a"]) as output:
        (tmp_path / "a").write_text("mine")
        with pytest.raises(UsageError):
            output.write_text("a", "ours")
    assert files(tmp_path) == {"a": "mine"}


def test_a_second_run_is_refused_but_visitors_take_turns(tmp_path):
    def visit():
        with visit_folder(tmp_path, "scan") as output, visit_folder(tmp_path, "scan"):
            output.write_text("count", str(int((tmp_path / "count").read_text()) + 1))

    with claim_folder(tmp_path, "scan") as output:
        with pytest.raises(UsageError, match="another run"), claim_folder(tmp_path, "detect"):
            pass
        output.write_text("count", "0")
        threads = [threading.Thread(target=visit) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert output.owns("count")
    assert files(tmp_path) == {"count": "4"}


def test_working_files_and_whole_folders_are_owned(tmp_path):
    with claim_folder(tmp_path, "model") as output:
        output.reserve("log-*")
        (tmp_path / "log-1").write_text("written in place")
        with output.writing_folder() as scratch:
            (scratch / "model.json").write_text("{}")
        assert set(output.names()) == {"log-1", "model.json"}
    with claim_folder(tmp_path, "model", overwrite=True) as output:
        output.begin()
    assert files(tmp_path) == {}


def test_results_without_a_ledger_make_way_only_once_they_are_copied(tmp_path):
    index = json.dumps({"source": "a", "objects": [], "weights_hash": "0"})
    before = {"detections.jsonl": index, "corrected": "mine", "same": "1", "added": "mine"}
    for name, text in before.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(UsageError, match="earlier results"), claim_folder(tmp_path, "detect"):
        pass
    with pytest.raises(UsageError, match="in the way"):
        write(tmp_path, "compare", same="2")
    with claim_folder(tmp_path, "detect", writes=["detections.jsonl"], overwrite=True) as output:
        output.write_text("corrected", "new")
        output.write_text("same", "1")
        assert set(output.names()) == {"corrected", "same"}
        assert not output.wrote(tmp_path / "added")
    assert sorted(files(tmp_path / "earlier").values()) == ["mine", index]
    assert {name: text for name, text in files(tmp_path).items() if "/" not in name} == {
        "corrected": "new",
        "same": "1",
        "added": "mine",
    }
    (tmp_path / "same").write_text("edited since")
    with pytest.raises(UsageError, match="in the way"):
        write(tmp_path, "detect", same="2")


def test_a_scan_copied_without_hidden_files_knows_which_files_are_its_own(tmp_path):
    write(tmp_path / "found", "scan", **{"state/a": "1", "corrected": "1"})
    with visit_folder(tmp_path / "found", "scan") as output:
        output.write_text("accepted/a", "1")
    hidden = shutil.ignore_patterns(".*")
    copy = shutil.copytree(
        tmp_path / "found", tmp_path / "copy", ignore=hidden, copy_function=shutil.copyfile
    )
    for name in ("corrected", "accepted/added"):
        (copy / name).write_text("mine")
    with visit_folder(copy, "scan") as output:
        assert set(output.names()) == {"state/a", "accepted/a"}
        assert not output.remove("corrected")
        assert not output.remove("accepted/added")


def test_a_travelling_ledger_that_is_cut_short_is_replaced(tmp_path):
    write(tmp_path, "scan", **{"state/a": "1"})
    travelling = tmp_path / "state/ledger.sqlite"
    travelling.write_bytes(travelling.read_bytes()[:5000])
    write(tmp_path, "scan", **{"state/a": "2"})
    shutil.rmtree(tmp_path / PRIVATE)
    with visit_folder(tmp_path, "scan") as output:
        assert list(output.names()) == ["state/a"]


@pytest.mark.parametrize("release", [".", "0.2"])
@pytest.mark.parametrize(("name", "job"), [("found", "scan"), ("my-camera", "model")])
def test_a_released_folder_may_be_added_to_with_or_without_its_ledger(tmp_path, data, release, name, job):
    folder = shutil.copytree(
        data / "released" / release / name, tmp_path / name, ignore=shutil.ignore_patterns(".*")
    )
    folder.chmod(0o755)
    names = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
    with claim_folder(folder, job, writes=names, adds=True) as output:
        assert output.has_earlier


def test_a_single_file(tmp_path):
    def export(overwrite):
        with claim_file(path, lambda path: path.read_text() == "ours", overwrite) as scratch:
            with pytest.raises(UsageError), claim_file(path, bool, True):
                pass
            scratch.write_text("ours")

    path = tmp_path / "a.onnx"
    export(False)
    with pytest.raises(UsageError, match="--overwrite"):
        export(False)
    export(True)
    path.write_text("mine")
    with pytest.raises(UsageError, match="in the way"):
        export(True)
    assert files(tmp_path) == {"a.onnx": "mine"}
