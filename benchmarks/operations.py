"""The other operations, each alone, beside stock's nodes."""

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
TOKENS, BOXES = A[:4096] % 1000, np.sort(_random.uniform(0, 1, (300, 2, 2)), 1).reshape(-1, 4).astype(np.float32)


def image(*shape: int) -> Any:
    return _random.uniform(0, 255, (1, *shape)).astype(np.float32)


def resize(side: int, method: str) -> Callable[..., Any]:
    return lambda x: tf.image.resize(x, [side, side], method)


def crops(count: int, side: int) -> Callable[..., Any]:
    return lambda x, boxes: tf.image.crop_and_resize(x, boxes, [0] * count, [side, side])


CASES: dict[str, tuple[Callable[..., Any], list[Any]]] = {
    "Nearest, 1080x1920x3 to 224": (resize(224, "nearest"), [image(1080, 1920, 3)]),
    "Nearest, 224x224x3 to 600": (resize(600, "nearest"), [image(224, 224, 3)]),
    "Nearest, 32x32x256 to 64": (resize(64, "nearest"), [image(32, 32, 256)]),
    "Bicubic, 224x224x3 to 896": (resize(896, "bicubic"), [image(224, 224, 3)]),
    "Bicubic, 64x64x64 to 128": (resize(128, "bicubic"), [image(64, 64, 64)]),
    "300 crops of 14x14x256": (crops(300, 14), [image(50, 50, 256), BOXES]),
    "8 crops of 224x224x3": (crops(8, 224), [image(480, 640, 3), BOXES[:8]]),
    "OneHot, 4,096 of 1,000": (lambda i: tf.one_hot(i, 1000), [TOKENS]),
    "OneHot, 65,536 of 10, int32": (lambda i: tf.one_hot(i, 10, dtype=tf.int32), [A % 10]),
    "Select, random mask": (lambda c, x: tf.where(c, x, -x), [A > B, X]),
    "Select, mask in runs": (lambda c, x: tf.where(c, x, -x), [np.sort(A > B), X]),
    "Softmax of causally masked scores": (
        lambda c, x: tf.nn.softmax(tf.where(c, x, -2e38)),
        [np.tri(256, dtype=bool), X.reshape(256, 256)],
    ),
    "Log of a Sigmoid": (lambda x: tf.math.log(tf.sigmoid(x)), [X]),
    "Sum by row, int32": (lambda a: tf.reduce_sum(a, 1), [A.reshape(-1, WIDTH)]),
    "Less, int32": (lambda a, b: a < b, [A, B]),
    "TopKV2, int32": (lambda a: tuple(tf.math.top_k(a, 8)), [A.reshape(-1, WIDTH)]),
    "TensorScatterAdd": (lambda t, i: tf.tensor_scatter_nd_add(t, i[:, None], t), [MATRIX, LABELS]),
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
    shapes = {key: [None] * x.ndim if x.ndim < 4 else [None, None, None, x.shape[3]] for key, x in feeds.items()}
    specs = [tf.TensorSpec(shapes[key], x.dtype, key) for key, x in feeds.items()]
    opset = 16 if name == "TensorScatterAdd" else 15  # the first at which stock has it
    models = {side: export(function, specs, side == "stock", opset) for side in ("stock", "ours")}
    times = time_models(models, feeds, rounds=10, repeats=2)
    return [name, round(times["stock"] * 1e6), times["ours"] / times["stock"]]


def main() -> None:
    header = ["", "stock, µs", "plugin over stock"]
    print_table(f"Single operations, on {SIZE:,} elements unless a size is named", header, map(measure, CASES))
