"""Runs models in ONNX Runtime, as a script of its own, so that a crash ends only this process.

Each request names a model, and its feeds or None if it is only to be loaded. The reply is its outputs or an error.
"""

import functools
import os
import pickle
import sys
from typing import Any

import numpy as np

_SESSIONS_KEPT = 4


@functools.lru_cache(_SESSIONS_KEPT)
def _session(model: str, optimize: bool) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # TensorFlow needs the cores in between
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _reply(model: str, optimize: bool, feeds: Any) -> object:
    try:
        session = _session(model, optimize)
        if feeds is None:
            return []
        results = session.run(None, {k: v.astype(object) if v.dtype.kind == "U" else v for k, v in feeds.items()})
    except Exception as error:
        return str(error)
    tensors = (result if isinstance(result, np.ndarray) else np.array(repr(result)) for result in results)
    return [array.astype(str) if array.dtype == object else array for array in tensors]


if __name__ == "__main__":
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # the runtime prints to standard output at times
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        pickle.dump(_reply(*pickle.load(sys.stdin.buffer)), replies)
        replies.flush()
