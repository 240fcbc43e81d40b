"""The peak memory of a process that runs one export, on inputs whose product would not fit, and on ten times those."""

from __future__ import annotations

import time
from typing import Any

import numpy as np
import onnx

from .common import export, in_new_process, peak_megabytes, print_table, runner


def cases(scale: int) -> dict[str, tuple[Any, list[Any]]]:
    import tensorflow as tf

    random, million = np.random.default_rng(0), 10**6 * scale
    hot = np.where(random.random(million // 10) < 0.5, 0, np.arange(million // 10)).astype(np.int32)
    return {
        "256 updates on one row of a 26 MB table": (
            tf.tensor_scatter_nd_add,
            [np.ones((100000 * scale, 64), "f4"), np.zeros((256 * scale, 1), "i4"), np.ones((256 * scale, 64), "f4")],
        ),
        "A segment sum of 100,000 rows of 16, half with one id": (
            lambda x, ids: tf.math.unsorted_segment_sum(x, ids, len(hot)),
            [np.ones((len(hot), 16), "f4"), hot],
        ),
        "A million values into 1,000 buckets": (
            lambda x: tf.raw_ops.Bucketize(input=x, boundaries=np.linspace(0, 1, 1000 * scale).tolist()),
            [random.random(million, "f4")],
        ),
        "bitwise_and of a million int32": (
            tf.bitwise.bitwise_and,
            list(random.integers(2**31, size=(2, million), dtype="i4")),
        ),
        "Lanczos5 from 300x300x3 to twice that": (
            lambda x: tf.image.resize(x, tf.shape(x)[1:3] * 2, "lanczos5"),
            [np.ones((1, *[round(300 * scale**0.5)] * 2, 3), "f4")],
        ),
        "abs(stft) of 40 frames of 8,192": (
            lambda x: abs(tf.signal.stft(x, 8192 * scale, 4096 * scale, 8192 * scale)),
            [random.random(41 * 4096 * scale, "f4")],
        ),
    }


def running(model: onnx.ModelProto, feeds: dict[str, Any]) -> str:
    run, start = runner(model, feeds), time.perf_counter()
    run()
    return f"{peak_megabytes()} MB, {time.perf_counter() - start:.2f} s"


def measure(function: Any, arrays: list[Any]) -> str:
    import tensorflow as tf

    feeds = dict(zip("abc", arrays))
    model = export(lambda *x: function(*x), [tf.TensorSpec([None] * x.ndim, x.dtype, key) for key, x in feeds.items()])
    return f"{in_new_process(running, model, feeds)}, file {model.ByteSize() / 1e6:.2f} MB"


def main() -> None:
    large = cases(10)
    rows = ([name, measure(*case), measure(*large[name])] for name, case in cases(1).items())
    print_table("Peak memory of a process that runs the export once", ["", "as named", "ten times as large"], rows)
