"""Runs an exported model with onnxruntime and NumPy alone.

Usage: python run_exported.py MODEL.onnx FRAME.npy, where the frame is RGB uint8 H×W×3.
"""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime sends usage data unless this is set first

import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
threshold = float(session.get_modelmeta().custom_metadata_map["threshold"])

frame = np.load(sys.argv[2])
score = session.run(["score"], {"image": frame[None]})[0][0]

y, x = np.unravel_index(score.argmax(), score.shape)
print(f"{(score > threshold).sum()} anomalous pixels; highest score {score[y, x]:.2f} at x={x}, y={y}")
