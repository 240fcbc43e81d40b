"""Loops, branches and TensorArrays. They take ONNX's structure first, while the nodes in them are still TensorFlow's."""
