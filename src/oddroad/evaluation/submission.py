"""Score files in the folders that the SegmentMeIfYouCan toolkit reads."""

import re
from pathlib import Path

from oddroad.core.errors import OddroadError
from oddroad.datasets.benchmarks.benchmark import Benchmark
from oddroad.datasets.benchmarks.conventions import ComponentTrack
from oddroad.datasets.benchmarks.smiyc import SUBMISSION_FOLDERS
from oddroad.evaluation.frames import require_finite
from oddroad.evaluation.measure import tracked
from oddroad.evaluation.report import Failure
from oddroad.evaluation.sources import ModelSource
from oddroad.writers.scores import write_hdf5


def method_folder(outputs: Path, title: str) -> Path:
    """`outputs` is the toolkit's folder of that name."""
    return outputs / "anomaly_p" / (re.sub(r"[^\w-]+", "-", title).strip("-") or "model")


def write_submission(
    benchmark: Benchmark, source: ModelSource, folder: Path, track: ComponentTrack
) -> list[Failure]:
    """Writes every frame that has an image, also those without labels or outside the split."""
    failures = []
    frames = [frame for frame in benchmark.frames + benchmark.others if frame.image_files]
    for frame in tracked(frames, f"{benchmark.name}: submission"):
        try:
            score = source.result(frame)[0].score
            require_finite(score)
        except OddroadError as error:
            failures.append(Failure(frame.name, str(error)))
            continue
        write_hdf5(
            folder / (frame.submission_folder or SUBMISSION_FOLDERS[track]) / f"{frame.name}.hdf5", score
        )
    return failures
