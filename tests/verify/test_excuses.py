"""Each excuse applies where it should, and hides no fault that stands next to it."""

import json

import numpy as np
import onnx
import pytest
import tensorflow as tf
import tf2onnx
from deep import WIDTH, weights
from helpers import ORT_VERSION, SAVED, cli, export, golden_export, ints, save, workaround
from onnx import numpy_helper
from test_stored import STORED, models_in

from tf2onnx_floordiv import Error, verify
from tf2onnx_floordiv._verify import tracing

FLOATS, INTEGERS = tf.TensorSpec([None]), tf.TensorSpec([None], tf.int32)
LARGE = np.float32([1.7e9, 1.71e9, 1.72e9])


def check(function, *specs, exported=None, stock=False, **options):
    return verify(tf.function(function, autograph=False), export(exported or function, *specs, stock=stock), **options)


def phase(t):
    return tf.sin(t * 6.2831855 / 86400)


def rounded_phase(t):
    return tf.sin(t * 6.2831865 / 86400)


def beside(column, other):
    return lambda t, n: tf.stack([column(t), tf.cast(other(n), tf.float32)], 1)


def ceiling(n):
    return -(-n // 3)


def test_unstable_covers_its_own_elements_only():
    options = {"exported": beside(rounded_phase, ceiling), "inputs": {"a": LARGE, "b": [3, 7, 10]}}
    sound = check(beside(phase, ceiling), FLOATS, INTEGERS, **options)
    assert (sound.ok, sound.ran, sound.excuses) == (True, 1, {"unstable": 1})
    found = check(beside(phase, ceiling), FLOATS, INTEGERS, stock=True, **options).difference
    assert (found.index, found.problem[:6], found.origin.op) == ((1, 1), "2 of 6", "FloorDiv")


@pytest.mark.parametrize(("offset", "is_excused"), [(0.05, True), (0.5, False)])
def test_unstable_reaches_only_about_as_far_as_tensorflow_moves(offset, is_excused):
    """A nudge moves the first element by up to 0.016, and the second not at all."""
    inputs = {"a": np.float32([2048, 0])}
    report = check(lambda x: x - 2048, FLOATS, exported=lambda x: x - 2048 + [offset, 0], inputs=inputs)
    assert report.ok == is_excused


def test_a_tight_tolerance_excuses_no_more():
    assert not check(lambda x: x, FLOATS, exported=lambda x: x * 1.00002, rtol=1e-6, atol=0)


def test_unstable_shapes():
    def function(x, scale=1.0):
        return tf.boolean_mask(x, x * scale > 1), x

    def lenient(x):
        return function(x, 1.000001)

    assert check(function, FLOATS, exported=lenient, inputs=[{"a": [1, 3]}, {"a": [2]}]).excuses == {"unstable": 1}
    assert not check(function, FLOATS, exported=lambda x: function(x, 9.0), inputs={"a": [1, 0.5, 0.5]})


@pytest.mark.slow
def test_a_trial_in_which_all_is_excused_has_not_run():
    options = {"exported": lambda t: -tf.sin(t), "ranges": {"a": (1e8, 1e9)}}
    with pytest.raises(Error, match=r"too few trials ran: of 40 inputs, nothing could be compared on 39 \(.*unstable"):
        check(lambda t: tf.sin(t), FLOATS, **options)
    with pytest.raises(Error, match=r"1 of 1 given inputs could not be compared.*unstable"):
        check(lambda t: tf.sin(t), FLOATS, exported=options["exported"], inputs={"a": LARGE})


@pytest.mark.slow
def test_an_output_that_is_always_excused_is_no_pass():
    with pytest.raises(Error, match="all of output 'Identity:0' was excused in 39 of 40 trials"):
        check(lambda t: (tf.sin(t), t + 1), FLOATS, exported=lambda t: (-tf.sin(t), t + 1), ranges={"a": (1e8, 1e9)})


def drifting(x, start=1.0):
    """Chaotic only for a large x, which then no nudge moves."""
    y = tf.cast(abs(x) > 9, tf.float32) * start
    for _ in range(30):
        y = tf.sin(y * 9)
    return tf.concat([y, tf.tanh(x)], 0)


@pytest.mark.slow
def test_noise_needs_large_made_up_floats_and_no_operation_at_fault():
    def nearly(x):
        return drifting(x, 1.000001)

    report = check(drifting, FLOATS, exported=nearly, trials=9)
    assert (report.ok, list(report.excuses)) == (True, ["noise"])
    assert not check(drifting, FLOATS, exported=nearly, ranges={"a": (10, 99)})
    assert not check(drifting, FLOATS, exported=nearly, trials=9, rtol=1e-3)
    assert not check(drifting, FLOATS, exported=lambda x: drifting(x, 2.0), trials=9)


def overflowing(x, other):
    return tf.concat([tf.minimum(tf.exp(x), 1e38), other(x)], 0)


def with_a_min_that_fails_on_infinity(model):
    """Min(x, limit) becomes x, which differs only past the limit."""
    (node,) = (node for node in model.graph.node if node.op_type == "Min")
    node.op_type = "Identity"
    del node.input[1]
    return model


@pytest.mark.parametrize(("other", "is_sound"), [(lambda x: x, True), (lambda x: tf.maximum(x, -1e3), False)])
def test_overflow_covers_what_it_reaches_only(other, is_sound):
    model = with_a_min_that_fails_on_infinity(export(lambda x: overflowing(x, other), FLOATS))
    report = verify(tf.function(lambda x: overflowing(x, tf.identity)), model, shapes={"a": [99]}, trials=9)
    assert (report.ok, "overflow" in report.excuses) == (is_sound, is_sound)


SIGNAL = tf.TensorSpec([None, None, 2])


def convolution(x):
    return tf.nn.conv1d(x, weights(0, 4, 2, 3), 2, "VALID")


@pytest.mark.slow
def test_window_sets_an_input_aside_and_is_not_called_a_rejection():
    report = check(convolution, SIGNAL)
    assert (report.ok, report.ran, report.skipped, "window" in report.excuses) == (True, 40, 0, True)
    assert not check(convolution, SIGNAL, exported=lambda x: convolution(x) * 1.1)
    with pytest.raises(Error, match=r"1 of 1 given inputs could not be compared.*window"):
        check(convolution, SIGNAL, inputs={"a": np.ones((1, 3, 2))})


@pytest.mark.slow
def test_empty_covers_operations_on_the_empty_tensor_only():
    def mean(x):
        return tf.reduce_mean(x)

    def stricter(x):
        return mean(x + x[0] - x[0])

    report = check(mean, FLOATS, exported=stricter)
    assert (report.ok, report.ran, report.excuses.get("empty")) == (True, 40, 1)
    assert not check(mean, FLOATS, exported=stricter, inputs={"a": np.zeros(0)})
    # At size 0 the first output differs, for a reason that is excused. Older runtimes fail on that mean.
    found = check(
        lambda x: (mean(x) if ORT_VERSION > (1, 18) else x, (tf.size(x) - 1) // 2 + 1), FLOATS, stock=True
    ).difference
    assert (found.inputs["a"].shape, found.origin.op, found.tensorflow, found.onnx) == ((0,), "FloorDiv", 0, 1)


def test_empty_hides_no_fault_of_an_operation_that_reads_only_a_size():
    found = check(lambda x: tf.maximum(tf.size(x), 1), FLOATS, exported=lambda x: tf.maximum(tf.size(x), 0)).difference
    assert (found.inputs["a"].shape, found.origin.op) == ((0,), "Maximum")


def test_empty_covers_a_division_of_no_elements_by_their_number():
    def function(a):
        return a % tf.size(a)

    assert check(function, INTEGERS)
    found = check(function, INTEGERS, stock=True, inputs={"a": ints()}).difference
    if ORT_VERSION <= (1, 18):  # these do not look at the divisor
        assert found is None
    else:
        assert (found.origin.op, found.origin.cure) == ("FloorMod", None)


@pytest.mark.slow
def test_a_transposed_convolution_gets_no_size_0():
    """TensorFlow would abort on the length -1."""

    def upsample(x):
        return tf.nn.conv2d_transpose(x, weights(0, 3, 3, 1, 1), [1, tf.shape(x)[1] * 2 - 1, 5, 1], 2, "SAME")

    assert check(upsample, tf.TensorSpec([1, None, 3, 1]))


def test_a_span_keeps_size_0_away():
    assert check(lambda x: (tf.size(x) - 1) // 2 + 1, FLOATS, stock=True, shapes={"a": ["1..99"]})


@pytest.fixture(scope="module", params=["int8", "float32", "weights only"])
def quantized(request, tmp_path_factory):
    def network(x):
        for i in range(4):
            x = tf.nn.relu(tf.nn.conv2d(x, weights(i, 3, 3, 2 * WIDTH, 2 * WIDTH) * 1.5, 1, "SAME"))
        return tf.reshape(x, [1, -1]) @ weights(9, 72 * WIDTH, 10)

    shape, path = [1, 6, 6, 2 * WIDTH], tmp_path_factory.mktemp("lite") / "model.tflite"
    function = tf.function(network, [tf.TensorSpec(shape)], autograph=False)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function.get_concrete_function()], function)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter._experimental_disable_per_channel = True
    if request.param != "weights only":
        samples = np.random.default_rng(0).uniform(-1, 1, (9, 1, *shape)).astype(np.float32)
        converter.representative_dataset = lambda: map(list, samples)
        converter.inference_input_type = converter.inference_output_type = tf.as_dtype(request.param)
    path.write_bytes(converter.convert())
    return path, tf2onnx.convert.from_tflite(str(path))[0]


@pytest.mark.slow
def test_quantization_covers_a_sound_export(quantized):
    report = verify(*quantized, trials=12)
    assert (report.ok, report.ran, "quantization" in report.excuses) == (True, 12, True), report
    assert not verify(*quantized, trials=12, rtol=1e-3)


@pytest.mark.slow
def test_quantization_hides_no_damaged_weights(quantized):
    path, sound = quantized
    damaged = [i for i, tensor in enumerate(sound.graph.initializer) if np.prod(tensor.dims) > 1000]
    assert len(damaged) == 5
    for position in damaged:
        model = onnx.ModelProto.FromString(sound.SerializeToString())
        array = numpy_helper.to_array(model.graph.initializer[position]).copy()
        array.reshape(-1)[::7] = 0
        model.graph.initializer[position].raw_data = array.tobytes()
        assert not verify(path, model, trials=12)


def test_a_tflite_output_may_be_empty(tmp_path):
    function = tf.function(lambda x: tf.where(x > 0), [tf.TensorSpec([3], name="x")])
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function.get_concrete_function()], function)
    path = tmp_path / "model.tflite"
    path.write_bytes(converter.convert())
    model = tf2onnx.convert.from_tflite(str(path))[0]
    report = verify(path, model, inputs={model.graph.input[0].name: -np.ones(3)})
    assert (report.ok, report.ran) == (True, 1)


