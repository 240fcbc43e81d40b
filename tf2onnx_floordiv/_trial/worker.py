"""Runs a model in ONNX Runtime, as a script of its own, so that a crash ends only this process.

Each line on standard input names the arrays in the exchange file. The reply is a line of JSON: null, or an error.
"""

import json
import os
import sys

import numpy as np


def serve(model: str, exchange: str) -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # the runtime prints to standard output at times
    try:
        import onnxruntime

        session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    except Exception as error:
        print(json.dumps(str(error)), file=replies, flush=True)
        return
    print("null", file=replies, flush=True)
    for line in sys.stdin:
        try:
            with np.load(exchange, allow_pickle=False) as arrays:
                feeds = {name: arrays[f"arr_{i}"] for i, name in enumerate(json.loads(line))}
            results = session.run(None, {k: v.astype(object) if v.dtype.kind == "U" else v for k, v in feeds.items()})
            np.savez(exchange, *(array.astype(str) if array.dtype == object else array for array in results))
            reply = None
        except Exception as error:
            reply = str(error)
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
