"""Saved work is used for as long as it is what a scan would make, and no longer."""

import json

from magenta import MagentaDetector
from media.synthetic import drive, write_sequence
from safetensors.numpy import load_file

from oddroad.cli.scan import scan_and_publish as scan
from oddroad.core.files import short_digest
from oddroad.scanning.runner import LocalRunner
from oddroad.scanning.settings import WORK_VERSION, ScanSettings

DIGESTS = {3: "959fac52e55ae527", 4: "ea55bd6a91f5e598"}
"""When the digest changes, raise WORK_VERSION and add a line: users' saved work is then out of date."""


def rounded(text):
    return round(float(text), 2)


def test_saved_work_changes_only_with_its_version(tmp_path):
    frames = write_sequence(
        tmp_path / "frames", drive(8, [(1, 3, (40, 40, 56, 52)), (2, 8, (4, 4, 14, 12))], 2)
    )
    scan([frames], tmp_path / "out", LocalRunner(MagentaDetector), ScanSettings(sequence_fps=2, clips=None))
    [piece], [close_ups] = (list(tmp_path.glob(f"out/state/*/*.{kind}")) for kind in ("json", "safetensors"))
    saved = json.loads(piece.read_text(), parse_float=rounded)
    for observed in (
        sample["observed"] for sample in saved["samples"]
    ):  # their last bits differ by processor
        observed["glimpse"] = observed["glimpse"] and observed["glimpse"]["road"]
        for sighting in observed["sightings"]:
            sighting["embedding"] = len(sighting["embedding"] or "")
    vectors = sorted(list(map(rounded, vector)) for vector in load_file(close_ups).values())
    assert len(vectors) == 2
    assert short_digest(saved, vectors) == DIGESTS[WORK_VERSION]
