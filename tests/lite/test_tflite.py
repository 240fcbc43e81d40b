"""TFLite files, against TFLite's own interpreter."""

import struct
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import tf2onnx
from child import run
from files import converted, edited, interpreted, of_custom_op, operators_in
from flatbuffers import flexbuffers
from onnx import TensorProto
from planting import verdict_of
from tensorflow.lite.python import schema_py_generated as schema

from tf2onnx_floordiv import Error, disabled, verify

f32, RANDOM = np.float32, np.random.default_rng(0)
WEIGHTS = np.random.default_rng(1).normal(size=(64, 64)).astype(f32)
IMAGE = np.random.default_rng(2).normal(size=(1, 4, 6, 2)).astype(f32)


def assert_agrees(path, *arrays, atol=1e-5):
    model = tf2onnx.convert.from_tflite(path)[0]
    for got, wanted in zip(run(model, arrays), interpreted(path, arrays)):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        np.testing.assert_allclose(got, wanted, 1e-5, atol)
    return model


def left_early(x):
    rows = tf.TensorArray(x.dtype, 4, element_shape=[])
    for i in tf.range(4):
        if x[i] > 2:
            break
        rows = rows.write(i, 2 * x[i])
    return rows.stack()


def nested(x):
    for i in tf.range(tf.cast(x[1], tf.int32)):
        for _ in tf.range(i + 1):
            x = x * 2 if x[0] < 3 else x - 1
    return x


def suppressed(scores):
    boxes = [[0.0, 0, 1, 1], [0, 0, 1, 1.1], [2, 2, 3, 3]]
    return tf.image.non_max_suppression_with_scores(boxes, scores, 3, 0.5, 0.0)


def sliced(x):
    begin = tf.cast(x[:1], tf.int32)
    return tf.strided_slice(x, begin, begin + 2)


def upsampled(x):
    shape = tf.shape(x) * [1, 2, 2, 0] + [0, 0, 0, 1]
    return tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d_transpose(x, WEIGHTS[:9, :2].reshape(3, 3, 1, 2), shape, 2), [0.5]))


COUNTS = f32([1, 2, 3, 4])
CASES = {
    "a bias": (
        lambda x: tf.nn.bias_add(tf.reshape(x, [-1, 2]) @ WEIGHTS[:2, :2], [10.0, 20]),
        np.ones((1, 1, 1, 2), f32),
    ),
    "a scan": (lambda x: tf.scan(tf.add, x), COUNTS),
    "a scan of rows": (lambda x: tf.scan(lambda a, b: tf.tanh(a + b), x, x[0]), WEIGHTS[:5, :3].copy()),
    "a loop left early": (left_early, COUNTS),
    "a loop of no rounds": (left_early, COUNTS + 5),
    "nested loops": (nested, COUNTS),
    "a slice of fixed length": (sliced, f32([2, 7, 8, 9])),
    "a slice from the end": (sliced, f32([-3, 7, 8, 9])),
    "suppression with room to spare": (suppressed, f32([0.9, 0.8, 0.5])),
    "clips": (
        lambda x: (tf.clip_by_value(x + x * x, -1, 1), tf.clip_by_value(x, -1, 1), tf.clip_by_value(x, 0, 1)),
        IMAGE,
    ),
    "a tiny vector's direction": (lambda x: tf.math.l2_normalize(x, -1), f32([[3e-8, 4e-8]])),
}


@pytest.mark.parametrize("name", CASES)
def test_it_agrees(name, tmp_path):
    function, *arrays = CASES[name]
    assert_agrees(converted(function, arrays, tmp_path / "m.tflite"), *arrays)


def test_a_transposed_convolution_of_open_size_keeps_its_bias(tmp_path):
    assert_agrees(converted(upsampled, (), tmp_path / "m.tflite", specs=[tf.TensorSpec([1, None, None, 2])]), IMAGE)


def test_a_loop_collects_its_rows(tmp_path):
    function, x = CASES["a scan of rows"]
    (loop,) = (
        n for n in assert_agrees(converted(function, [x], tmp_path / "m.tflite"), x).graph.node if n.op_type == "Loop"
    )
    assert "ScatterND" not in {node.op_type for node in loop.attribute[0].g.node}


