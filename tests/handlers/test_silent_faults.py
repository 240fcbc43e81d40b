"""Ordinary code that tf2onnx's handlers, rewriters and optimizers silently get wrong."""

import numpy as np
import pytest
import tensorflow as tf
from child import run
from edge_values import edges
from helpers import ORT_VERSION, export, in_tensorflow, ints, operators

f32 = np.float32
RANDOM = np.random.default_rng(0)


def numbers(*shape):
    return f32(RANDOM.integers(-9, 10, shape))


def fixed(x):
    return tf.TensorSpec(x.shape, x.dtype)


KERNEL, WEIGHTS = numbers(3, 3, 2, 2), numbers(3, 1)
TALL = numbers(2, 1, 1, 1, 3)
IMAGE, PHOTO = numbers(1, 2, 2, 2), numbers(1, 375, 500, 1)


def convolved(x):
    return tf.nn.conv2d(x, KERNEL, 1, "SAME")


def attended(x):
    scores = tf.tensordot(x, WEIGHTS, 1)
    return tf.nn.softmax(tf.reshape(scores, [tf.shape(scores)[0], tf.shape(scores)[1]]))


def dilated(x):
    return tf.nn.convolution(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), KERNEL, padding="SAME", dilations=2)


def spread(x):
    shape = [tf.shape(x)[0], tf.shape(x)[1] * 2, tf.shape(x)[2] * 2, 1]
    return tf.nn.bias_add(tf.nn.conv2d_transpose(x, f32([[[[1]]]]), shape, 2), [10.0])


def explicitly_padded(x):
    return tf.nn.conv2d_transpose(x, KERNEL, [1, 3, 3, 2], 2, [[0, 0], [2, 0], [0, 1], [0, 0]])


def squared(x, shape):
    matrices = tf.reshape(x, shape)
    return tf.matmul(matrices, matrices, transpose_b=True)


def sharing_weights(x):
    kernel = tf.constant(KERNEL)
    return tf.nn.relu(tf.nn.conv2d(x, kernel, 1, "SAME") * [2.0, 3.0]), tf.nn.relu(tf.nn.conv2d(-x, kernel, 1, "SAME"))


def in_blocks(x, stride):
    inner = tf.nn.conv2d(tf.space_to_batch(x, [2, 2], [[0, 0]] * 2), KERNEL, stride, "VALID")
    return tf.batch_to_space(inner, [2, 2], [[0, 0]] * 2), *[-inner] * (stride == 1)


def narrow(x, low, high, **axis):
    return tf.raw_ops.QuantizeAndDequantizeV3(
        input=x, input_min=low, input_max=high, num_bits=8, narrow_range=True, **axis
    )


