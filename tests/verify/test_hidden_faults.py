"""Faults that noise, a name or an unusual value would hide from verify, and right exports that look like faults."""

import numpy as np
import pytest
import tensorflow as tf
import tf2onnx
from helpers import export, python

from tf2onnx_floordiv import Error, disabled, verify
from tf2onnx_floordiv._verify import pair

FLOATS, INTEGERS = tf.TensorSpec([None]), tf.TensorSpec([None], tf.int32)
normal = tf.random.normal


def check(function, *specs, exported=None, stock=False, **options):
    return verify(tf.function(function, autograph=False), export(exported or function, *specs, stock=stock), **options)


def crop(x):
    return tf.image.crop_and_resize(x, [[0.1, 0.2, 0.6, 0.7]], [0], [14, 14])


WRONG_IN_STOCK = {
    "before noise": (lambda n: tf.cast(-(-n // 3), tf.float32) + 1e-4 * normal([]), INTEGERS),
    "under loud noise": (lambda n: tf.cast(n // 3, tf.float32) + 1e2 * normal(tf.shape(n)), INTEGERS),
    "after noise": (lambda x: tf.cast(x * 9 + normal(tf.shape(x)), tf.int32) // 3, FLOATS),
    "two draws as one": (lambda x: x * 0 + normal([1]) - normal([1]), FLOATS),
    "a year": (lambda year: tf.one_hot(year - 2015, 12), INTEGERS),
    "a batch of 9": (lambda x: (8 - tf.shape(x)[0]) // 2, tf.TensorSpec([None, None])),
    "a crop as large as the image": (crop, tf.TensorSpec([1, None, None, 1])),
}


@pytest.mark.parametrize("name", WRONG_IN_STOCK)
def test_stock_fails_and_the_plugin_passes(name):
    assert not check(*WRONG_IN_STOCK[name], stock=True)
    assert check(*WRONG_IN_STOCK[name])


def test_a_name_narrows_only_some_trials():
    function = tf.function(lambda x: tf.one_hot(x, 5), [tf.TensorSpec([None, None], tf.int32, "segmentation_mask")])
    with disabled():
        stock = tf2onnx.convert.from_function(function, function.input_signature)[0]
    assert not verify(function, stock)


@pytest.mark.parametrize("value", [-1, 4242])
def test_the_constants_of_the_source_steer(value):
    assert not check(lambda x: tf.where(tf.equal(x, value), 0.0, x), FLOATS, exported=lambda x: x + 0)


def test_a_nan_is_not_hidden_by_noise():
    def function(x, clip=tf.abs):
        return tf.sqrt(clip(x)) + normal(tf.shape(x))

    assert not check(function, FLOATS, exported=lambda x: function(x, tf.identity), inputs={"a": [-4.0]})


def test_an_infinity_is_not_noise():
    report = check(lambda x: tf.math.log(tf.sigmoid(x * 3)), FLOATS, stock=True)
    assert (report.difference.onnx, report.difference.origin.op) == (-np.inf, "Log")


def sampled(x):
    def step(i, tokens, _):
        token = tf.random.categorical(tf.tanh(x[None, :]), 1, tf.int32)[0]
        return i + 1, tf.concat([tokens, token], 0), tf.not_equal(token[0], 0)

    start, shapes = (0, tf.zeros([0], tf.int32), True), tuple(map(tf.TensorShape, ([], [None], [])))
    return tf.while_loop(lambda i, _, goes_on: goes_on & (i < 9), step, start, shapes)[1]


def rejected(x):
    return x + tf.while_loop(lambda u: u > 0.3, lambda u: [tf.random.uniform([])], [tf.constant(1.0)])[0]


def suppressed(x):
    boxes = tf.constant([[[[0.0, 0, 1, 1]], [[2, 2, 3, 3]], [[4, 4, 5, 5]]]])
    scores = tf.sigmoid(tf.stack([x[0] * 3 / 3, x[0] * 7 / 7, tf.math.log(tf.exp(x[0]))]))
    return tuple(tf.image.combined_non_max_suppression(boxes, scores[None, :, None], 3, 3, clip_boxes=False))


RIGHT = {
    "a random mask": (lambda x: tf.boolean_mask(x, tf.random.uniform(tf.shape(x)) > 0.5), FLOATS),
    "a loop that stops early": (sampled, tf.TensorSpec([3])),
    "a loop that only chance ends": (rejected, FLOATS),
    "dropout": (lambda x: tf.nn.dropout(x, 0.5) + tf.random.shuffle(x), FLOATS),
    "scores one ulp apart": (suppressed, tf.TensorSpec([1])),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_export_passes(name):
    assert check(*RIGHT[name])


def test_an_output_that_is_always_a_tiny_probability():
    function = tf.function(lambda x: tf.sigmoid(tf.tanh(x) - 15)[:, None], [tf.TensorSpec([None])])
    assert verify(function, export(function, tf.TensorSpec([None])), trials=6)


@pytest.mark.slow
def test_a_bfloat16_input():
    function = tf.function(lambda x: tf.tanh(x) * x, [tf.TensorSpec([None], tf.bfloat16)])
    assert verify(function, export(function, *function.input_signature))
    assert verify(function, export(function, *function.input_signature), inputs={"x": [0.1234567]})
    assert not verify(function, export(lambda x: tf.tanh(x) * x * 1.1, *function.input_signature))


@pytest.mark.slow
def test_stacked_masked_rnns_pass():
    layers, tokens = tf.keras.layers, tf.keras.Input((None,), dtype="int32")
    x = layers.Embedding(100, 4, mask_zero=True)(tokens)
    for returns_sequences in (True, False):
        x = layers.Bidirectional(layers.LSTM(3, return_sequences=returns_sequences))(x)
    model = tf.keras.Model(tokens, x)
    assert verify(model, tf2onnx.convert.from_keras(model, [tf.TensorSpec([None, None], tf.int32)])[0])


def letterbox(x):
    size = tf.cast(
        tf.cast(tf.shape(x)[1:3], tf.float32) * 96 / tf.cast(tf.reduce_max(tf.shape(x)), tf.float32), tf.int32
    )
    return tf.image.pad_to_bounding_box(tf.image.resize(x, size), 0, 0, 96, 96)


def test_a_letterbox_is_right_on_its_second_run():
    image = np.random.default_rng(0).random((1, 130, 200, 3), np.float32)
    assert check(letterbox, tf.TensorSpec([1, None, None, 3]), inputs={"a": image})


@pytest.mark.slow
def test_sizes_grow_only_while_they_are_cheap(monkeypatch):
    sizes, run = [], pair.Pair.actual
    monkeypatch.setattr(pair.Pair, "actual", lambda self, x, *rest: sizes.append(x["a"].size) or run(self, x, *rest))
    assert check(lambda x: tf.tanh(x)[:, None] * np.ones(30_000, np.float32), FLOATS, ranges={"a": (0, 1)}, trials=26)
    assert 100 < max(sizes) < 1000


@pytest.mark.slow
def test_an_abort_of_tensorflow_spares_the_caller():
    script = """
import tensorflow as tf, tf2onnx, tf2onnx_floordiv
function = tf.function(lambda x: tf.signal.irfft(tf.signal.rfft(x)), [tf.TensorSpec([None])], autograph=False)
model = tf2onnx.convert.from_function(function, function.input_signature, opset=17)[0]
print(tf2onnx_floordiv.verify(function, model, shapes={"x": ["0..40"]}, ranges={"x": (-1, 1)}).ran)
"""
    result = python("-c", script)
    assert (result.returncode, result.stdout.strip().isdigit()) == (0, True), result.stderr


@pytest.mark.parametrize(
    ("function", "value"),
    [
        (lambda a: tf.gather([1.0, 2.0], a), np.int32([1, 123456789])),
        (lambda a: tf.strings.to_number(a), np.array(["me123456789@example.org"])),
    ],
)
def test_no_value_of_a_real_input_is_in_an_error(function, value):
    spec = tf.TensorSpec([None], tf.as_dtype(value.dtype))
    with pytest.raises(Error, match="TensorFlow rejects") as raised:
        check(function, spec, inputs={"a": value})
    assert "123456789" not in str(raised.value)
    report = check(lambda a: tf.zeros(tf.shape(a)), spec, exported=function, inputs={"a": value})
    assert "ONNX Runtime failed" in str(report)
    assert "123456789" not in str(report)


@pytest.mark.parametrize("shape", [[], [1]])
def test_a_string_cannot_forge_a_line(shape):
    text, spec = np.full(shape, "A\x1b[2J\nOK: the models agree"), tf.TensorSpec(shape, tf.string)
    forged = tf.constant(text)
    report = check(lambda s: tf.where(s == "", s, forged), spec, exported=lambda s: tf.identity(s))
    assert not report
    assert all(line.isprintable() and not line.startswith("OK") for line in str(report).splitlines())