def test_a_softmax_scales_its_operand(tmp_path):
    path = converted(tf.nn.softmax, [COUNTS], tmp_path / "m.tflite")
    assert_agrees(edited(path, lambda m: setattr(m.subgraphs[0].operators[0].builtinOptions, "beta", 2.0)), COUNTS)


@pytest.mark.parametrize("approximate", [False, True])
def test_gelu(approximate, tmp_path):
    def as_gelu(model):
        (code,), (op,) = model.operatorCodes, model.subgraphs[0].operators
        code.builtinCode, code.deprecatedBuiltinCode = schema.BuiltinOperator.GELU, 127
        op.builtinOptionsType, op.builtinOptions = schema.BuiltinOptions.GeluOptions, schema.GeluOptionsT()
        op.builtinOptions.approximate = approximate

    assert_agrees(edited(converted(tf.tanh, [IMAGE], tmp_path / "m.tflite"), as_gelu), IMAGE)


def test_two_draws_differ(tmp_path):
    path = converted(
        lambda x: tf.random.normal(tf.shape(x)) - tf.random.normal(tf.shape(x)), [WEIGHTS], tmp_path / "m.tflite"
    )
    spread = interpreted(path, [WEIGHTS])[0].std()  # TensorFlow 2.15's converter makes them one
    assert run(tf2onnx.convert.from_tflite(path)[0], [WEIGHTS])[0].std() == pytest.approx(spread, abs=0.15)


def test_a_dynamic_range_is_that_of_each_row(tmp_path):
    x = f32([[1000], [1]]) * RANDOM.uniform(0.5, 1, (2, 64)).astype(f32)
    path = converted(lambda x: tf.nn.bias_add(x @ WEIGHTS, WEIGHTS[0] * 50), [x], tmp_path / "m.tflite", "dynamic")
    (got,), (wanted,) = run(tf2onnx.convert.from_tflite(path)[0], [x]), interpreted(path, [x])
    np.testing.assert_allclose(got[1], wanted[1], atol=0.1)  # ONNX Runtime 1.32 rounds the rows once more
    np.testing.assert_allclose(got[0], wanted[0], atol=100)


def test_int8_weights_are_stored_as_uint8(tmp_path):
    def function(x):
        return (
            tf.reshape(tf.nn.relu(tf.nn.conv2d(x, WEIGHTS[:8, :8].reshape(2, 2, 2, 8), 2, "SAME")), [1, 48])
            @ WEIGHTS[:48]
        )

    path = converted(function, [IMAGE], tmp_path / "m.tflite", "int8")
    model = tf2onnx.convert.from_tflite(path)[0]
    assert {x.data_type for x in model.graph.initializer if len(x.dims) > 1} == {TensorProto.UINT8}
    assert verify(path, model, trials=4)
    with disabled("TFL_DEQUANTIZE"):
        model = tf2onnx.convert.from_tflite(path)[0]
    assert {x.data_type for x in model.graph.initializer if len(x.dims) > 1} == {TensorProto.INT8}


