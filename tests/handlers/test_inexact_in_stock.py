"""Ops that tf2onnx converts to something near them, and right models that look like those."""

import numpy as np
import pytest
import tensorflow as tf
from child import run
from helpers import assert_same, export, in_tensorflow, ints, operators

f32 = np.float32
RANDOM = np.random.default_rng(0)


def written(size, rounds, index=lambda i: i):
    def function(x):
        array = tf.TensorArray(tf.float32, size, dynamic_size=not size, element_shape=[])
        return tf.while_loop(lambda i, _: i < rounds, lambda i, a: (i + 1, a.write(index(i), x[i])), (0, array))[
            1
        ].stack()

    return function


def suppressed(sigma):
    return lambda b, s: tf.image.non_max_suppression_with_scores(b, s, 2, 0.3, soft_nms_sigma=sigma)


def combined(threshold):
    return lambda b, s: tf.image.combined_non_max_suppression(b[None, :, None], s[None], 2, 2, 0.5, threshold)[1]


def strided(stride):
    return lambda x: tf.nn.conv2d(x, np.ones((1, 1, 1, 1), f32), stride, "SAME")


def pooled_by_operands(stride):
    return lambda x: tf.raw_ops.MaxPoolV2(input=x, ksize=[1, 1, 1, 1], strides=[1, 1, stride, 1], padding="SAME")


X, ROW = f32([1, 2, 3]), np.arange(4, dtype=f32).reshape(1, 1, 4, 1)
BOXES = f32([[0, 0, 1, 1], [0, 0, 1, 0.7]])


def squares(n):
    array = tf.TensorArray(tf.int32, n)
    for i in tf.range(n):
        array = array.write(i, i * i)
    return array.stack()


def filled_rows(indices, values):
    filled, is_empty = tf.sparse.fill_empty_rows(tf.SparseTensor(indices, values, [5, 3]), 7.0)
    return filled.indices, filled.values, is_empty


def embedded(indices, ids):
    return tf.nn.safe_embedding_lookup_sparse(np.eye(4, dtype=f32), tf.SparseTensor(indices, ids, [5, 3]), default_id=1)


def quantized(low, high):
    return lambda x: tf.quantization.fake_quant_with_min_max_vars(x, low, high)


