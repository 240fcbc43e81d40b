"""Runs models in ONNX Runtime, as a script of its own, so that a crash ends only this process.

Each line on standard input names a model, and the arrays in the exchange file or null if it is only to be loaded.
The reply is a line of JSON: null, or an error.
"""

import functools
import json
import os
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


def _run(session: Any, names: list[str], exchange: str) -> None:
    with np.load(exchange, allow_pickle=False) as arrays:
        feeds = {name: arrays[f"arr_{i}"] for i, name in enumerate(names)}
    results = session.run(None, {k: v.astype(object) if v.dtype.kind == "U" else v for k, v in feeds.items()})
    tensors = (result if isinstance(result, np.ndarray) else np.array(repr(result)) for result in results)
    np.savez(exchange, *(array.astype(str) if array.dtype == object else array for array in tensors))


def serve(exchange: str) -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # the runtime prints to standard output at times
    for line in sys.stdin:
        model, optimize, names = json.loads(line)
        try:
            session = _session(model, optimize)
            if names is not None:
                _run(session, names, exchange)
            reply = None
        except Exception as error:
            reply = str(error)
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
