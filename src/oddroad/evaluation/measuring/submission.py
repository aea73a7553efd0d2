"""Score files in the folders that the SegmentMeIfYouCan toolkit reads."""

import re
from pathlib import Path

import numpy as np

from oddroad.core.errors import OddroadError, UsageError
from oddroad.datasets.benchmarks.benchmark import Benchmark
from oddroad.datasets.benchmarks.conventions import ComponentTrack
from oddroad.datasets.benchmarks.smiyc import submission_folder
from oddroad.evaluation.measuring.benchmark import tracked
from oddroad.evaluation.measuring.report import Failure
from oddroad.evaluation.sources.source import ScoreSource
from oddroad.writers.output import OutputFolder
from oddroad.writers.scores import write_hdf5


def method_folder(title: str) -> str:
    """Below the toolkit's `outputs`. Of a path, only the last part names the method."""
    name = Path(title).absolute().name.replace(".py:", ":")
    return "anomaly_p/" + (re.sub(r"[^\w-]+", "-", name).strip("-") or "model")


def write_submission(
    benchmark: Benchmark,
    source: ScoreSource,
    output: OutputFolder,
    track: ComponentTrack | None,
    *,
    overwrite: bool,
) -> list[Failure]:
    """Writes every frame that has an image, also those without labels or outside the split.

    Other models' and other sets' files always stay: one `outputs` folder holds them all.
    """
    frames = [frame for frame in benchmark.frames + benchmark.others if frame.image_files]
    if not frames:
        raise UsageError(f"a submission has a file for each image, and {benchmark.root} has no images")
    method, usual = method_folder(source.title), submission_folder(track or benchmark.track)
    names = [f"{method}/{frame.submission_folder or usual}/{frame.name}.hdf5" for frame in frames]
    output.check(names)
    if not overwrite and (earlier := next(filter(output.owns, names), None)):
        raise UsageError(
            f"{output.path / earlier} is an earlier result: name another folder, or pass --overwrite"
        )
    failures = []
    for frame, name in zip(tracked(frames, f"{benchmark.name}: submission"), names, strict=True):
        try:
            score = source.predict(frame, frame.image()).score
            if not (np.abs(score) <= np.finfo(np.float16).max).all():
                raise OddroadError("a submission holds half precision: scores must be numbers within ±65504")
        except OddroadError as error:
            failures.append(Failure(frame.name, str(error)))
            output.remove(name)  # or an earlier model's scores would pass for this one's
            continue
        with output.writing(name) as scratch:
            write_hdf5(scratch, score)
    return failures
