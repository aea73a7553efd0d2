"""Ways to run a model without torch: binding weights to a graph, OpenVINO, ONNX Runtime."""

import os

# OpenVINO sends usage data unless this is set before it is imported.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
