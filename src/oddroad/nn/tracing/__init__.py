"""From a torch module to ONNX, by recording the calls of one run on a small frame.

torch's own exporters will not do: the tracing one is deprecated, and the symbolic one takes two minutes over
`default`, whose sizes all depend on the frame's. This takes a second, and knows only the calls that our networks make.
"""
