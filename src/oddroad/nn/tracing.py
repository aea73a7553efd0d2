"""From a torch module to an OpenVINO graph."""

import warnings
from pathlib import Path

import openvino as ov
import torch

from oddroad.nn.eager import Graph
from oddroad.nn.int8 import quantised
from oddroad.nn.methods.base import Method


def trace(module: torch.nn.Module, example: torch.Tensor, shape: list[int]) -> ov.Model:
    """`shape` has -1 for each free dimension."""
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        traced = torch.jit.trace(module, example, check_trace=False)
        return ov.convert_model(traced, example_input=example, input=[tuple(shape)])


def trace_method(method: Method, int8_ranges: Path | None) -> ov.Model:
    graph = Graph(quantised(method, int8_ranges) if int8_ranges else method)
    return trace(graph, torch.zeros(1, 112, 168, 3, dtype=torch.uint8), [1, -1, -1, 3])
