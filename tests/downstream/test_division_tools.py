"""Backs the table in docs/runtimes.md: a model for each branch of each recipe, and the golden models."""

import numpy as np
import pytest
import tensorflow as tf
from helpers import GOLDEN, export, golden_cases, golden_export, in_tensorflow, save
from rule import breaches

A, B = [-9, 9, -7, 0, 13, -1], [7, -2, 3, -1, -5, 6]
X = np.linspace(-1, 1, 2 * 11 * 4, dtype=np.float32).reshape(2, 11, 4)
KERNEL = np.linspace(-0.3, 0.3, 3 * 4 * 4, dtype=np.float32).reshape(3, 4, 4)

OF_DATA = {
    "ceildiv": lambda a, b: -(-a // b),
    "run-time remainder": lambda a, b: a % b,
    "run-time positive": lambda a, b: a // (b % 5 + 1),
    "run-time truncated": lambda a, b: tf.truncatediv(a, b),
    "hidden one": lambda a, b: 1 % b + a,
    "constant": lambda a, b: a // 7 + b,
    "constant remainder": lambda a, b: a % 7 + b,
    "negative constant": lambda a, b: a // -7 + b % -3,
    "minus one": lambda a, b: a // -1 + b,
    "constants of both signs": lambda a, b: a // B + b,
    "largest constant": lambda a, b: a // a.dtype.max + b,
    "lifted": lambda a, b: (a % 8 - 5) // 3 + b,
}
# The int64 cases that tract does not take: at any opset, and at those without Where.
OF_EITHER_SIGN = ("ceildiv", "run-time remainder", "hidden one")
NEED_WHERE = ("run-time positive", "run-time truncated", "largest constant")
LENGTHS = {
    "ceil": lambda t, c: -(-t // 3),
    "valid": lambda t, c: (t - 3) // 2 + 1,
    "padding": lambda t, c: t + -t % 8,
    "chain": lambda t, c: -(-((t - 3) // 2 + 1) // 2),
    "ceil by a size": lambda t, c: -(-t // c),
    "two sizes": lambda t, c: (c - t) // 2 + t,
    "divided again": lambda t, c: (c - t) // c + t,
    "divided in halves": lambda t, c: -t // (c * c * c * c) + t,
    "hidden size": lambda t, c: 1 % c + t,
}


def masked_convolution(x, padding, length):
    frames = tf.nn.conv1d(x, KERNEL, 2, padding)
    return frames * tf.ones([tf.shape(x)[0], length(tf.shape(x)[1]), 1])


MODELS = {
    "pad to a multiple": lambda x: tf.pad(x, [[0, 0], [0, -tf.shape(x)[1] % 8], [0, 0]]),
    "valid convolution": lambda x: masked_convolution(x, "VALID", lambda t: (t - 3) // 2 + 1),
    "two valid convolutions": lambda x: masked_convolution(
        tf.nn.conv1d(x, KERNEL, 2, "VALID"), "VALID", lambda _: ((tf.shape(x)[1] - 3) // 2 + 1 - 3) // 2 + 1
    ),
    "centre crop": lambda x: x[:, (tf.shape(x)[1] - 4) // 2 :],
    "float truncatediv": lambda x: tf.truncatediv(x * 9, 0.7),
    "cast that wraps": lambda x: tf.cast(tf.cast(tf.cast(x * 99, tf.int32), tf.int8) // 7, tf.float32),
}


def check(function, arrays, tmp_path, specs=None, **options):
    stock, ours = (
        save(export(function, *(specs or arrays), stock=stock, **options), tmp_path / f"{stock}.onnx")
        for stock in (True, False)
    )
    return breaches(stock, ours, dict(zip("abcdef", arrays)), in_tensorflow(function, *arrays))


@pytest.mark.parametrize("opset", [7, 11, 13, 15])
@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("name", OF_DATA)
def test_divisions_of_data(name, dtype, opset, tmp_path):
    found = check(OF_DATA[name], [np.array(A, dtype), np.array(B, dtype)], tmp_path, opset=opset)
    is_limit = name in OF_EITHER_SIGN or (opset == 7 and name in NEED_WHERE)
    if dtype == "int64" and is_limit:
        found = {tool: problem for tool, problem in found.items() if not tool.startswith("tract")}
    assert found == {}


@pytest.mark.parametrize("dtype", ["int8", "int16", "uint8", "uint16", "uint32", "uint64"])
@pytest.mark.parametrize("name", ["run-time remainder", "constant", "hidden one"])
def test_other_types(name, dtype, tmp_path):
    arrays = [np.array(np.abs(values) if dtype[0] == "u" else values, dtype) for values in (A, B)]
    assert check(OF_DATA[name], arrays, tmp_path, opset=15) == {}


@pytest.mark.parametrize("opset", [11, 15])
@pytest.mark.parametrize("dtype", [tf.int32, tf.int64], ids=["int32", "int64"])
@pytest.mark.parametrize("name", LENGTHS)
def test_divisions_of_sizes(name, dtype, opset, tmp_path):
    def function(x):
        shape = tf.shape(x, dtype)
        return tf.ones([shape[0], LENGTHS[name](shape[1], shape[2])])

    assert check(function, [X], tmp_path, opset=opset) == {}


@pytest.mark.parametrize("opset", [11, 15])
@pytest.mark.parametrize("name", MODELS)
def test_models(name, opset, tmp_path):
    assert check(MODELS[name], [X], tmp_path, [tf.TensorSpec([None, None, 4])], opset=opset) == {}


@pytest.mark.parametrize("name", GOLDEN)
def test_golden_models(name):
    feeds, expected = next(golden_cases(name))
    if name == "hash_buckets":  # its stored case is past what OpenVINO divides exactly
        feeds = {"hashes": np.int64([-12345, 2**23, -(2**23), 7])}
        expected = [feeds["hashes"] % 1000003]
    if name == "phase_wrap":  # likewise
        feeds = {"phase": np.float32([-1, 7, 0])}
        expected = [feeds["phase"] % np.float32(2 * np.pi)]
    found = breaches(golden_export(name, stock=True), golden_export(name), feeds, expected)
    assert found == (None if name == "loop_with_cond" else {})
