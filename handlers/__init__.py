"""All that knows tf2onnx. Start with pipeline.py. Nothing here is public, and nothing loads before tf2onnx does."""
