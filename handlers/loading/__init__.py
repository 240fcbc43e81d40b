"""From a TensorFlow model to a frozen graph."""
