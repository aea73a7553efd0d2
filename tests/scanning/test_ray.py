import json
import socket
from pathlib import Path

import pytest
from detect.command import spawn
from detect.fake import MagentaDetector

from oddroad.detector import DetectorOptions
from oddroad.scanning.job import scan
from oddroad.scanning.ray_runner import with_absolute_paths
from oddroad.scanning.runner import LocalRunner
from oddroad.scanning.settings import ScanSettings


def test_ray_gives_the_same_events_survives_a_death_and_stays_on_loopback(tmp_path, logs):
    scan([logs], tmp_path / "here", LocalRunner(MagentaDetector), ScanSettings(piece_seconds=4))
    # Any web request that Ray made, such as for cloud metadata, would come to this proxy and go no further.
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        proxies = {"http_proxy": url, "https_proxy": url, "no_proxy": "127.0.0.1,localhost"}
        process = spawn(logs, tmp_path / "ray", module="scanning.on_ray", **proxies)
        try:
            out, err = process.communicate(timeout=600)  # Ray waits for ever for a worker that cannot start
        finally:
            process.kill()
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
    assert process.returncode == 0, err
    assert json.loads(out.splitlines()[-1]) == ["127.0.0.1"]
    for name in ("events.jsonl", "coco.json", "report.html"):
        assert (tmp_path / "ray" / name).read_bytes() == (tmp_path / "here" / name).read_bytes()
    assert (tmp_path / "died").exists()
    loads = [line.split(maxsplit=1) for line in (tmp_path / "loads").read_text().splitlines()]
    assert 2 <= len(loads) == len({process_id for process_id, _ in loads}) <= 3
    assert {home for _, home in loads} == {str(Path.home())}


def test_an_address_with_no_cluster_is_one_line(tmp_path, logs):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        process = spawn("scan", logs, "-o", tmp_path / "out", "--ray", address)
        [message] = process.communicate()[1].splitlines()
    assert process.returncode == 1
    assert f"cannot use Ray at {address}" in message


def test_workers_get_absolute_paths_but_names_stay_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bonnet.png").touch()
    options = with_absolute_paths(DetectorOptions(ignore_mask=Path("bonnet.png")))
    assert options == DetectorOptions("default", ignore_mask=tmp_path / "bonnet.png")