# The function, its inputs, how they are declared if not with open sizes, and the opset.
CASES = {
    "a photo resized": (lambda x: tf.image.resize(x, [224, 224]), [PHOTO], [fixed(PHOTO)], 15),
    "and at opset 10": (lambda x: tf.compat.v1.image.resize(x, [224, 224]), [PHOTO], [fixed(PHOTO)], 10),
    "bytes resized": (lambda x: tf.image.resize(x, [1, 3]), [np.uint8([[[[0], [255]]]])], None, 15),
    "a slice to the end": (lambda x, i: tf.slice(x, [i], [-1]), [numbers(5), np.array(2, np.int32)], None, 15),
    "a fed slice": (tf.slice, [numbers(5, 4), ints(2, 1), ints(-1, 2)], [numbers(1, 1), *[fixed(ints(1, 1))] * 2], 11),
    "two reshapes": (attended, [numbers(2, 4, 3)], [tf.TensorSpec([None, None, 3])], 15),
    "capitals": (lambda w, v: tf.einsum("bTt,btd->bTd", w, v), [numbers(1, 2, 2), numbers(1, 2, 3)], None, 15),
    "a list of one shift": (lambda x: (tf.roll(x, [-7], [0]), tf.signal.fftshift(x)), [numbers(5)], None, 15),
    "a fed one": (lambda x, n: tf.roll(x, n, [-1]), [numbers(2, 5), np.int64([2])], None, 11),
    "large words padded": (
        lambda a: (tf.pad(a, [[1, 0]]), tf.pad(a, [[0, 1]], "SYMMETRIC")),
        [np.uint32([4000000001, 1])],
        None,
        15,
    ),
    "a mask padded": (lambda x: tf.pad(x > 0, [[1, 0]], constant_values=True), [numbers(4)], None, 15),
    "one diagonal": (tf.linalg.diag, [numbers(1, 3)], [tf.TensorSpec([None, 3])], 15),
    "blocks with a stride": (lambda x: in_blocks(x, 2), [numbers(1, 12, 12, 2)], [tf.TensorSpec([1, 12, 12, 2])], 15),
    "blocks read twice": (lambda x: in_blocks(x, 1), [numbers(1, 8, 8, 2)], [tf.TensorSpec([1, 8, 8, 2])], 15),
    "a narrow range": (lambda x: narrow(x, -1.0, 2.0), [f32([-9, -2, 0.3, 9])], None, 15),
    "one for each row": (lambda x: narrow(x, [-1.0, -4], [2.0, 1], axis=1), [f32([[[-9, 9, 0.3]] * 2])], None, 15),
    "padded twice": (dilated, [numbers(1, 6, 6, 2)], [tf.TensorSpec([None, 6, 6, 2])], 15),
    "a square": (lambda x: tf.square(tf.transpose(x, [2, 0, 1])), [numbers(2, 1, 3)], [tf.TensorSpec([2, 1, 3])], 15),
    "a higher rank": (
        lambda x: tf.abs(tf.transpose(x, [0, 2, 3, 1]) - TALL),
        [numbers(2, 3, 4, 3)],
        None,
        15,
    ),
    "a spread bias": (spread, [f32([[[[1]]]])], [tf.TensorSpec([None, None, None, 1])], 15),
    "explicit padding": (explicitly_padded, [numbers(1, 2, 1, 2)], [tf.TensorSpec([1, 2, 1, 2])], 15),
    "two splits": (lambda x: (-tf.split(x, 2)[0], abs(tf.split(x, 4)[0])), [numbers(8)], None, 15),
    "a split and an unstack": (lambda x: tf.unstack(x, 4, 1) + tf.split(x, 2, 1), [numbers(2, 4)], None, 11),
    "an unknown rank": (squared, [numbers(8), ints(2, 2, 2)], None, 15),
    "integers transposed": (lambda a: tf.matmul(a, a, transpose_b=True), [np.int32(numbers(2, 2, 2))], None, 15),
    "the rest of a split": (lambda x: tf.split(x, [1, -1, 0, 2, 0]), [numbers(6)], None, 15),
    "an empty ellipsis": (lambda x: x[..., None, ::2, -1], [numbers(5, 3)], None, 15),
    "new and dropped axes": (lambda x: x[None, -1, 1, None, ..., 0, 2, None, ::2], [numbers(2, 3, 2, 3, 4)], None, 15),
    "back from before the start": (lambda x: x[-6::-1], [numbers(3)], None, 15),
    "a batch's last axis": (
        lambda x, i: tf.gather(x, i, axis=-1, batch_dims=1),
        [numbers(1, 2, 3), ints([2])],
        None,
        15,
    ),
    "a new diagonal": (tf.linalg.set_diag, [numbers(3, 1, 5, 1), numbers(3, 1, 1)], None, 15),
    "a float64 log": (lambda x: tf.math.log(x) * 1e12, [np.float64([1 + 1e-9])], None, 15),
    "a sum of integers": (lambda a: tf.add_n([a, a, -a]), [ints(1700000001)], None, 15),
    "another's batch": (lambda x, y: tf.reshape(y, [tf.shape(x)[0], -1]), [numbers(2, 4), numbers(6, 2)], None, 15),
    "no bias": (lambda x: tf.nn.relu(convolved(x) + f32([[10], [20]])), [IMAGE], [fixed(IMAGE)], 15),
    "below a threshold": (lambda x: x * tf.cast(tf.greater(0.5, x), tf.float32), [f32([-1, 0.25, 2])], None, 15),
    "an integer threshold": (lambda x: x * tf.cast(x > 0, tf.int32), [ints(-1, 2)], None, 15),
    "an integer leak": (lambda x: tf.maximum(x, -2 * x), [ints(-1, 2)], None, 15),
    "strings": (lambda s: (tf.equal(s, "1"), s != s[::-1]), [np.array(["01", "1", "word"], object)], None, 15),
    "a large maximum": (lambda a: (tf.maximum(a, 0), tf.minimum(a, a[::-1])), [ints(1700000001, -1)], None, 11),
    "an int64 maximum": (lambda a: tf.maximum(a[:, None], a), [edges("int64")], None, 11),
    "floats equal": (lambda x: (tf.equal(x[:, None], x), tf.not_equal(x, 0.0)), [edges("float32")], None, 10),
    "halves rounded": (
        tf.round,
        [np.concatenate([edges("float32"), np.nextafter(f32([0.5, 1.5, -0.5]), 0)])],
        None,
        10,
    ),
}


def is_right(model, inputs, expected, atol=2e-3):
    actual = run(model, inputs)
    return all(x.shape == y.shape and np.allclose(x, y, 1e-6, atol, equal_nan=True) for x, y in zip(actual, expected))


@pytest.mark.parametrize("name", CASES)
def test_ours_is_right_and_stocks_is_not(name):
    function, inputs, declared, opset = CASES[name]
    expected = in_tensorflow(function, *inputs)
    model = export(lambda *x: function(*x), *(declared or inputs), opset=opset)
    assert is_right(model, inputs, expected)
    assert [x.dtype for x in run(model, inputs)] == [y.dtype for y in expected]
    assert all(np.array_equal(x, y) for x, y in zip(run(model, inputs), expected) if y.dtype.kind != "f")
    try:
        stock = export(lambda *x: function(*x), *(declared or inputs), opset=opset, stock=True)
        actual = run(stock, inputs)
    except (RuntimeError, ValueError):
        return
    assert not is_right(stock, inputs, expected) or any(
        x.dtype.kind != "f" and (x != y).any() for x, y in zip(actual, expected)
    )


