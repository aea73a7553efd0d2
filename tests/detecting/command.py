"""The `oddroad` command with the magenta detector, in this process or, run as a script, in its own.

As a script, the environment can make it fail: KILL_AT_FRAME sends it SIGKILL, and FILE_SIZE_LIMIT makes
writes fail as on a full disk.
"""

import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
from magenta import MagentaDetector

from oddroad.cli.app import main
from oddroad.detector import DetectorOptions
from oddroad.scanning import runner
from oddroad.scanning.prefilter import Prefilter

TESTS = Path(__file__).parents[1]


def load_prefilter(options, detector):
    return Prefilter((replace(options, threshold=detector.threshold - 1).load(),), detector.threshold)


def run(capsys, *arguments):
    def load(options):
        return MagentaDetector(options.threshold or 0.0)

    with (
        mock.patch.object(DetectorOptions, "load", load),
        mock.patch.object(runner, "load_prefilter", load_prefilter),
        mock.patch.object(sys, "argv", ["oddroad", *map(str, arguments)]),
        pytest.raises(SystemExit) as exited,
    ):
        main()
    out, err = capsys.readouterr()
    return SimpleNamespace(status=exited.value.code, out=out, err=err)


def spawn(*arguments, module="detecting.command", **environment):
    return subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments)],
        env={
            **os.environ,
            "PYTHONPATH": os.pathsep.join(filter(None, [str(TESTS), os.environ.get("PYTHONPATH")])),
            **{name: str(value) for name, value in environment.items()},
        },
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def _kill_if_due(calls):
    if str(calls) == os.environ.get("KILL_AT_FRAME"):
        os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    if limit := int(os.environ.get("FILE_SIZE_LIMIT", 0)):
        import resource

        sys.dont_write_bytecode = True
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    DetectorOptions.load = lambda _: MagentaDetector(before_frame=_kill_if_due)
    runner.load_prefilter = load_prefilter
    main()
