"""Ordinary, finite inputs on which a stock export is wrong, dead or refused."""

import numpy as np
import pytest
import tensorflow as tf
from child import run
from helpers import ORT_VERSION, assert_exact, assert_same, export, in_tensorflow, operators
from sampling import sampled

from tf2onnx_floordiv import Error, disabled

S, f32, RANDOM = tf.shape, np.float32, np.random.default_rng(0)
PRIMES = [961748941, 982451653, 899809343]
ROWS = np.arange(12, dtype=f32).reshape(3, 4)


def assert_near(function, *arrays, rtol=1e-5, atol=0, **options):
    model = export(function, *arrays, **options)
    for got, wanted in zip(run(model, arrays), in_tensorflow(function, *arrays)):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        np.testing.assert_allclose(got, wanted, rtol, atol)
    return model


def leaky(x):
    return tf.maximum(x, x * 0.25)


def half_up(x, **options):
    return tf.quantization.quantize_and_dequantize_v2(x, -128, 127, round_mode="HALF_UP", **options)


EXACT = {
    "a slice that ends at 0": (lambda x: (x[-2:0], x[:, -3:0], x[-1]), ROWS),
    "a fed bias, channels first": (
        lambda x, b: tf.nn.bias_add(x, b, "NCHW"),
        np.ones((1, 2, 1, 2), f32),
        f32([10, 20]),
    ),
    "the mean of nothing": (lambda x: [tf.reduce_mean(x[x > n], keepdims=True) for n in (99, 9)], ROWS),
    "halves up": (half_up, f32([0.5, 2.5, -1.5, 0.4])),
    "halves up, in their own range": (lambda x: half_up(x, range_given=False), f32([0.5, 2.5, -1.5, 127])),
    "negative numbers in an open, unsigned range": (
        lambda x: [
            tf.quantization.quantize_and_dequantize_v2(x, 0, 0, False, 8, False, mode)
            for mode in ("HALF_UP", "HALF_TO_EVEN")
        ],
        f32([0.5, 2.5, -1.5, -300, 255]),
    ),
    "the area of one pixel": (
        lambda x: tf.raw_ops.ResizeArea(images=x, size=[2, 2], align_corners=True),
        f32([[[[3]]]]),
    ),
    "a roll of no rows": (lambda x: (tf.roll(x[:0], 1, 0), tf.roll(x, 1, 0)), ROWS),
    "a leaky ReLU of one": (lambda x: leaky(leaky(x)), ROWS - 5),
    "eyes": (lambda x: (tf.eye(S(x)[1], batch_shape=[S(x)[0]]), tf.eye(S(x)[1], S(x)[0], [2])), ROWS),
    "an eye of booleans": (lambda x: tf.eye(S(x)[1], dtype=tf.bool), ROWS),
    "a weighted count": (tf.math.bincount, np.int32([1, 1, 3]), f32([0.5, 2, 3])),
    "weighted counts by row": (
        lambda a, w: tf.ensure_shape(tf.math.bincount(a, w, axis=-1, maxlength=3), [None, None]),
        *(np.int32([[1, 1, 3], [0, 2, 2]]), ROWS[:2, :3].copy()),
    ),
    "evenly spaced": (
        lambda x: [tf.raw_ops.LinSpace(start=x[0], stop=x[1], num=S(x)[0] + n) for n in (-1, 3)],
        f32([1, 2]),
    ),
    "bounds that cross": (lambda x: tf.raw_ops.ClipByValue(t=x, clip_value_min=x[2, 0], clip_value_max=5.0), ROWS),
    "a bound for each": (lambda x: tf.raw_ops.ClipByValue(t=x, clip_value_min=x[::-1], clip_value_max=9.0), ROWS),
    "no gradient": (lambda x: tf.raw_ops.PreventGradient(input=x) + 1, ROWS),
}


@pytest.mark.parametrize("name", EXACT)
def test_it_is_exact(name):
    if name == "the mean of nothing" and ORT_VERSION < (1, 15):
        pytest.skip("it fails there, as stock's does")
    assert_exact(*EXACT[name])


IMAGE = RANDOM.normal(size=(1, 7, 6, 2)).astype(f32)
NEAR = {
    "a dilated convolution": lambda x: tf.nn.conv2d(x, np.ones((3, 2, 2, 1), f32), 1, "SAME", dilations=[2, 3]),
    "a mean in float64": lambda x: tf.reduce_mean(tf.cast(x, tf.float64), [2, 3]) + 1,
    "an ELU in float64": lambda x: tf.nn.elu(tf.cast(x, tf.float64)),
    "one number after a transposed convolution": lambda x: (
        tf.nn.conv2d_transpose(tf.reshape(x[..., :1], [1, 7, 6, 1]), np.ones((2, 2, 3, 1), f32), [1, 14, 12, 3], 2)
        + f32([0.5])
    ),
}


