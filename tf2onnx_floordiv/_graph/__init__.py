"""An ONNX file: reading it, writing it, and finding one's way in its graph."""