PLACES, SPREAD = np.int64([[1, 0], [1, 2], [3, 1]]), f32(RANDOM.uniform(-1.5, 1.5, 99))
CASES = {
    "reversed scan": (lambda x: tf.scan(tf.add, x, 0.0, reverse=True), [X]),
    "scan": (lambda x: tf.scan(tf.add, x, 0.0), [X]),
    "map": (lambda x: tf.map_fn(tf.square, x), [X]),
    "array in order": (written(3, 3), [X]),
    "growing array": (written(0, 3), [X]),
    "array left short": (written(4, 3), [X]),
    "array backwards": (written(3, 3, lambda i: 2 - i), [X]),
    "array overwritten": (written(3, 3, lambda i: i // 2), [X]),
    "array with autograph": (tf.function(squares), [np.array(4, np.int32)]),
    "hard suppression": (suppressed(0.0), [BOXES, f32([0.9, 0.8])]),
    "negative scores": (combined(-9.0), [BOXES, f32([[-0.5, -0.2], [-0.6, -0.3]])]),
    "too few scores": (combined(-0.25), [BOXES, f32([[-0.5, -0.2], [-0.6, -0.3]])]),
    "positive scores": (combined(-np.inf), [BOXES, f32([[0.5, 0.2], [0.6, 0.3]])]),
    "zero point": (lambda x: tf.quantization.fake_quant_with_min_max_args(x, -1, 1), [SPREAD]),
    "ends that are moved": (
        lambda x: [quantized(*ends)(x) for ends in ((0.0, 1.0), (0.1, 1.0), (-0.7, 0.4))],
        [SPREAD],
    ),
    "area": (lambda x: tf.image.resize(x, [1, 2], "area"), [ROW]),
    "stride 4": (strided(4), [ROW]),
    "stride 2": (strided(2), [ROW]),
    "wide pool": (lambda x: tf.nn.max_pool2d(x, 1, 4, "SAME"), [ROW]),
    "wide mean": (lambda x: tf.nn.avg_pool2d(tf.tile(x, [1, 5, 2, 1]), 2, 4, "SAME"), [ROW]),
    "wide pool, by operands": (pooled_by_operands(4), [ROW]),
    "integer pool": (lambda x: (tf.nn.max_pool2d(x, 2, 2, "SAME"), x + 1), [np.int32(ROW) + 1700000000]),
    "unique": (lambda x: tuple(tf.unique_with_counts(x)), [np.float64([0.1, 0.1 + 1e-12, np.inf, 0.1, -3])]),
    "stitched": (lambda i, x: tf.dynamic_stitch([i, i[:1] + 1], [x, x[:1] * 9]), [ints(0, 1, 1), X]),
    "filled rows": (filled_rows, [PLACES, X]),
    "an embedding of empty rows": (embedded, [PLACES, np.int64([0, 3, 2])]),
}


@pytest.mark.parametrize("name", CASES)
def test_it_is_right_and_passes_a_strict_export(name, monkeypatch):
    monkeypatch.setenv("TF2ONNX_FLOORDIV_STRICT", "1")
    function, inputs = CASES[name]
    actual, expected = run(export(lambda *x: function(*x), *inputs), inputs), in_tensorflow(function, *inputs)
    for x, y in zip(actual, expected):
        assert (x.dtype, x.shape) == (y.dtype, y.shape)
        np.testing.assert_allclose(x, y, 0, 1e-6 * (y.dtype == f32))


@pytest.mark.parametrize("opset", [11, 15])
def test_bfloat16_is_rounded_after_each_step(opset):
    def function(x):
        half = tf.cast(x, tf.bfloat16)
        chosen = tf.cond(tf.size(x) > 1, lambda: half * half + tf.constant(70000.5, tf.bfloat16), lambda: half)
        return tf.cast(half, tf.float32), tf.cast(chosen, tf.float32)

    powers = f32(2.0 ** np.arange(-99, 60))
    ties = f32(RANDOM.integers(256, 512, len(powers))) * powers / 256
    x = np.concatenate([powers, np.nextafter(powers, 0), ties, -np.nextafter(ties, 0), f32([0, 3e38, np.inf, np.nan])])
    assert_same(run(export(function, x, opset=opset), [x]), in_tensorflow(function, x))


def test_an_array_that_is_written_in_order_keeps_stocks_loop():
    assert "GatherND" not in operators(export(written(3, 3), X))
    assert "GatherND" in operators(export(written(4, 3), X))


def test_fake_quantization_keeps_the_operators_that_tools_look_for():
    assert operators(export(quantized(-1.0, 1.0), X)) == {"QuantizeLinear": 1, "DequantizeLinear": 1}


@pytest.mark.parametrize("align_corners", [False, True])
def test_areas(align_corners):
    def function(x, size):
        return tf.compat.v1.image.resize_area(x, size, align_corners)

    model = export(function, ROW, ints(1))
    for old, new in [(14, 1), (1, 9), (2, 7), *RANDOM.integers(2, 99, (30, 2))]:
        if old > 1 or not align_corners:  # for which TensorFlow divides 0 by 0
            inputs = [f32(RANDOM.uniform(0, 1, (2, old, 7, 3))), ints(new, 3)]
            np.testing.assert_allclose(run(model, inputs), in_tensorflow(function, *inputs), atol=1e-5)


@pytest.mark.skipif(tf.__version__ < "2.16", reason="Keras 3")
def test_a_masked_rnn(monkeypatch):
    monkeypatch.setenv("TF2ONNX_FLOORDIV_STRICT", "1")
    layers = tf.keras.layers
    model = tf.keras.Sequential([layers.Embedding(9, 4, mask_zero=True), layers.LSTM(3, return_sequences=True)])
    ids = ints([3, 1, 0], [2, 0, 0])
    expected = in_tensorflow(model, ids)
    np.testing.assert_allclose(run(export(lambda x: model(x), ids), [ids]), expected, atol=1e-6)
