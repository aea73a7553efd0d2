"""Scans LOGS into FOLDER on a local Ray, in a process of its own, with one worker killed on the way.

Prints what the test cannot see from outside.
"""

import json
import os
import signal
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
from magenta import MagentaDetector

from oddroad.cli.scan import scan_and_publish as scan
from oddroad.scanning.ray_runner import RayRunner
from oddroad.scanning.runner import LocalRunner
from oddroad.scanning.settings import ScanSettings


def load(notes):
    def die_once(calls):
        if calls == 11:
            with suppress(FileExistsError):
                (notes / "died").touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)

    with (notes / "loads").open("a") as file:
        print(os.getpid(), Path.home(), file=file)
    return MagentaDetector(before_frame=die_once)


def make_runner(notes, cores):
    return LocalRunner(partial(load, notes))


def addresses_in_use():
    connections = []
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            connections += process.net_connections()
    return sorted(
        {end.ip.removeprefix("::ffff:") for link in connections for end in (link.laddr, link.raddr) if end}
    )


if __name__ == "__main__":
    logs, folder = map(Path, sys.argv[1:])
    with RayRunner(partial(make_runner, folder.parent), workers=2, device="cpu") as runner:
        scan([logs], folder, runner, ScanSettings(piece_seconds=4))
        print(json.dumps(addresses_in_use()))
