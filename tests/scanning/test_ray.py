import json
import socket
from pathlib import Path

import pytest
from detecting.command import spawn
from magenta import MagentaDetector

from oddroad.cli.scan import scan_and_publish as scan
from oddroad.scanning.ray_runner import plan_workers
from oddroad.scanning.runner import LocalRunner
from oddroad.scanning.settings import ScanSettings


@pytest.mark.slow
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


@pytest.mark.parametrize(
    ("nodes", "wanted", "on_gpus", "may_grow", "plan"),
    [
        ([{"CPU": 64, "GPU": 1}], None, False, False, (32, 2, 0)),
        ([{"CPU": 64, "GPU": 4}], None, True, False, (4, 2, 1)),
        ([{"CPU": 1}], None, False, False, (1, 1, 0)),
        ([{"CPU": 8}], 8, False, True, (8, 1, 0)),
        ([], None, False, True, (1, 2, 0)),
        ([{"CPU": 16}], None, False, True, (11, 2, 0)),
        ([{}, {"CPU": 1}, {"CPU": 1}], None, False, False, (2, 1, 0)),
        ([{"CPU": 3}, {"CPU": 3}], None, False, False, (2, 2, 0)),
    ],
)
def test_the_plan_follows_the_cluster(nodes, wanted, on_gpus, may_grow, plan):
    assert plan_workers(nodes, wanted, on_gpus, may_grow) == plan