@pytest.mark.slow
def test_the_report_counts_each_excuse_by_name(tmp_path):
    module = tf.Module()
    module.serve = tf.function(convolution, [tf.TensorSpec(SIGNAL.shape, name="x")])
    tf.saved_model.save(module, str(tmp_path), module.serve)
    assert cli("convert", "--saved-model", tmp_path, "--output", tmp_path / "model.onnx")[0] == 0
    arguments = "verify", "--saved-model", tmp_path, tmp_path / "model.onnx"
    excuses = json.loads(cli(*arguments, "--json")[1])["excuses"]
    assert excuses["window"] > 1
    assert f"excused as window on {excuses['window']} inputs" in cli(*arguments)[1]


def test_the_optimizer_is_blamed_only_if_switching_it_off_helps():
    fused = check(lambda a: 1 % a, INTEGERS, stock=True, inputs={"a": [2]}).difference  # ONNX Runtime's DivMulFusion
    assert "optimizer is the suspect" in fused.origin_reason
    wrong = check(lambda a: a + 1, INTEGERS, exported=lambda a: a + 2).difference
    assert wrong.origin.op == "AddV2"
    assert "optimizer" not in str(wrong)


@pytest.mark.slow
def test_soft_suppression_is_named():
    def function(boxes, scores):
        return tf.image.non_max_suppression_with_scores(boxes, scores, 5, 0.5, soft_nms_sigma=0.5)

    for seed in range(3):
        found = check(function, tf.TensorSpec([None, 4]), FLOATS, stock=True, seed=seed).difference
        assert found.origin.op == "NonMaxSuppressionV5", found


