"""Ways to run a model without torch: binding weights to a graph, OpenVINO, ONNX Runtime."""

import os
import sys

PRECISION_VARIABLE = "ODDROAD_PRECISION"

# Both runtimes send usage data unless this is set before they are imported.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Before 2026.5, OpenVINO's reporter ignores that. OpenVINO does without one that cannot be imported.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
# Capped alone, oneDNN refuses the layers that OpenVINO then asks of it.
if cap := os.environ.get("ONEDNN_MAX_CPU_ISA"):
    os.environ.setdefault("OV_CPU_MAX_ISA", cap)