@pytest.mark.parametrize("name", NEAR)
def test_it_runs(name):
    model, x = export(NEAR[name], tf.TensorSpec([1, None, None, 2])), IMAGE
    np.testing.assert_allclose(run(model, [x])[0], in_tensorflow(NEAR[name], x)[0], atol=1e-5)


def test_a_dilated_depthwise_convolution_of_open_size():
    options = {"filter": np.ones((2, 2, 2, 1), f32), "strides": [1] * 4, "padding": "SAME"}
    model = export(
        lambda x: tf.raw_ops.DepthwiseConv2dNative(input=x, dilations=[1, 3, 3, 1], **options),
        tf.TensorSpec([1, None, None, 2]),
    )
    expected = tf.nn.depthwise_conv2d(IMAGE, dilations=[3, 3], **options)  # the raw op runs only with oneDNN
    np.testing.assert_allclose(run(model, [IMAGE])[0], expected, atol=1e-5)


@pytest.mark.parametrize("options", [{}, {"depth_radius": 1, "bias": 2, "alpha": 1e-2, "beta": 0.75}])
def test_a_local_response_beside_a_large_channel(options):
    assert_near(lambda x: tf.nn.lrn(x, **options), f32([[[[10000, 1, 1, 1, 1, 1, 1, 1, 1]]]]), rtol=1e-4)


TAILS = {
    "log of a sigmoid": (lambda x: tf.math.log(tf.sigmoid(x)), [-20, -60, 0.5]),
    "log of erfc": (lambda x: tf.math.log(0.5 * tf.math.erfc(x)[::-1]), [4, 8, -1]),
    "log of a softplus": (lambda x: tf.math.log(tf.nn.softplus(x) + 1e-12), [-20, 3]),
    "shares": (lambda x: tf.sigmoid(x) / tf.reduce_sum(tf.sigmoid(x)), [-20, -21]),
    "from a branch": (lambda x: tf.math.log(tf.cond(x[0] < 0, lambda: tf.sigmoid(x), lambda: x)), [-20, -21]),
    "into a loop": (
        lambda x: tf.while_loop(lambda y: y[0] > 0, lambda y: [tf.math.log(y)], [tf.sigmoid(x)]),
        [-20, -21],
    ),
    "a ranking": (lambda x: tf.argsort(tf.sigmoid(x)), [-30, -19, -25]),
    "the best": (lambda x: tf.argmax(tf.sigmoid(x)), [-30, -19, -25]),
    "a low threshold": (lambda x: tf.cast(tf.sigmoid(x) > 1e-9, tf.int32), [-30, -19]),
    "per million": (lambda x: tf.sigmoid(x) * 1e6, [-20, -15]),
    "a bank of filters": (lambda x: tf.math.log(tf.sigmoid(x)[None] @ f32([[1, 0], [0.5, 2]])), [-20, -21]),
}


@pytest.mark.parametrize("name", TAILS)
def test_a_tail_that_shows(name):
    assert_near(TAILS[name][0], f32(TAILS[name][1]))


def test_a_tail_that_does_not_show_costs_nothing():
    def function(x):
        y = x * tf.sigmoid(x) + x
        return y * tf.math.rsqrt(tf.reduce_mean(y * y) + 1e-6), tf.math.log(tf.sigmoid(-x) + 1)

    assert operators(export(function, tf.TensorSpec([4])))["Sigmoid"] == 2


WRAPPING = {
    "a sum": lambda a: tf.reduce_sum(a * PRIMES * PRIMES),
    "sums by row": lambda a: tf.reduce_sum(a * PRIMES * PRIMES, -1, keepdims=True),
    "a sum of nothing": lambda a: tf.reduce_sum(a[:, :0], 1, keepdims=True),
    "a sum by einsum": lambda a: tf.einsum("...j,kj->...", a * PRIMES * PRIMES, a),
    "a sum of rows by einsum": lambda a: tf.einsum("...j->...", a * PRIMES * PRIMES),
    "a mean": lambda a: tf.reduce_mean(-a * PRIMES * PRIMES),
    "means by row": lambda a: tf.reduce_mean(a * PRIMES * PRIMES, 1, keepdims=True),
    "a mean of nothing": lambda a: tf.reduce_mean(a[:, :0], 1),
    "a product": lambda a: tf.reduce_prod(a * PRIMES),
    "products by column": lambda a: tf.reduce_prod(a * PRIMES, 0),
    "a product of nothing": lambda a: tf.reduce_prod(a[:0], 0, keepdims=True),
    "a fixed power": lambda a: (a + 29) ** 13,
    "a fed power": lambda a: 31 ** (a * 37),
    "a small fed power": lambda a: (a - 33) ** (a * 7 % 16),
}


