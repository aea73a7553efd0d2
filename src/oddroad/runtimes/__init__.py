"""Ways to run a model: eager, compiled, exported."""

import os

# OpenVINO sends usage data unless this is set before it is imported.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
