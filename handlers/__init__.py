"""All that knows tf2onnx's registry and Graph. Nothing here is public.

These modules load while tf2onnx itself is being imported, so they are handed its objects and never import it.
"""
