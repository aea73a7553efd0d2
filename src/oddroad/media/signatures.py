"""Telling a recording by its first bytes, since cameras and copying programs give suffixes of their own."""

import re
from pathlib import Path
from typing import Literal

_HEAD_BYTES = 16384
_BAG = re.compile(rb"#ROSBAG V|\x89MCAP0")
_VIDEO = re.compile(
    rb"""
    ....(ftyp|moov|mdat|moof|styp) | RIFF....AVI | \x1a\x45\xdf\xa3 | FLV\x01 | \x30\x26\xb2\x75 | DHAV
    | \x00\x00\x01\xba  # an MPEG program stream
    | .{0,187}(G.{187}){8} | .{4}(G.{191}){8}  # a transport stream
    | .*?\x00\x00\x01(\x67.{4,200}?\x00\x00\x01\x68 | \x40\x01.{4,200}?\x00\x00\x01\x42\x01)  # H.264, H.265
    """,
    re.DOTALL | re.VERBOSE,
)


def recording_kind(path: Path) -> Literal["video", "bag"] | None:
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError:
        return None
    if _BAG.match(head):
        return "bag"
    return "video" if b"\0" in head and _VIDEO.match(head) else None