@pytest.mark.slow
def test_fixed_images_get_the_size_that_was_asked_for():
    sizes = RANDOM.integers(1, 400, (40, 2)).tolist()
    images = [numbers(1, 375, 37, 2), numbers(1, 1080, 41, 1)]

    def function(*x):
        return [tf.image.resize(image, size) + 1 for image in x for size in sizes]

    assert is_right(export(function, *map(fixed, images)), images, in_tensorflow(function, *images), 5e-3)


def test_a_bias_along_another_axis_than_the_convolutions_channels():
    def function(x):
        return tf.nn.bias_add(convolved(x), [10.0, 20.0], "NCHW")

    assert is_right(export(function, fixed(IMAGE)), [IMAGE], in_tensorflow(function, IMAGE))


def test_weights_that_two_convolutions_share_are_not_scaled_for_one():
    assert is_right(export(sharing_weights, fixed(IMAGE)), [IMAGE], in_tensorflow(sharing_weights, IMAGE))


@pytest.mark.parametrize("align", ["LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"])
def test_several_new_diagonals(align):
    def function(x, diagonals):
        return tf.linalg.set_diag(x, diagonals, k=(-2, 1), align=align)

    for shape in ((2, 3, 4), (2, 4, 3)):
        inputs = [numbers(*shape), numbers(2, 4, 3)]
        assert is_right(export(lambda *x: function(*x), *map(fixed, inputs)), inputs, in_tensorflow(function, *inputs))


@pytest.mark.parametrize("data_format", ["NHWC", "NCHW"])
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_transposed_convolutions_of_open_size_in_either_layout(padding, data_format):
    def function(x, shape, data_format="NHWC"):
        return tf.nn.conv2d_transpose(x, KERNEL, shape, [2, 4], padding, data_format)

    x, shape = numbers(2, 3, 2, 2), ints(2, 6, 8, 2) if padding == "SAME" else ints(2, 8, 9, 2)
    (expected,), order = in_tensorflow(function, x, shape), [0, 3, 1, 2] if data_format == "NCHW" else [0, 1, 2, 3]
    model = export(lambda *x: function(*x, data_format), x, fixed(shape))
    assert is_right(model, [x.transpose(order), shape[order]], [expected.transpose(order)])


@pytest.mark.parametrize(
    ("function", "kept"),
    [
        (lambda x: tf.nn.relu(tf.nn.bias_add(convolved(x), [1.0, 2.0])), {"Transpose": 2, "Conv": 1, "Relu": 1}),
        (lambda x: tf.nn.relu(convolved(x) * f32([3, 2]) + f32([1, 2])), {"Transpose": 2, "Conv": 1, "Relu": 1}),
        (
            lambda x: tf.nn.conv2d(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), KERNEL, 1, "VALID"),
            {"Transpose": 2, "Conv": 1},
        ),
        (lambda x: tf.reshape(x, [tf.shape(x)[0], -1]), {"Flatten": 1}),
        (lambda x: x * tf.cast(x > 0.5, tf.float32), {"ThresholdedRelu": 1}),
    ],
)
def test_a_fusion_stays_where_it_is_right(function, kept):
    spec = tf.TensorSpec([None, None, None, 2])
    assert operators(export(function, spec)) == operators(export(function, spec, stock=True)) == kept


@pytest.mark.slow
@pytest.mark.parametrize("axis", [1, 2])
@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
def test_only_an_rnn_that_is_reversed_in_time_is_fused_with_its_partner(kind, axis):
    layers = [getattr(tf.keras.layers, kind)(2, return_sequences=True) for _ in range(2)]

    def function(x):
        return layers[0](x), tf.reverse(layers[1](tf.reverse(x, [axis])), [1])

    x, spec = numbers(2, 4, 3) / 9, tf.TensorSpec([None, None, 3])
    expected, model = in_tensorflow(function, x), export(function, spec)
    assert is_right(model, [x], expected)
    if axis == 1:
        in_stock = operators(export(function, spec, stock=True))[kind]
        assert operators(model)[kind] == (in_stock or 2)  # stock leaves a GRU of Keras 3 a loop


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_all_rows_of_a_ragged_tensor_may_be_empty(dtype):
    def function(x, lengths, ids):
        rows = tf.RaggedTensor.from_row_lengths(x, lengths, validate=False)
        by_ids = tf.RaggedTensor.from_value_rowids(x, ids, 2, validate=False)
        results = rows.to_tensor(), rows.to_tensor(7.0, shape=[None, 2]), rows.to_sparse().indices
        return results if ORT_VERSION <= (1, 18) else (*results, by_ids.to_tensor())  # a stated limit

    cases = [[numbers(0), dtype([0, 0]), dtype([])], [numbers(3), dtype([0, 3]), dtype([1, 1, 1])]]
    model = export(function, *cases[0])
    for inputs in cases:
        assert is_right(model, inputs, in_tensorflow(function, *inputs))
