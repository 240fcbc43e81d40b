"""Audit and repair, which work on ONNX files alone."""
