"""Follows the tutorials as a reader would. Run this file to write their real output into them."""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from itertools import groupby
from pathlib import Path

from oddroad.events.folder import ScanFolder
from oddroad.events.judging import record
from oddroad.events.verdicts import read_reviewed

PAGES = sorted((Path(__file__).parents[1] / "docs/tutorials").glob("*.md"))
BLOCK = re.compile(r"```(\w+)\n(.*?)```", re.DOTALL)
MOST_LINES, MOST_LINES_OF_A_LOOP = 40, 7


def judge(found):
    """As the page says, by when each thing passes: a drain, cones, the deer and the tyre, a drain, the rock."""
    ends = {2: "rejected", 6: "dismissed", 11.9: "accepted", 14.4: "rejected", 99: "accepted"}
    scan, listed = ScanFolder.open(found), found.parent / "reviewed.jsonl"
    lines = (
        {"id": one.id, "verdict": ends[min(end for end in ends if one.time < end)]} for one in scan.events
    )
    listed.write_text("\n".join(map(json.dumps, lines)))
    record(scan, read_reviewed(listed))


def run(arguments, folder):
    environment = os.environ | {
        "BROWSER": "true",
        "COLUMNS": "110",
        "PYTHONUNBUFFERED": "1",
        "PYTHONUTF8": "1",
    }
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    with subprocess.Popen([sys.executable, *arguments], cwd=folder, env=environment, **pipes) as process:
        lines = []
        for line in process.stdout:
            if line.startswith("http://127.0.0.1"):
                process.kill()
                judge(folder / "oddroad-demo/found")
                return lines
            lines.append(line.rstrip())
    assert process.returncode == 0, "\n".join(lines)
    return lines


def followed(page, folder):
    """The page, with what its commands printed."""
    printed = []

    def follow(block):
        language, code = block.groups()
        if language == "text":
            lines = [line for line, _ in groupby(printed) if line and not re.match(r"oddroad: .*\d %", line)]
            return "\n".join(["```text", *lines[:MOST_LINES], *["…"] * (len(lines) > MOST_LINES), "```"])
        if language == "sh":
            printed[:] = [
                line for one in code.splitlines() for line in run(["-m", *shlex.split(one)], folder)
            ]
        elif name := re.match(r"# (\w+\.py)\n", code):
            (folder / name[1]).write_text(code, "utf-8")
        else:
            lines = [line for line, _ in groupby(run(["-c", code], folder))]
            printed[:] = [*lines[:MOST_LINES_OF_A_LOOP], "…"]
        return block[0]

    return BLOCK.sub(follow, page.read_text("utf-8"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for page in PAGES:
            page.write_text(followed(page, Path(scratch)), "utf-8")
