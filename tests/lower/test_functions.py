"""Functions, bitwise ops, spectra and images, over their whole range."""

import numpy as np
import pytest
import tensorflow as tf
from cases import f32, sign_bit
from child import run
from edge_values import edges
from helpers import INTEGERS, ORT_VERSION, assert_exact, export, in_tensorflow, ints, operators
from sampling import sampled

RANDOM = np.random.default_rng(0)


def assert_close(function, *cases, specs=None, rtol=0.0, atol=0.0):
    model = export(lambda *x: function(*x), *(specs or cases[0]))
    for case in cases:
        for got, wanted in zip(run(model, case), in_tensorflow(function, *case)):
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
            np.testing.assert_allclose(got, wanted, rtol, atol)
    return model


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("name", ["log1p", "expm1"])
def test_digits_are_kept_near_0_and_infinities_are_right(name, dtype):
    small = np.geomspace(max(np.finfo(dtype).tiny * 8, 1e-30), 2, 999)
    x = np.concatenate([small, -small, edges(dtype)]).astype(dtype)
    assert_close(getattr(tf.math, name), [x], rtol=4 * np.finfo(dtype).eps)


def test_erfc():
    extremes = edges(f32) if ORT_VERSION > (1, 18) else edges(f32)[:-1]  # a stated limit: their Erf loses NaN
    assert_close(tf.math.erfc, [np.concatenate([np.linspace(-6, 6, 999, dtype=f32), extremes])], atol=3e-7)


def test_erfc_of_float64_keeps_its_digits_in_the_tail():
    assert_close(tf.math.erfc, [np.concatenate([np.linspace(-9, 26, 999), edges("float64")])], rtol=1e-12, atol=1e-300)


def test_the_sign_bit():
    assert_exact(sign_bit, np.append(edges(f32)[:-1], f32([1e-45, -1e-45])))


@pytest.mark.parametrize("boundaries", [[], [-1.5, 0, 0, 0.1, 2**24, np.inf], list(range(-8, 8))], ids=len)
@pytest.mark.parametrize("dtype", ["int32", "int64", "float32", "float64"])
def test_buckets(dtype, boundaries):
    assert_exact(lambda x: tf.raw_ops.Bucketize(input=x, boundaries=boundaries), edges(dtype))


def test_the_bucket_of_a_scalar_before_opset_14():
    assert_exact(lambda x: tf.raw_ops.Bucketize(input=x, boundaries=[0, 2]), np.array(1, f32), opset=11)


def test_broadcast_shapes():
    cases = [ints(), ints(3)], [ints(), ints()], [ints(1), ints(2, 0)], [ints(4, 1, 3), ints(5, 1)]
    assert_close(tf.broadcast_dynamic_shape, *cases, *(case[::-1] for case in cases))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_bitwise_ops(dtype):
    def function(a, b):
        ops = tf.bitwise.bitwise_and, tf.bitwise.bitwise_or, tf.bitwise.bitwise_xor
        return [*(op(a, b) for op in ops), tf.bitwise.invert(a)]

    assert_exact(function, edges(dtype)[::3, None], edges(dtype))


MODES = [{"half_pixel_centers": True}, {"align_corners": True}, {}]
SIZES = [(1280, 384), (14, 1), (1, 41), (2, 7), *RANDOM.integers(1, 99, (60, 2))]


def resizings(channels=2):
    cases = [[f32(RANDOM.uniform(0, 255, (2, old, 3, channels))), ints(new, 5)] for old, new in SIZES]
    return [*cases, [cases[0][0][:0], ints(2, 2)]]


@pytest.mark.parametrize("channels", [2, 12])
@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.slow
def test_nearest_pixels(mode, channels):
    resize, specs = tf.compat.v1.image.resize_nearest_neighbor, [tf.TensorSpec([None] * 3 + [channels]), ints(1)]
    assert_close(lambda x, size: resize(x, size, **mode), *resizings(channels), specs=specs)


@pytest.mark.parametrize(("size", "stays"), [((8, 24), True), ((8, 18), False), ((2, 24), False)])
def test_stocks_resize_stays_for_a_power_of_two(size, stays):
    x = f32(RANDOM.normal(size=(1, 8, 6, 2)))
    model = assert_close(lambda x: tf.image.resize(x, size, "nearest"), [x], specs=[tf.TensorSpec([None, 8, 6, 2])])
    assert ("Resize" in operators(model)) == stays