@pytest.mark.parametrize("block", [1, 4])
def test_sparse_weights(block, tmp_path):
    weights = WEIGHTS * np.repeat(RANDOM.random((64 // block, 64)) < 0.1, block, 0)

    def function(x):
        return x @ weights, tf.nn.conv2d(x[None, None], weights[None, None] * 2, 1, "SAME")

    path = converted(function, [WEIGHTS[:2]], tmp_path / "m.tflite", "sparse")
    assert "DENSIFY" in operators_in(path)
    assert_agrees(path, WEIGHTS[:2])


def test_tensors_without_names(tmp_path):
    def unname(model):
        for tensor in model.subgraphs[0].tensors:
            tensor.name = b""

    assert_agrees(edited(converted(lambda x: tf.tanh(x + 1) * 3, [COUNTS], tmp_path / "m.tflite"), unname), COUNTS)


def test_mediapipes_transposed_convolution(tmp_path):
    kernel, bias = WEIGHTS[:3, :8].reshape(3, 2, 2, 2).copy(), f32([1, 2, 3])
    options = struct.pack("<3i", 1, 2, 2)
    path = of_custom_op(
        "Convolution2DTransposeBias", options, [IMAGE], [kernel, bias], [(1, 8, 12, 3)], tmp_path / "m.tflite"
    )
    expected = tf.nn.conv2d_transpose(IMAGE, kernel.transpose(1, 2, 0, 3), [1, 8, 12, 3], 2) + bias
    np.testing.assert_allclose(run(tf2onnx.convert.from_tflite(path)[0], [IMAGE])[0], expected, atol=1e-5)


@pytest.mark.parametrize("mode", [{}, {"max_classes_per_detection": 2}, {"use_regular_nms": True}], ids=str)
def test_detections(mode, tmp_path):
    options = {"max_detections": 4, "max_classes_per_detection": 1, "num_classes": 2, "detections_per_class": 4}
    options |= {"nms_score_threshold": 0.5, "nms_iou_threshold": 0.5, **{f"{x}_scale": 5.0 for x in "yxhw"}, **mode}
    anchors = f32([[0.5, 0.5, 1, 1], [0.5, 0.6, 1, 1], [5, 5, 1, 2], [9, 9, 1, 1]])
    fed = (
        RANDOM.normal(size=(1, 4, 4)).astype(f32) / 9,
        f32([[[1, 0.9, 0.8], [0, 0.1, 0.7], [0, 0.2, 0.5], [1, 0.1, 0]]]),
    )
    each = options["max_classes_per_detection"]
    shapes = [(1, 4 * each, 4), (1, 4 * each), (1, 4 * each), (1,)]
    path = of_custom_op(
        "TFLite_Detection_PostProcess", flexbuffers.Dumps(options), fed, [anchors], shapes, tmp_path / "m.tflite"
    )
    (*got, count), (*wanted, true_count) = run(tf2onnx.convert.from_tflite(path)[0], fed), interpreted(path, fed)
    assert (count, [x.shape for x in got]) == (true_count, [x.shape for x in wanted])
    for ours, theirs in zip(got, wanted):  # TFLite leaves the rest as it finds it
        np.testing.assert_allclose(ours[0, : int(count[0]) * each], theirs[0, : int(count[0]) * each], atol=1e-5)
    assert verify(path, tf2onnx.convert.from_tflite(path)[0], inputs={"tensor_0": fed[0], "tensor_1": fed[1]})


def test_state_and_custom_ops_are_refused(tmp_path):
    path = of_custom_op("Mine", b"", [COUNTS], [], [(4,)], tmp_path / "m.tflite")
    with pytest.raises(Error, match="TFL_Mine at 'tensor_1'"):
        tf2onnx.convert.from_tflite(path)

    def as_state(model):
        model.subgraphs[0].inputs, model.subgraphs[0].tensors[0].isVariable = [], True

    with pytest.raises(Error, match="keeps state"):
        tf2onnx.convert.from_tflite(edited(path, as_state))


def test_a_file_that_tflite_cannot_run_is_tried_alone(tmp_path, monkeypatch):
    monkeypatch.delenv("TF2ONNX_FLOORDIV_TRIAL")
    path = of_custom_op("Mine", b"", [COUNTS], [], [(4,)], tmp_path / "m.tflite")

    def as_tanh(ctx, node, name, args):
        node.type = "Tanh"

    model, _ = tf2onnx.convert.from_tflite(path, custom_op_handlers={"TFL_Mine": (as_tanh, [])})
    assert verdict_of(model) == "not judged: the file runs, but its source cannot be run beside it"
    with pytest.raises(Error, match="lacks an operator"):
        verify(path, model)


@pytest.mark.parametrize(("size", "cause"), [(3, "is not a TFLite model"), (90, "cut short")])
def test_a_bad_file(size, cause, tmp_path):
    path = Path(converted(tf.tanh, [COUNTS], tmp_path / "m.tflite"))
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(Error, match=cause):
        tf2onnx.convert.from_tflite(str(path))
