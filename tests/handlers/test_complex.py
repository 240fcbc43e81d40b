"""Complex tensors, which are carried as their real and imaginary parts."""

import numpy as np
import onnx
import pytest
import tensorflow as tf
import tf2onnx
from child import run
from helpers import export, in_tensorflow, operators
from limits import lacks_a_kernel
from sampling import sampled

from tf2onnx_floordiv import Error, disabled, verify

RANDOM = np.random.default_rng(0)
MEL = tf.signal.linear_to_mel_weight_matrix(80, 201, 16000, 0, 8000).numpy()


def noise(*shape, dtype=np.float32):
    return RANDOM.normal(size=shape).astype(dtype)


def assert_agrees(function, cases, specs=None, tolerance=1e-4, **options):
    model = export(lambda *x: function(*x), *(specs or cases[0]), **options)
    onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    for case in cases:
        for got, wanted in zip(run(model, case), in_tensorflow(function, *case)):
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
            np.testing.assert_allclose(got, wanted, 0, tolerance * abs(wanted).max(initial=1))
    return model


def parts(z):
    return [tf.math.real(z), tf.math.imag(z)] if z.dtype.is_complex else [z]


def log_mel(x):
    return tf.math.log(tf.maximum(tf.abs(tf.signal.stft(x, 400, 160, 400)[:, :-1]) ** 2 @ MEL, 1e-10))


def masked(x):
    spectrum = tf.signal.stft(x, 512, 128, pad_end=True)
    mask = tf.cast(tf.sigmoid(abs(spectrum) - 9), tf.complex64)
    return tf.signal.inverse_stft(spectrum * mask, 512, 128, window_fn=tf.signal.inverse_stft_window_fn(128))


def rephased(x):
    """Three rounds of Griffin and Lim's method, which carry a complex tensor through a loop and a branch."""
    start = tf.signal.stft(x, 64, 16)

    def step(i, z):
        again = tf.signal.stft(tf.signal.inverse_stft(z, 64, 16), 64, 16)
        again = tf.cond(i > 0, lambda: again + start, lambda: again * 2j)
        return i + 1, tf.ensure_shape(again / tf.cast(abs(again) + 1, z.dtype), z.shape)

    return parts(tf.while_loop(lambda i, _: i < 3, step, (0, start))[1])


@pytest.mark.parametrize("opset", sampled([11, 15, 18], 15))
@pytest.mark.parametrize(
    "function", [log_mel, lambda x: tf.signal.mfccs_from_log_mel_spectrograms(log_mel(x))[..., :13], masked, rephased]
)
def test_audio_at_open_lengths(function, opset):
    assert_agrees(function, [[noise(2, 4000)], [noise(1, 777)]], opset=opset)


ARITHMETIC = {
    "sums": lambda z, w: tf.reduce_mean(-z + w - 1j, 0) + tf.reduce_sum(tf.add_n([z, w]), 0) + tf.cumsum(z),
    "products": lambda z, w: z * tf.math.conj(w[:1]) + tf.square(z),
    "quotients": lambda z, w: z / w + tf.math.reciprocal(z),
    "powers": lambda z, w: z**w + tf.sqrt(z) + tf.math.log(w) + (z * 0) ** 2 + tf.ones_like(z),
    "adjoint": lambda z, w: tf.linalg.adjoint(z) @ w + tf.matmul(w[None], z[None], adjoint_a=True),
    "widened": lambda z, w: tf.cast(tf.cast(z, tf.complex128) + tf.cast(w, tf.complex128), z.dtype),
    "matrices": lambda z, w: tf.matmul(z[None], w[None], adjoint_b=True) + tf.einsum("ab,cb->ca", z, w),
    "polar": lambda z, w: tf.cast(abs(w), z.dtype) * tf.exp(1j * tf.cast(tf.math.angle(z), z.dtype)),
    "moved": lambda z, w: tf.transpose(tf.concat([z[::-1, None, 1:], tf.stack([w[:, 1:]], 1)], 1)),
    "reshaped": lambda z, w: tf.pad(tf.reshape(z, [tf.shape(z)[0], -1]), [[1, 0], [0, 2]]),
    "chosen": lambda z, w: tf.gather(tf.where(abs(z) > 1, z, tf.zeros_like(w)), [1, 0]),
    "broadcast": lambda z, w: tf.complex(tf.math.imag(z[0]), tf.cast(w, z.dtype.real_dtype)[:, :1]),
}


@pytest.mark.parametrize("dtype", sampled(["float32", "float64"], "float32"))
@pytest.mark.parametrize("name", ARITHMETIC)
def test_arithmetic(name, dtype):
    if name in ("adjoint", "matrices") and lacks_a_kernel("MatMul", np.dtype(dtype)):
        pytest.skip("a stated limit of this runtime")

    def function(x):
        return parts(ARITHMETIC[name](tf.complex(x[0], x[1]), tf.complex(x[2], x[3])))

    assert_agrees(function, [[noise(4, 3, 5, dtype=dtype)]], tolerance=np.finfo(dtype).eps * 99)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_angle_on_the_axes(dtype):
    values = np.array([0.0, -0.0, 1, -1, 1e-20, -3e20], dtype)
    assert_agrees(lambda a: tf.math.angle(tf.complex(a[:, None], a)), [[values]], tolerance=np.finfo(dtype).eps * 4)