@pytest.mark.parametrize("opset", sampled([11, 13, 18], 13))
@pytest.mark.parametrize("is_fixed", [False, True])
@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("name", WRAPPING)
def test_integers_wrap_around(name, dtype, is_fixed, opset):
    opset = max(opset, 12) if "einsum" in name else opset
    a = np.array([[1, 2, 2], [3, 0, 5], [7, 1, 1], [1, 3, 9], [5, 5, 3]], dtype)
    model = export(WRAPPING[name], tf.TensorSpec(a.shape, dtype) if is_fixed else a, opset=opset)
    assert_same(run(model, [a]), in_tensorflow(WRAPPING[name], a))


def test_a_sum_or_product_that_is_safe_stays():
    def function(x):
        return tf.reduce_sum(tf.cast(x > 0, tf.int32), 1), tf.reduce_prod(S(x)), tf.reduce_sum(S(x))

    assert operators(export(function, ROWS)) == operators(export(function, ROWS, stock=True))


def test_a_sum_is_counted_and_can_be_skipped(caplog):
    export(WRAPPING["a sum"], tf.TensorSpec([None, 3], tf.int32))
    assert "1 Sum" in caplog.text
    with disabled("Sum"):
        assert "CumSum" not in operators(export(WRAPPING["a sum"], tf.TensorSpec([None, 3], tf.int32)))


@pytest.mark.skipif(ORT_VERSION < (1, 15), reason="its DFT takes quadratic time")
@pytest.mark.parametrize("length", sampled([1000, 160_000, 441_000], 160_000))
def test_a_long_transform_of_open_length(length):
    x = RANDOM.normal(size=length).astype(f32)
    assert_near(lambda x: tf.signal.irfft(tf.signal.rfft(x), S(x)), x, atol=2e-5, opset=17)


def test_the_square_of_a_real_number_is_real():
    def function(x):
        return tf.math.imag(tf.complex(x, 0 * x) ** 2)

    assert run(export(function, f32([-1000])), [f32([-1000])]) == in_tensorflow(tf.function(function), f32([-1000]))


@pytest.mark.skipif(tf.__version__ < "2.13", reason="its own imaginary part is -0 there")
def test_the_angle_of_the_last_bin():
    assert_near(lambda x: tf.math.angle(tf.signal.rfft(x))[-1], f32([1, 3, 0, 2, 1, 5]), opset=17)


@pytest.mark.parametrize("length", sampled([4001, 2 * 4001, 160_000], 4001))
def test_the_file_of_a_long_transform_grows_with_its_length(length):
    def function(x):
        half, whole = tf.signal.rfft(x), tf.signal.ifft(tf.complex(x, x[::-1]))
        return tf.math.real(half) / length**0.5, tf.math.imag(whole) * length**0.5, tf.signal.irfft(half, [length])

    x = RANDOM.normal(size=(2, length)).astype(f32)
    model = export(function, tf.TensorSpec([None, length]))
    assert model.ByteSize() < 2**21 + 100 * length
    half, whole = np.fft.rfft(x.astype(float)), np.fft.ifft(x + 1j * x[::-1].astype(float))
    # TensorFlow 2.12's own result is off by 2e-4.
    for got, wanted in zip(run(model, [x]), (half.real / length**0.5, whole.imag * length**0.5, x)):
        np.testing.assert_allclose(got, wanted, atol=2e-5)


@pytest.mark.skipif(tf.__version__ < "2.16", reason="Keras 3 quantizes to float8")
def test_float8_is_refused():
    with pytest.raises(Error, match="lacks the type float8_e4m3fn: export the model before"):
        export(lambda x: tf.cast(tf.cast(x, tf.dtypes.experimental.float8_e4m3fn), tf.float32), ROWS)


@pytest.mark.parametrize(("steps", "lengths"), [(3, [0, 2]), (0, [0, 0])])
@pytest.mark.parametrize("opset", [10, 15])
def test_a_sequence_of_no_steps_is_not_reversed(steps, lengths, opset):
    def function(x, lengths):
        return tf.reverse_sequence(x, lengths, 1, 0)

    arrays = np.arange(2 * steps, dtype=np.float32).reshape(2, steps) + 7, np.int32(lengths)
    model = export(function, tf.TensorSpec([2, None]), tf.TensorSpec([2], tf.int32), opset=opset)
    assert_same(run(model, arrays), in_tensorflow(function, *arrays))
