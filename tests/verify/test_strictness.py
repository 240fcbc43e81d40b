"""What verify must not pass, and the right exports that resemble it."""

import json
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
import tf2onnx
from deep import WIDTH, around, weights
from helpers import SAVED, assert_refused, cli, export, golden_export, python, save

from tf2onnx_floordiv import Error, audit, disabled, verify

FLOATS, INTEGERS = tf.TensorSpec([None]), tf.TensorSpec([None], tf.int32)
KERAS_FORMAT = {"save_format": "keras_v3"} if tf.__version__ < "2.13" else {}


def check(function, *specs, exported=None, stock=False, **options):
    return verify(tf.function(function, autograph=False), export(exported or function, *specs, stock=stock), **options)


def real(n):
    return tf.cast(n, tf.float32)


def in_a_loop(a):
    return tf.while_loop(lambda i, _: i < tf.size(a), lambda i, _: (i + 1, real(a // 365 + 19700)), (0, real(a)))[1]


WRONG_IN_STOCK = {
    "clipped": (lambda x: tf.clip_by_value(real((tf.cast(x, tf.int32) + 90) // 10), -20, 20), [tf.TensorSpec([64])]),
    "a year": (lambda a: real(a // 365 + 1970), [INTEGERS]),
    "a year in a loop": (in_a_loop, [INTEGERS]),
    "faint in a network": (around(lambda a: real(a // 3) / 1e4), [tf.TensorSpec([None, WIDTH]), INTEGERS]),
    "a faint comparison": (lambda a: real(a > 1700000000) + 1e4, [INTEGERS]),
    "a float64 sort": (lambda x: tf.sort(x), [tf.TensorSpec([None], tf.float64)]),
    "a longer range": (lambda step: tf.reduce_mean(tf.range(0.0, 1.0, step)) + 99, [tf.TensorSpec([])]),
}


@pytest.mark.parametrize("name", WRONG_IN_STOCK)
@pytest.mark.slow
def test_a_wrong_step_is_a_difference_whatever_it_flows_into(name):
    function, specs = WRONG_IN_STOCK[name]
    assert not check(function, *specs, stock=True)
    assert (report := check(function, *specs, trials=20)), report


def test_the_origin_of_a_faint_fault_is_named():
    found = check(WRONG_IN_STOCK["a year"][0], INTEGERS, stock=True, inputs={"a": [-7]}).difference
    assert (found.tensorflow, found.onnx, found.origin.op) == (1969, 1970, "FloorDiv")


@pytest.mark.parametrize("spec", [FLOATS, tf.TensorSpec([])], ids=["vector", "scalar"])
@pytest.mark.parametrize("limit", [1.0, 0.37, 4321.0])
@pytest.mark.slow
def test_a_comparison_that_is_off_only_at_its_boundary(limit, spec):
    assert not check(lambda x: x >= limit, spec, exported=lambda x: x > limit)


def test_wrong_steps_that_cancel_are_no_difference():
    assert check(lambda a: tf.tanh(real(a // 60 * 60 + a % 60) / 99), INTEGERS, stock=True)


def test_a_cast_that_noise_tips_is_no_difference():
    def function(image):
        return tf.cast(tf.image.resize(image, [23, 17]), tf.uint8)

    spec = tf.TensorSpec([1, None, None, 3], tf.uint8)
    assert (report := check(function, spec, trials=12)), report
    assert not check(function, spec, exported=lambda x: tf.cast(tf.image.resize(x, [23, 17]) + 0.5, tf.uint8))


def test_quantization_does_not_cover_an_output_without_it(tmp_path):
    def function(x, n):
        return x @ (np.eye(64, dtype="f") + weights(0, 64, 64) / 9), real((n - 1000) // 4)

    traced = tf.function(function, [tf.TensorSpec([1, 64]), tf.TensorSpec([9], tf.int32)], autograph=False)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced.get_concrete_function()], traced)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    (path := tmp_path / "model.tflite").write_bytes(converter.convert())
    assert verify(path, tf2onnx.convert.from_tflite(str(path))[0], trials=12)
    with disabled():
        assert not verify(path, tf2onnx.convert.from_tflite(str(path))[0], trials=12)


@pytest.mark.slow
def test_tolerances_follow_the_type_and_the_scale():
    doubles = tf.TensorSpec([None], tf.float64)
    assert not check(lambda x: tf.tanh(x), doubles, exported=lambda x: tf.tanh(x) * (1 + 1e-7))
    assert check(lambda x: tf.cast(tf.tanh(real(x)), tf.float64), doubles)
    assert check(lambda x: abs(tf.cast(tf.signal.rfft(x, [6]), tf.complex128)), tf.TensorSpec([6]))
    assert not check(lambda x: tf.tanh(x) * 1e-9, FLOATS, exported=lambda x: tf.tanh(x) * 2e-9)
    assert check(lambda x: tf.sigmoid(x * 9), tf.TensorSpec([1]))


def test_an_output_that_is_always_nan_is_no_pass():
    with pytest.raises(Error, match="output 'Identity_1:0' was NaN every time"):
        check(lambda x: (x + 1, tf.sqrt(-abs(x) - 1)), FLOATS)


def test_a_rejected_real_input_is_named(tmp_path):
    for name, b in (("good", 3), ("bad", 0)):
        np.savez(tmp_path / name, a=[1], b=b)
    result = cli("verify", "--saved-model", SAVED / "ceildiv", golden_export("ceildiv"), "--inputs", tmp_path)
    assert_refused(result, "1 of 2", "TensorFlow rejects", "bad.npz")


@pytest.mark.parametrize("options", [{}, {"inputs": {"a": [[1, 2]]}}])
@pytest.mark.slow
def test_a_frozen_batch_passes_only_if_the_user_fixes_it_too(options):
    keras_model = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.ReLU()])
    exported = export(tf.nn.relu, tf.TensorSpec([1, 2]))
    for source in (tf.function(tf.nn.relu, [tf.TensorSpec([None, 2], name="a")]), keras_model):
        with pytest.raises(Error, match=r"input 'a' has open sizes in TensorFlow.*only \[1, 2\]"):
            verify(source, exported, trials=4, **options)
        assert verify(source, exported, trials=4, shapes={"a": [1, None]}, **options)


@pytest.mark.slow
def test_a_random_output_is_compared_with_the_same_draws():
    def function(x, count=9):
        return tf.random.categorical(tf.tanh(x), count), x + 1

    spec = tf.TensorSpec([None, 3])
    report = check(function, spec)
    assert (report.ok, "given the same" in report.notes[-1]) == (True, True)
    assert not check(function, spec, exported=lambda x: function(x, 8))
    assert not check(function, spec, exported=lambda x: (function(x)[0], x + 2))
    assert not check(lambda x: x + 1, FLOATS, exported=lambda x: x + tf.random.uniform(tf.shape(x)))


@pytest.mark.slow
def test_no_report_shows_the_other_values_of_a_real_input(tmp_path):
    module, specs = tf.Module(), [tf.TensorSpec([None], tf.string, "mail"), tf.TensorSpec([None], tf.int32, "n")]
    module.serve = tf.function(lambda mail, n: (tf.size(mail) + n // 3, tf.sort(n)), specs)
    tf.saved_model.save(module, str(tmp_path), module.serve)
    path, real_ones = tmp_path / "model.onnx", tmp_path / "real.npz"
    with disabled():
        assert cli("convert", "--saved_model", tmp_path, "--output", path)[0] == 0
    for n in ([987654, -7], [1700000060, 987654, 1700000001]):
        np.savez(real_ones, mail=["ann@example.com"], n=n)
        commands = [["verify", "--saved-model", tmp_path]] + [["audit", "--confirm"]] * (-7 in n)
        texts = [
            cli(*command, path, "--inputs", real_ones, *flags)[1] for command in commands for flags in ([], ["--json"])
        ]
        report = verify(tmp_path, path, inputs=real_ones)
        texts += [
            repr(report),
            repr(report.difference),
            *[repr(audit(path, confirm=True, inputs=real_ones))] * (-7 in n),
        ]
        assert all("real.npz" in text and "ann@" not in text and "987654" not in text for text in texts), texts
    assert json.loads(texts[1])["difference"]["inputs"]["n"] == {"dtype": "int32", "shape": [3], "values": None}


def test_the_advice_of_convert_works_when_followed(tmp_path, monkeypatch):
    monkeypatch.setenv("TF2ONNX_FLOORDIV", "0")
    np.savez(tmp_path / "real.npz", a=[3], b=3)
    arguments = "convert", "--saved-model", SAVED / "ceildiv", "--output", tmp_path / "model.onnx", "--verify"
    code, out, _ = cli(*arguments)
    assert (code, "give real ones with --verify-inputs" in out, (tmp_path / "model.onnx").exists()) == (1, True, False)
    assert cli(*arguments, "--verify_inputs", tmp_path / "real.npz")[0] == 0
    assert cli(*arguments, "--range", "a=-9,0", "--range", "b=1,9", "--signature-def", "serving_default")[0] == 0
    code, _, message = cli(*arguments, "--shape", "a=9999999999")
    assert (code, message.endswith("or give --verify-inputs\n")) == (2, True)


def test_no_export_holds_the_folder_of_its_source():
    assert str(SAVED).encode() not in golden_export("ceildiv").read_bytes()
    assert b"converted from ceildiv" in golden_export("ceildiv").read_bytes()


def test_a_keras_file_is_not_called_a_large_model(tmp_path):
    tf.keras.Sequential([tf.keras.Input((1,)), tf.keras.layers.Dense(1)]).save(tmp_path / "m.keras", **KERAS_FORMAT)
    assert_refused(cli("audit", tmp_path / "m.keras"), "is a Keras model")


@pytest.mark.slow
def test_the_runtime_is_found_where_this_process_found_it(tmp_path):
    assert python("-m", "venv", "--without-pip", tmp_path / "bare").returncode == 0
    path = save(export(lambda a: a // 3, INTEGERS, stock=True), tmp_path / "model.onnx")
    paths = [str(SAVED.parent), *sys.path]
    script = (
        f"import sys; sys.path += {paths}; import tf2onnx_floordiv as t; print(t.audit('{path}', confirm=True).trials)"
    )
    assert subprocess.check_output([tmp_path / "bare/bin/python", "-c", script], text=True) == "40\n"
