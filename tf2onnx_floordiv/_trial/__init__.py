"""What verify and audit both need to try a model: made-up inputs and ONNX Runtime. Loads no TensorFlow."""
