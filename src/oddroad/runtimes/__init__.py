"""Ways to run a model without torch: binding weights to a graph, OpenVINO, ONNX Runtime."""

import os

# Both runtimes send usage data unless this is set before they are imported.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Capped alone, oneDNN refuses the layers that OpenVINO then asks of it.
if cap := os.environ.get("ONEDNN_MAX_CPU_ISA"):
    os.environ.setdefault("OV_CPU_MAX_ISA", cap)
