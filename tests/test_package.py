"""What `import oddroad` gives, and what it costs."""

import subprocess
import sys

import pytest
from detecting.command import run

import oddroad


def test_every_public_name_is_there():
    assert all(hasattr(oddroad, name) and name in dir(oddroad) for name in oddroad.__all__)
    assert not hasattr(oddroad, "nothing")


def test_the_command_says_its_version(capsys):
    done = run(capsys, "--version")
    assert (done.status, done.out) == (0, f"oddroad {oddroad.__version__}\n")


@pytest.mark.slow
def test_the_command_starts_without_what_only_some_jobs_need():
    listing = "import sys, oddroad.cli.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", listing], capture_output=True, text=True, check=True)
    assert not {"oddroad.events", "torch", "av", "yaml", "sqlite3"} & set(loaded.stdout.split())
