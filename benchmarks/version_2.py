"""Each recipe of version 2 beside stock's nodes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from .common import export, print_table, time_models

SIZE, WIDTH = 65536, 64
_random = np.random.default_rng(0)
X = _random.uniform(1, 99, SIZE).astype(np.float32)
MATRIX = X.reshape(-1, WIDTH)
A, B = _random.integers(0, 10**6, (2, SIZE), np.int32)
LABELS = _random.integers(0, WIDTH, len(MATRIX), np.int32)
IMAGE, BOXES = X.reshape(1, 64, 64, -1), _random.uniform(0, 1, (16, 4)).astype(np.float32)

CASES: dict[str, tuple[Callable[..., Any], list[Any]]] = {
    "Select, random mask": (lambda c, x: tf.where(c, x, -x), [A > B, X]),
    "Select, mask in runs": (lambda c, x: tf.where(c, x, -x), [np.sort(A > B), X]),
    "Less, int32": (lambda a, b: a < b, [A, B]),
    "TopKV2, int32": (lambda a: tuple(tf.math.top_k(a, 8)), [A.reshape(-1, WIDTH)]),
    "OneHot": (lambda i: tf.one_hot(i, WIDTH), [LABELS]),
    "TensorScatterAdd": (lambda t, i: tf.tensor_scatter_nd_add(t, i[:, None], t), [MATRIX, LABELS]),
    "ResizeNearestNeighbor": (lambda x: tf.image.resize(x, [96, 96], "nearest"), [IMAGE]),
    "ResizeBicubic": (lambda x: tf.image.resize(x, [96, 96], "bicubic"), [IMAGE]),
    "CropAndResize": (lambda x, boxes: tf.image.crop_and_resize(x, boxes, [0] * len(BOXES), [14, 14]), [IMAGE, BOXES]),
    "CTCGreedyDecoder": (lambda x: tf.nn.ctc_greedy_decoder(x, [256] * 4)[0][0].values, [X.reshape(256, 4, WIDTH)]),
    "FloorMod, float32": (lambda x: x % 60.0, [X]),
    "FloorDiv, float16": (lambda x: x // 0.7, [X.astype(np.float16)]),
    "Range, float32": (lambda d: tf.range(0.0, 1.0, d), [np.array(1 / SIZE, np.float32)]),
    "SegmentMean": (lambda x, s: tf.math.segment_mean(x, s), [MATRIX, np.sort(LABELS)]),
    "UnsortedSegmentSum": (lambda x, s: tf.math.unsorted_segment_sum(x, s, WIDTH), [MATRIX, LABELS]),
    "RightShift, int32": (lambda a, n: tf.bitwise.right_shift(a, n), [A, B % 32]),
    "Cast after Cast": (lambda x: tf.cast(tf.cast(x, tf.int32), tf.bool), [X]),
    "MatrixBandPart": (lambda x: tf.linalg.band_part(x, -1, 0), [X.reshape(256, 256)]),
    "ScatterNd": (lambda i, x: tf.scatter_nd(i, x, [WIDTH, WIDTH]), [LABELS[:, None], MATRIX]),
    "Sparse cross entropy": (lambda i, x: tf.nn.sparse_softmax_cross_entropy_with_logits(i, x), [LABELS, MATRIX]),
    "AdjustSaturation": (lambda x: tf.image.adjust_saturation(x, 0.5), [X[:-1].reshape(-1, 5, 3) / 99]),
}


def measure(name: str) -> list[object]:
    function, arrays = CASES[name]
    feeds = dict(zip("ab", arrays))
    specs = [tf.TensorSpec([None] * array.ndim, array.dtype, key) for key, array in feeds.items()]
    models = {side: export(function, specs, version, opset=16) for side, version in (("stock", 0), ("ours", 2))}
    times = time_models(models, feeds, rounds=20, repeats=3)
    nodes = [len(model.graph.node) for model in models.values()]
    return [name, *nodes, round(times["stock"] * 1e6), times["ours"] / times["stock"]]


def main() -> None:
    header = ["", "stock, nodes", "version 2, nodes", "stock, µs", "version 2 over stock"]
    print_table(f"Version 2 on {SIZE:,} elements", header, map(measure, CASES))
