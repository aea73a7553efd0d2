"""A source's frames, tracked."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from typing import Any

from oddroad.core.result import Result
from oddroad.tracking.tracker import Tracker


def stream(tracker: Tracker, source: Any, **options: Any) -> Generator[Result, None, None]:
    """`options` are those of `frames_of`: topic, rate and patience. Leaving the loop closes the source."""
    from oddroad.media.source import frames_of

    frames = frames_of(source, **options)

    def results() -> Generator[Result, None, None]:
        with closing(frames):
            for frame in frames:
                result = tracker.update(frame.image, frame.time)
                origin = {"topic": options.get("topic"), "frame": frame.index, "stamp_ns": frame.stamp_ns}
                yield replace(result, provenance={**result.provenance, **origin})

    return results()
