"""Backs what is said of the other operations in docs/runtimes.md."""

import numpy as np
import pytest
import tensorflow as tf
from cases import ROWS, f32
from helpers import export, in_tensorflow, ints, save
from rule import breaches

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
    "ragged range": (lambda a, b: tf.ragged.range(a, b, 2).flat_values, [ints(5, 0), ints(4, 3)]),
}
EXCEPTIONS = {"half floordiv": {"openvino"}, "right_shift": {"opencv"}, "int8 left shift": {"opencv", "openvino"}}
EXCEPTIONS |= {name: {"opencv", "openvino"} for name in ("and", "or", "xor")}


@pytest.mark.parametrize("opset", [13, 15])
@pytest.mark.parametrize("name", CASES)
def test_an_operation(name, opset, tmp_path):
    function, arrays = CASES[name]
    stock, ours = (
        save(export(function, *arrays, stock=stock, opset=opset), tmp_path / f"{stock}.onnx") for stock in (True, False)
    )
    feeds, expected = dict(zip("abcdef", arrays)), in_tensorflow(function, *arrays)
    found = breaches(stock, ours, feeds, expected)
    if found is None:  # no tool takes stock's export: then each that takes ours must be right
        found = breaches(ours, ours, feeds, expected)
    assert set(found) == EXCEPTIONS.get(name, set()), found