def test_locating_has_a_deadline(monkeypatch):
    monkeypatch.setattr(tracing, "_LOCATING_OVER_SEARCH", 0)
    monkeypatch.setattr(tracing, "_LEAST_LOCATING_SECONDS", 0)
    assert "three times as long" in check(ceiling, INTEGERS, stock=True).difference.origin_reason


@pytest.mark.parametrize(
    ("options", "cure"),
    [({"stock": True}, "export with the plugin"), ({"opset": 8}, "export with the plugin, at opset 9 or newer")],
)
def test_the_cure_heeds_the_opset(options, cure):
    function = tf.function(lambda x: tf.where(x > 0, tf.sqrt(x), 0.0))
    assert verify(function, export(function, FLOATS, **options), inputs={"a": [-1]}).difference.origin.cure == cure


def test_no_cure_is_named_for_an_export_that_has_it_already():
    origin = check(lambda a: a // 3, INTEGERS, exported=lambda a: a // 4).difference.origin
    assert (origin.op, origin.cure) == ("FloorDiv", None)


def formula(a, b):
    return workaround(a, b)


@pytest.mark.parametrize("stock", [False, True])
@pytest.mark.slow
def test_the_workaround_is_named_and_tensorflow_is_the_wrong_side(stock):
    found = check(formula, INTEGERS, INTEGERS, stock=stock, inputs={"a": [-7], "b": [3]}).difference
    assert (found.origin.op, found.origin.inputs, found.origin.tensorflow, found.origin.onnx) == (
        "SelectV2",
        (-7, 3),
        -4,
        -3,
    )
    assert "TensorFlow's side is the wrong one" in found.origin.cure
    code, out, _ = cli(
        "verify", "--saved-model", SAVED / "workaround_lengths", golden_export("workaround_lengths", stock)
    )
    assert (code, "is the known workaround, which is wrong in TensorFlow" in out) == (1, True)


def test_the_workaround_is_not_blamed_for_another_fault():
    found = check(formula, INTEGERS, INTEGERS, exported=lambda a, b: a // b + 1, inputs={"a": [-7], "b": [3]})
    assert "-2" in str(found.difference)
    assert "wrong one" not in str(found.difference)


def test_the_workaround_in_a_loop_gets_a_note():
    def function(a):
        return tf.while_loop(lambda i, _: i < tf.size(a), lambda i, x: (i + 1, workaround(x, 3)), (0, a))[1]

    assert "known workaround" in check(function, INTEGERS).notes[-1]


def test_an_export_that_copies_the_workaround_is_no_pass(tmp_path):
    model = save(models_in(STORED["0.2.0"] / "workarounds.zip")["plain_int32_15.onnx"], tmp_path / "model.onnx")
    function = tf.function(formula, autograph=False)
    assert "export copies the known workaround" in verify(function, model).difference.problem
    assert verify(function, model, inputs={"a": ints(7), "b": ints(3)})