@pytest.mark.parametrize("mode", sampled(MODES, MODES[0]), ids=str)
def test_bicubic(mode):
    assert_close(lambda x, size: tf.compat.v1.image.resize_bicubic(x, size, **mode), *resizings(), atol=4e-4)
    x = RANDOM.integers(256, size=(1, 4, 2, 3), dtype=np.uint8)
    fixed = [tf.TensorSpec(x.shape, x.dtype)]
    assert_close(lambda x: tf.compat.v1.image.resize_bicubic(x, [3, 7], **mode), [x], specs=fixed, atol=4e-4)


@pytest.mark.parametrize("channels", [3, 64])
@pytest.mark.parametrize("method", ["bilinear", "nearest"])
def test_crops(method, channels):
    boxes = f32([[0, 0, 1, 1], [1, 1, 0, 0], [0.5] * 4, *RANDOM.uniform(-0.3, 1.3, (40, 4))])
    image, index = f32(RANDOM.normal(size=(2, 5, 7, channels))), RANDOM.integers(2, size=len(boxes), dtype=np.int32)
    cases = [[image, boxes, index, ints(*size)] for size in ((5, 7), (1, 4), (3, 1), (9, 2))]
    cases += [[image, boxes[:0], index[:0], ints(2, 2)], [image[:, :1], boxes, index, ints(2, 2)]]
    specs = [tf.TensorSpec([None] * 3 + [channels]), *cases[0][1:]]
    assert_close(lambda *x: tf.image.crop_and_resize(*x, method, -7.0), *cases, specs=specs, atol=1e-5)


@pytest.mark.parametrize("antialias", sampled([True, False], True))
@pytest.mark.parametrize(
    "kernel",
    sampled(
        ["lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"], "lanczos3"
    ),
)
@pytest.mark.slow
def test_filtered_resizing(kernel, antialias):
    def function(x, size, shift):
        scale = tf.cast(size, tf.float32) / tf.cast(tf.shape(x)[1:3], tf.float32)
        given = {"kernel_type": kernel, "antialias": antialias}
        return tf.raw_ops.ScaleAndTranslate(images=x, size=size, scale=scale, translation=shift, **given)

    cases = [[*case, f32(shift)] for case in resizings() for shift in ([0, 0], [-3.25, 1.5])]
    assert_close(function, *cases, atol=2e-3)


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(("size", "stride", "rate"), [(2, 2, 1), (3, 1, 2), (1, 4, 1), (4, 3, 1)])
def test_patches(size, stride, rate, padding):
    def function(x):
        return tf.image.extract_patches(x, [1, size, 2, 1], [1, stride, 3, 1], [1, rate, 1, 1], padding)

    shapes = (2, 7, 8, 3), (1, 5, 2, 1), (0, 6, 6, 2), (1, 4, 1, 2)
    assert_close(function, *([f32(RANDOM.choice([1, 2, 3, np.nan], shape))] for shape in shapes))


@pytest.mark.parametrize("search", [tf.raw_ops.LowerBound, tf.raw_ops.UpperBound])
def test_searching_rows_sorted_or_not(search):
    pool = [*range(9), np.nan, np.inf]
    cases = [[f32(RANDOM.choice(pool, (2, n))), f32(RANDOM.choice(pool, (2, 9)))] for n in (0, 1, 2, 7, 8, 100)]
    cases += [[np.sort(rows), values] for rows, values in cases]
    assert_close(lambda rows, values: search(sorted_inputs=rows, values=values, out_type=tf.int64), *cases)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("exclusive", [False, True])
def test_running_products(exclusive, reverse):
    x = f32(RANDOM.choice([0, 1e-30, 1e30, 2, -1.5], (2, 5, 3)))
    cases = [[y, np.array(axis, np.int32)] for y in (x, x[:, :0], x[:, :1]) for axis in range(-3, 3)]
    assert_close(lambda x, axis: tf.math.cumprod(x, axis, exclusive, reverse), *cases, rtol=1e-6, atol=1e-37)