def test_a_magnitude_neither_overflows_nor_vanishes():
    x = np.float32([0, 3e-30, 1, -4e30, 1e38])
    model = export(lambda a: abs(tf.complex(a[:, None], a)), x)
    np.testing.assert_allclose(run(model, [x])[0], np.hypot(x[:, None], x), rtol=3e-7)


def transforms(x, n):
    z = tf.complex(x, x[::-1])
    length = [tf.shape(x)[-1] - 1 if n is None else n]
    spectra = tf.signal.rfft(x, length), tf.signal.irfft(z, length), tf.signal.fft(z), tf.signal.ifft(z)
    return [part for spectrum in spectra for part in parts(spectrum)]


@pytest.mark.parametrize("dtype", sampled(["float32", "float64"], "float32"))
@pytest.mark.parametrize("n", sampled([1, 2, 9, 67, 74, 75, 400, 1155], 9, 75))
def test_transforms_of_fixed_length(n, dtype):
    x = noise(2, 3, n + 1, dtype=dtype)
    specs, tolerance = [tf.TensorSpec([None, None, n + 1], dtype)], 1e-4 if dtype == "float32" else 1e-10
    assert_agrees(lambda x: transforms(x, n), [[x], [x[:0]]], specs, tolerance)


def test_an_open_length_takes_the_dft_operator():
    model = assert_agrees(lambda x: transforms(x, None), [[noise(2, 9)], [noise(1, 16)]], opset=17)
    assert operators(model)["DFT"] == 4
    with pytest.raises(Error, match=r"RFFT at 'rfft': its length is open.*\n.*--opset 17"):
        export(lambda x: abs(tf.signal.rfft(x)), noise(9))


def test_what_only_stock_converts_stays_with_it():
    assert_agrees(lambda x: abs(tf.signal.rfft2d(x)), [[noise(2, 4, 6)]], opset=15)
    assert_agrees(lambda x: abs(tf.signal.rfft(x)), [[noise(2, 6)]], [tf.TensorSpec([None, 6])], opset=7)


def test_transforms_of_images():
    def function(x):
        z = tf.signal.rfft2d(x, [4, 6])
        return [*parts(z), tf.signal.irfft2d(z * z, [3, 5]), *parts(tf.signal.fft2d(z) + tf.signal.ifft2d(z))]

    assert_agrees(function, [[noise(2, 5, 7)]])


def test_a_long_frame_needs_no_large_matrix():
    x = noise(3, 8192)
    model = export(lambda x: parts(tf.signal.rfft(x, [8192])), x)
    np.testing.assert_allclose(run(model, [x])[0], np.fft.rfft(x.astype(float)).real, atol=4e-4)
    assert model.ByteSize() < 5e6


@pytest.mark.parametrize(
    ("function", "op", "cause"),
    [
        (lambda z: abs(tf.tanh(z)), "Tanh", "no ONNX form for complex numbers"),
        (lambda z: -z, "Neg", "no runtime takes or gives complex numbers"),
    ],
)
def test_only_the_op_in_the_way_is_named_and_skipping_it_is_enough(function, op, cause):
    def convert():
        return export(lambda x: function(tf.signal.rfft(x, [4]) * 2j), noise(2, 4))

    with pytest.raises(Error, match=rf"answers:\n  {op} at .*{cause}\n.*\n.*SKIP={op}$"):
        convert()
    with disabled(op):
        assert operators(convert())["RFFT"] == 1


def test_from_tflite(tmp_path):
    function = tf.function(lambda x: parts(tf.signal.stft(x, 16, 8)), input_signature=[tf.TensorSpec([2, 64])])
    path, x = tmp_path / "model.tflite", noise(2, 64)
    path.write_bytes(tf.lite.TFLiteConverter.from_concrete_functions([function.get_concrete_function()]).convert())
    np.testing.assert_allclose(run(tf2onnx.convert.from_tflite(str(path))[0], [x]), function(x), atol=1e-5)


@pytest.mark.slow
def test_verify_sees_through_the_parts():
    specs = [tf.TensorSpec([None, None], name="a")]
    function = tf.function(masked, input_signature=specs)
    assert verify(function, export(masked, *specs), shapes={"a": [2, 999]})
    assert not verify(function, export(lambda x: masked(x) * 1.01, *specs), shapes={"a": [2, 999]})


def test_powers_of_zero():
    def function(a, b):
        z = tf.complex(a, b)
        return parts(tf.stack([z**0, z**0.5, z ** (2 + 1j), z**-1.5, z**1j]))

    a, b = np.float32([0, 2, 0]), np.float32([0, 0, -1])
    for got, wanted in zip(run(export(function, a, b), [a, b]), in_tensorflow(tf.function(function), a, b)):
        np.testing.assert_allclose(got, np.where(np.isinf(wanted), np.nan, wanted), atol=1e-5)
