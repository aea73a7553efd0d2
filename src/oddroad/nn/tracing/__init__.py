"""From a torch module to ONNX, by recording the calls of one run on a small frame.

The graph that `torch.onnx.export` makes runs a fifth slower; see docs/architecture.md. This knows only the calls that
our networks make.
"""
