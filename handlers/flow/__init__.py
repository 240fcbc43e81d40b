"""Loops, branches and TensorArrays. They take ONNX's structure first, while their nodes are still TensorFlow's."""
