"""The guards, which keep a step of tf2onnx's away from the nodes that it would break."""
