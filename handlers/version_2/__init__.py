"""What version 2 does in tf2onnx besides marking nodes."""
