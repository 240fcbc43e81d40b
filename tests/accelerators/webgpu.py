"""ONNX Runtime's WebGPU provider. To be called in a child process."""

import functools
import json
import tempfile
from pathlib import Path


@functools.cache
def _device():
    import onnxruntime
    import onnxruntime_ep_webgpu as provider

    onnxruntime.register_execution_provider_library("webgpu", provider.get_library_path())
    return next(device for device in onnxruntime.get_ep_devices() if device.ep_name == provider.get_ep_name())


def run_on_webgpu(model, feeds):
    """The outputs, and for each provider the operators that ran on it."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices([_device()], {})
    options.log_severity_level, options.enable_profiling = 4, True
    with tempfile.TemporaryDirectory() as scratch:
        options.profile_file_prefix = f"{scratch}/profile"
        try:
            session = onnxruntime.InferenceSession(model, options)
            session.disable_fallback()
            outputs = session.run(None, feeds)
        except Exception as error:
            raise RuntimeError(str(error)) from None
        events = [event.get("args", {}) for event in json.loads(Path(session.end_profiling()).read_text())]
    placed = {}
    for event in (event for event in events if "provider" in event):
        placed.setdefault(event["provider"].removesuffix("ExecutionProvider"), set()).add(event["op_name"])
    return outputs, placed
