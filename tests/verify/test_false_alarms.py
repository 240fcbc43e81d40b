import numpy as np
import pytest
import tensorflow as tf
from deep import WIDTH, layers, weights
from helpers import FLOOR_IS_BROKEN, export
from sampling import sampled

from tf2onnx_floordiv import verify

HIDDEN = tf.TensorSpec([None, WIDTH])
SIGNAL = tf.TensorSpec([None, None, 2])


def check(function, *specs, exported=None, stock=False, **options):
    return verify(tf.function(function, autograph=False), export(exported or function, *specs, stock=stock), **options)


def normalized(x):
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    return (x - mean) * tf.math.rsqrt(variance + 1e-12)


def mixed(x):
    return x @ weights(0, WIDTH, WIDTH)


ILL_CONDITIONED = {
    "sine of a product": lambda x: tf.sin(mixed(x) * x),
    "softmax after a normalisation": lambda x: tf.nn.softmax(50 * mixed(normalized(x))),
    "attention": lambda x: tf.nn.softmax(tf.matmul(mixed(x), x, transpose_b=True)) @ x,
    "cancellation": lambda x: layers(x, "layer") - x,
    "argmax": lambda x: tf.argmax(mixed(normalized(x)), 1),
    "floor": lambda x: tf.floor(mixed(x) * 10),
    "fraction": lambda x: mixed(x) - tf.floor(mixed(x)),
    "gate": lambda x: x[:, :4] * tf.sigmoid(x[:, 4:]),
    "product": lambda x: tf.reduce_prod(x),
    "top k": lambda x: tf.math.top_k(tf.tanh(mixed(x)), 3).indices,
}


@pytest.mark.parametrize("seed", sampled([0, 1], 0))
@pytest.mark.parametrize("name", sampled(ILL_CONDITIONED, *list(ILL_CONDITIONED)[::2]))
@pytest.mark.slow
def test_a_sound_model_passes(name, seed):
    # With a range, noise is no excuse. So it ends where a float32 still has a fraction for a nudge to move.
    ranges = {"a": (-1e4, 1e4)} if FLOOR_IS_BROKEN and name in ("floor", "fraction") else None
    report = check(ILL_CONDITIONED[name], HIDDEN, seed=seed, ranges=ranges)
    assert report, report


@pytest.mark.skipif(FLOOR_IS_BROKEN, reason="ONNX Runtime's Floor is wrong on large floats")
@pytest.mark.slow
def test_noise_in_an_operation_that_tf2onnx_merged_with_its_twin():
    def fraction(leak, rounding=tf.floor):
        # Processors round a product differently. The leak does so on each, in a column that no nudge moves.
        matrix = np.float32([[1, leak], [0, 0]])
        return lambda x: abs(x) @ matrix - rounding(abs(x) @ matrix)

    spec = tf.TensorSpec([None, 2])
    report = check(fraction(0), spec, exported=fraction(1e-9))
    assert report, report
    assert not check(fraction(0), spec, exported=fraction(1e-9, tf.round))


@pytest.mark.parametrize("seed", sampled(range(3), 0))
def test_rounding_in_a_recipe_is_not_taken_for_the_bug_that_it_mends(seed):
    def function(x):
        return tf.image.resize(x, [5, 9], "bicubic")

    model = export(function, tf.TensorSpec([None, 8, 6, 3]))
    report = verify(tf.function(function, autograph=False), model, seed=seed)
    assert report, report


def test_a_name_that_an_optimizer_has_moved_past_a_slice():
    def function(x):
        return tf.tanh(tf.reshape(tf.image.resize(x, [12, 7])[:, :4, :4], [-1, 32]))

    report = check(function, tf.TensorSpec([None, 4, 4, 2]))
    assert report, report


def test_a_wrong_remainder_is_no_rounding_even_beside_a_large_one():
    report = check(lambda x: x % [60.0, 2e9], tf.TensorSpec([2]), stock=True, inputs={"a": [1.7e9, 1.7e9]})
    assert report.difference.origin.op == "FloorMod"


@pytest.mark.slow
def test_what_was_excused_is_noted_and_a_fault_there_is_still_found():
    def function(x):
        return tf.sin(tf.tanh(x / 1e9) * 1e9)

    assert "TensorFlow itself is unstable" in check(function, HIDDEN).notes[0]
    assert not check(function, HIDDEN, exported=lambda x: function(x) * 0.9)


def test_timestamps_that_become_phases():
    assert check(
        lambda t: tf.sin(tf.exp(tf.math.log(abs(tf.cast(t, tf.float32)) + 1))), tf.TensorSpec([None], tf.int64)
    )


def test_large_values_never_become_sizes():
    specs = tf.TensorSpec([], tf.int32), tf.TensorSpec([])
    assert check(lambda n, x: tf.ones([abs(n), tf.cast(abs(x), tf.int32)]), *specs).ran == 40


WINDOWS = {
    "convolution": lambda x: tf.nn.conv1d(x, weights(0, 4, 2, 3), 2, "VALID"),
    "pool": lambda x: tf.nn.avg_pool1d(x, 4, 3, "VALID"),
    "pool, then a sum": lambda x: tf.reduce_sum(tf.nn.avg_pool1d(x, 4, 3, "VALID"), 1),
}


@pytest.mark.parametrize("name", WINDOWS)
def test_an_input_smaller_than_a_window_is_skipped_with_a_note(name):
    report = check(WINDOWS[name], SIGNAL, stock=True)
    assert report, report
    if name == "convolution":  # whether the two differ on a pool depends on their versions
        assert "does not fit the window" in report.notes[0]


@pytest.mark.slow
def test_unless_a_division_made_it_smaller():
    def function(x):
        return WINDOWS["convolution"](tf.pad(x, [[0, 0], [0, -tf.shape(x)[1] % 4], [0, 0]]))

    report = check(function, SIGNAL, stock=True, inputs={"a": np.ones((1, 3, 2))})
    assert report.difference.origin.op == "FloorMod"
    assert check(function, SIGNAL)


def test_an_lstm_whose_gates_are_shut():
    """ONNX Runtime's sigmoid is 0 from -18 down."""
    layer = tf.keras.layers.LSTM(2, bias_initializer=tf.keras.initializers.Constant(-9.5), unit_forget_bias=False)
    model = tf.keras.Sequential([tf.keras.Input((3, 2)), layer])
    layer.set_weights([x * factor for x, factor in zip(layer.get_weights(), (0.01, 1, np.repeat([0, 0, 1, 2.5], 2)))])
    function = tf.function(lambda a: model(a), input_signature=[tf.TensorSpec([1, 3, 2], name="a")])
    assert verify(function, export(function, *function.input_signature), trials=2)
