"""Copies AP and FPR95 from `oddroad compare`'s results into the bundled models, for `oddroad models`.

Usage: python benchmarks/record_figures.py DIR/results.json...
"""

import json
import sys
from pathlib import Path

from oddroad.models.folder import find_model

for path in sys.argv[1:]:
    for report in json.loads(Path(path).read_text()):
        folder = find_model(report["model"])
        if report["weights_hash"] != folder.weights_hash:
            sys.exit(f"{path} measured other weights than those of {folder.name}")
        measured = {report["dataset"]: (report["ap"], report["fpr95"])}
        folder.info.model_copy(update={"figures": folder.info.figures | measured}).write(folder.path)
