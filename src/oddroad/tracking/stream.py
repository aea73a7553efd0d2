"""A source's frames, tracked."""

import os
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from typing import Any

from oddroad.core.errors import UsageError
from oddroad.core.result import Result
from oddroad.media.live import public_name
from oddroad.media.source import frames_of
from oddroad.tracking.pipeline import infer, track
from oddroad.tracking.tracker import Tracker


def stream(tracker: Tracker, source: Any, **options: Any) -> Generator[Result, None, None]:
    """`options` are those of `frames_of`: topic, rate and patience. Leaving the loop closes the source."""
    if unknown := options.keys() - {"topic", "rate", "patience"}:
        raise UsageError(f"a stream takes topic, rate and patience, not {', '.join(sorted(unknown))}")
    frames = frames_of(source, **options)
    name = f"webcam:{source}" if isinstance(source, int) else public_name(os.fspath(source))
    if rate := options.get("rate"):
        tracker.tracks.interval = 1 / rate

    def results() -> Generator[Result, None, None]:
        with closing(frames):
            for frame, result in track(infer(tracker.detector, frames), tracker):
                origin = {
                    "source": name,
                    "topic": options.get("topic"),
                    "frame": frame.index,
                    "stamp_ns": frame.stamp_ns,
                }
                yield replace(result, provenance={**result.provenance, **origin})

    return results()
