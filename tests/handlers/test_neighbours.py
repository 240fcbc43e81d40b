"""A recipe among tf2onnx's own handlers, rewriters and optimizers: models that stock gets right stay right."""

import numpy as np
import pytest
import tensorflow as tf
import tf2onnx
from child import run
from helpers import as_lists, assert_same, export, in_tensorflow, ints, operators

f32 = np.float32
RANDOM = np.random.default_rng(0)


def through_tflite(function, spec, tmp_path):
    traced = tf.function(function, [spec])
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced.get_concrete_function()], traced)
    (tmp_path / "model.tflite").write_bytes(converter.convert())
    return tf2onnx.convert.from_tflite(str(tmp_path / "model.tflite"))[0]


@pytest.mark.parametrize("make", [lambda x: tf.one_hot(tf.argmax(x), 3), lambda x: tf.bitwise.right_shift(x, 2)])
def test_a_result_that_a_branch_captures(make):
    def function(x):
        y = make(x)
        return tf.cond(x[0] > 0, lambda: y + y, lambda: y)

    assert_same(run(export(function, ints(1)), [ints(4, 9, 2)]), in_tensorflow(function, ints(4, 9, 2)))


@pytest.mark.slow
def test_a_spectrogram_before_an_rnn_gives_one_outcome():
    layer, x = tf.keras.layers.GRU(8), f32(RANDOM.normal(size=(2, 256)))

    def function(x):
        return layer(tf.abs(tf.signal.stft(x, 64, 32)))

    expected = in_tensorflow(function, x)
    for _ in range(4):
        np.testing.assert_allclose(run(export(function, tf.TensorSpec([None, 256])), [x]), expected, atol=1e-4)


def test_a_spectrogram_from_tflite(tmp_path):
    def function(x):
        return tf.abs(tf.signal.stft(x, 16, 8))

    x = f32(RANDOM.normal(size=(1, 64)))
    (actual,) = run(through_tflite(function, tf.TensorSpec(x.shape), tmp_path), [x])
    assert actual.shape == (1, 7, 9)
    np.testing.assert_allclose(actual, function(x), atol=1e-5)


@pytest.mark.parametrize("side", [12, 16])
@pytest.mark.parametrize("is_tflite", [False, True])
def test_a_shape_that_changes_from_round_to_round(side, is_tflite, tmp_path):
    def function(x):
        def resized(i, x):
            return i + 1, tf.image.resize(x, [side, side], "nearest")

        shapes = tf.TensorShape([]), tf.TensorShape([1, None, None, 3])
        return tf.while_loop(lambda i, _: i < 2, resized, (0, x), shapes)[1]

    x = f32(RANDOM.normal(size=(1, 8, 8, 3)))
    spec = tf.TensorSpec(x.shape)
    model = through_tflite(function, spec, tmp_path) if is_tflite else export(function, spec)
    assert_same(run(model, [x]), in_tensorflow(function, x))


def test_a_loop_that_carries_a_sequence():
    def function(values, splits):
        return tf.map_fn(lambda row: row + row, tf.RaggedTensor.from_row_splits(values, splits)).flat_values

    inputs = [f32([1, 2, 3]), np.int64([0, 2, 3])]
    assert as_lists(run(export(function, *inputs), inputs)) == [[2, 4, 6]]


def test_a_branch_of_many_sums_leaves_nothing_for_the_optimizers_to_copy():
    def sums(x):
        parts = [x]
        for _ in range(32):
            parts.append(tf.add_n(parts) * 0.125)
        return parts[-1]

    def function(x):
        return tf.cond(x[0] > 0, lambda: sums(x), lambda: x)

    np.testing.assert_allclose(run(export(function, f32([1])), [f32([1])]), in_tensorflow(function, f32([1])), 1e-5)


@pytest.mark.parametrize("opset", [15, 16])
def test_a_scatter_on_a_weight_adds_nothing_of_its_size(opset):
    weight = f32(RANDOM.normal(size=(4000, 64)))
    inputs = [ints([7], [7]), np.ones((2, 64), f32)]
    model = export(lambda i, x: tf.tensor_scatter_nd_add(weight, i, x), *inputs, opset=opset)
    assert model.ByteSize() < 1.05 * weight.nbytes
    np.testing.assert_allclose(run(model, inputs)[0][7], weight[7] + 2, atol=1e-6)


def test_one_hot_index_among_many_needs_no_table_of_their_product():
    ids = np.maximum(np.arange(-200000, 200000, dtype=np.int32), 0)  # which would be 160 GB
    inputs = [np.ones(len(ids), f32), RANDOM.permutation(ids)]

    def function(x, ids):
        return tf.math.unsorted_segment_sum(x, ids, 200000), tf.scatter_nd(ids[:, None], x, [200000])

    assert_same(run(export(function, *inputs), inputs), in_tensorflow(function, *inputs))


def test_the_places_of_a_where_are_scattered_without_sorting():
    def function(x):
        return tf.scatter_nd(tf.where(x > 0), tf.boolean_mask(x, x > 0), tf.shape(x, tf.int64))

    model = export(function, f32([[1]]))
    assert "Loop" not in operators(model)
    assert as_lists(run(model, [f32([[1, -2], [-3, 4]])])) == [[[1, 0], [0, 4]]]


def test_casts_that_meet_once_tf2onnx_has_dropped_what_lay_between():
    def function(x):
        return tf.cast(tf.expand_dims(tf.squeeze(tf.cast(x, tf.int32), 0), 0), tf.bool)

    assert as_lists(run(export(function, tf.TensorSpec([1, None])), [f32([[0.5, 1.5]])])) == [[[False, True]]]


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_a_nearest_resize_for_tensorrt(dtype):
    x = np.array([[[[0], [1]]]], dtype)
    model = export(lambda x: tf.image.resize(x, [1, 4], "nearest"), tf.TensorSpec(x.shape, dtype), target=["tensorrt"])
    assert run(model, [x])[0].ravel().tolist() == [0, 0, 1, 1]
