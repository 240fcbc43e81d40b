"""Backs what is said of the other operations in docs/runtimes.md."""

import numpy as np
import pytest
import tensorflow as tf
from cases import ROWS, f32
from helpers import export, in_tensorflow, ints, save
from rule import breaches

FEATURES = np.random.default_rng(0).uniform(-1, 1, (2, 4, 5, 12)).astype(f32)


def between_convolutions(function):
    kernel = np.eye(12, dtype=f32)[None, None, ::-1] / 4
    return lambda x: tf.nn.conv2d(function(tf.nn.conv2d(x, kernel, 1, "SAME")), kernel, 1, "SAME")


# Values that every tool computes exactly, where a row's own are too large.
SMALL = {"greater": [np.int64([9, 2]), np.int64([3, 4])], "less": [ints(9, 2), ints(3, 4)], "argsort": [ints(9, 1, 3)]}
SMALL |= {"band": [f32([[1, 2], [4, 8]])], "cross entropy": [f32([[1, 2]]), ints(1)]}
SMALL["float mod"] = [f32([-7.5, 130])]
CASES = {name: (function, SMALL.get(name, inputs)) for name, (_, function, inputs, _) in ROWS.items()} | {
    "mask": (lambda x, n: x * tf.sequence_mask(n, tf.shape(x)[1], tf.float32), [f32([[1, 2, 3]]), ints(2)]),
    "uint32 less": (lambda a, b: a < b, [np.uint32([9, 2]), np.uint32([3, 4])]),
    "uint64 less": (lambda a, b: a < b, [np.uint64([9, 2]), np.uint64([3, 4])]),
    "integer one_hot": (lambda i: tf.one_hot(i, 3, dtype=tf.int32), [ints(2, 0)]),
    "float mod by an input": (lambda a, b: a % b, [f32([-7.5, 7.5]), f32([2, -2])]),
    "segment_max": (lambda x, s: tf.math.segment_max(x, s), [f32([1, 2, 3]), ints(0, 0, 2)]),
    "constant shift": (lambda a: tf.bitwise.right_shift(a, 2), [ints(-9, 9)]),
    "constant int8 shift": (lambda a: tf.bitwise.right_shift(a, 2), [np.int8([-9, 9])]),
    "int8 left shift": (lambda a, b: tf.bitwise.left_shift(a, b), [np.int8([-9, 9]), np.int8([1, 2])]),
    "uint32 shift": (lambda a, b: tf.bitwise.left_shift(a, b), [np.uint32([9, 2]), np.uint32([3, 4])]),
    "int64 shift": (lambda a, b: tf.bitwise.right_shift(a, b), [np.int64([-9, 9]), np.int64([1, 2])]),
    "rounding casts": (lambda x: tf.cast(tf.cast(x, tf.float16), tf.float32), [f32([1.5, 3])]),
    "leaky": (lambda x: tf.where(x > 0, x, x / 4), [f32([[1, -2], [-4, 8]])]),
    "smooth one_hot": (lambda i: tf.one_hot(i, 3, 0.75, 0.125), [ints(2, 0)]),
    "resized features": (between_convolutions(lambda x: tf.image.resize(x, [6, 9], "nearest")), [FEATURES]),
    "bicubic features": (between_convolutions(lambda x: tf.image.resize(x, [6, 9], "bicubic")), [FEATURES]),
    "selected features": (between_convolutions(lambda x: tf.where(x > 0, x, x / 4)), [FEATURES]),
    "wide crop": (
        lambda x, b: tf.image.crop_and_resize(x, b, [0], [2, 3]),
        [np.tile(FEATURES, 6), f32([[0, 0, 0.5, 1]])],
    ),
    "long spectrum": (lambda x: abs(tf.signal.rfft(x, [1026])), [np.eye(2, 1026, 1, f32)]),
    "resized photo": (lambda x: tf.image.resize(x, [6, 7]), [FEATURES]),
    "fed slice": (lambda x, i: tf.slice(x, [i[0]], [-1]), [f32([1, 2, 3]), ints(0)]),
    "two splits": (lambda x: (-tf.split(x, 2, 3)[0], abs(tf.split(x, 4, 3)[0])), [FEATURES]),
    "backward slice": (lambda x: x[:, -2::-1], [FEATURES]),
    "spread features": (
        lambda x: tf.nn.conv2d_transpose(x, FEATURES[:, :2, :1], tf.shape(x) * [1, 2, 2, 1] // [1, 1, 1, 12], 2),
        [FEATURES],
    ),
    "wide pool": (lambda x: tf.nn.max_pool2d(x, 1, 3, "SAME"), [FEATURES]),
    "area": (lambda x: tf.image.resize(x, [4, 5], "area"), [FEATURES]),
    "scan": (lambda x: tf.scan(tf.add, x, 0.0), [f32([1, 2, 3])]),
    "running product": (lambda x: tf.math.cumprod(x, 1), [FEATURES]),
    "patches": (lambda x: tf.image.extract_patches(x, [1, 2, 3, 1], [1, 2, 1, 1], [1] * 4, "SAME"), [FEATURES]),
    "plane spectrum": (lambda x: abs(tf.signal.rfft2d(x, [5, 12])), [FEATURES]),
    "lanczos": (lambda x: tf.image.resize(x, [6, 3], "lanczos3", antialias=True), [FEATURES]),
    "ragged range": (lambda a, b: tf.ragged.range(a, b, 2).flat_values, [ints(5, 0), ints(4, 3)]),
}
EXCEPTIONS = {"half floordiv": {"openvino"}, "right_shift": {"opencv"}, "int8 left shift": {"opencv", "openvino"}}
EXCEPTIONS["scatter_nd"] = {"tract", "tract_with_fixed_shapes"}


@pytest.mark.parametrize(("opset", "open_axes"), [(13, 9), (15, 1), (17, 0)])
@pytest.mark.parametrize("name", CASES)
def test_an_operation(name, opset, open_axes, tmp_path):
    function, arrays = CASES[name]
    specs = [tf.TensorSpec([None if i < open_axes else n for i, n in enumerate(x.shape)], x.dtype) for x in arrays]
    stock, ours = (
        save(export(function, *specs, stock=stock, opset=opset), tmp_path / f"{stock}.onnx") for stock in (True, False)
    )
    feeds, expected = dict(zip("abcdef", arrays)), in_tensorflow(function, *arrays)
    found = breaches(stock, ours, feeds, expected)
    if found is None:  # no tool takes stock's export: then each that takes ours must be right
        found = breaches(ours, ours, feeds, expected)
    is_excepted = name != "scatter_nd" or opset < 16
    assert set(found) <= (EXCEPTIONS.get(name, set()) if is_excepted else set()), found
