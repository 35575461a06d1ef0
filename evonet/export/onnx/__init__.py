"""ONNX: one input per column, and double precision throughout."""
