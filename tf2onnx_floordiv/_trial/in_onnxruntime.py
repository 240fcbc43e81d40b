"""What the child process that holds ONNX Runtime can be asked."""

from __future__ import annotations

import functools
import re
from importlib.util import find_spec
from typing import Any

import numpy as np
import onnxruntime

_SESSIONS_KEPT = 4
_PLACE = re.compile(r"while running (\w+) node\. Name:('.*?') Status Message")


def load(model: str, optimize: bool) -> None:
    _session(model, optimize)


def run(model: str, optimize: bool, feeds: dict[str, Any]) -> list[Any]:
    fed = {name: array.astype(object) if array.dtype.kind == "U" else array for name, array in feeds.items()}
    tensors = (x if isinstance(x, np.ndarray) else np.array(repr(x)) for x in _session(model, optimize).run(None, fed))
    return [array.astype(str) if array.dtype == object else array for array in tensors]


def forget() -> None:
    _session.cache_clear()


def place_and_cause(error: Exception) -> tuple[str, str]:
    places = _PLACE.findall(str(error))  # a loop, and then the node in its body
    return " ".join(places[-1]) if places else "", str(error)


@functools.lru_cache(_SESSIONS_KEPT)
def _session(model: str, optimize: bool) -> Any:
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # TensorFlow needs the cores in between
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:
        if "ai.onnx.contrib" not in str(error) or not find_spec("onnxruntime_extensions"):
            raise
    import onnxruntime_extensions  # only now, since it may load PyTorch

    options.register_custom_ops_library(onnxruntime_extensions.get_library_path())
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
