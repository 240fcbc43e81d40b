"""What an export says of itself, and the ways to leave an op to tf2onnx."""

import logging

import numpy as np
import onnx
import pytest
import tensorflow as tf
import tf2onnx
from cases import ROWS, f32
from child import run
from helpers import as_lists, export, frozen, ints, operators, save
from sampling import sampled

from tf2onnx_floordiv import Error, audit, disabled, verify

_, GUARDED, INPUTS, RIGHT = ROWS["guarded sqrt"]
TENSORFLOWS = {"SignBit": "Bitcast,BitwiseAnd,Less", "RealFourier": "RFFT,Real", "ComplexMagnitude": "RFFT,ComplexAbs"}


def metadata(model):
    return {entry.key: entry.value for entry in model.metadata_props}


def mixed(x, a):
    return GUARDED(x), a // 2, a % 2


def answers(model):
    root, quotient, remainder = run(model, [f32([-1]), ints(-3)])
    return [bool(np.isfinite(root).all()), quotient.tolist() == [-2], remainder.tolist() == [1]]


def test_the_log_line_counts_by_operation(caplog):
    with caplog.at_level(logging.INFO, "tf2onnx_floordiv"):
        model = export(lambda x, a: (GUARDED(x) % 2.0, a % 3, a // 2, a + 5), f32([1]), ints(1))
    assert "tf2onnx_floordiv: replaced 4 operations: 1 FloorDiv, 2 FloorMod, 1 SelectV2;" in caplog.text
    assert metadata(model).keys() == {"tf2onnx_floordiv", "tf2onnx_floordiv.trial"}


def test_named_ops_are_left_to_tf2onnx_and_recorded(monkeypatch, caplog):
    with disabled("selectv2"):
        assert answers(export(mixed, f32([1]), ints(1))) == [False, True, True]
        with disabled(" FloorDiv "):
            assert answers(export(mixed, f32([1]), ints(1))) == [False, False, True]
        monkeypatch.setenv("TF2ONNX_FLOORDIV_SKIP", " FLOORMOD , resizebicubic,")
        model = export(mixed, f32([1]), ints(1))
    assert answers(model) == [False, True, False]
    assert metadata(model)["tf2onnx_floordiv.skipped"] == "FloorMod,ResizeBicubic,SelectV2"
    assert "1 FloorDiv; skipped FloorMod, ResizeBicubic, SelectV2; " in caplog.text
    monkeypatch.delenv("TF2ONNX_FLOORDIV_SKIP")
    assert answers(export(mixed, f32([1]), ints(1))) == [True, True, True]


def test_naming_an_op_does_not_switch_the_plugin_back_on():
    with disabled(), disabled("SelectV2"):
        assert not metadata(export(mixed, f32([1]), ints(1)))


@pytest.mark.parametrize("name", ["Where2", "", "tf.where", "SignBit", ["SelectV2"]], ids=repr)
def test_a_name_that_is_no_op_is_an_error(name):
    with pytest.raises(Error, match=r"no TensorFlow op|not a list"), disabled(name):
        pass


@pytest.mark.parametrize("row", sampled(ROWS, *list(ROWS)[::3]))
def test_skipping_gives_stocks_nodes(row, monkeypatch):
    op, function, inputs, _ = ROWS[row]
    monkeypatch.setenv("TF2ONNX_FLOORDIV_SKIP", TENSORFLOWS.get(op, op))
    assert operators(export(function, *inputs)) == operators(export(function, *inputs, stock=True))


@pytest.mark.parametrize("op", ["FloorDiv", "FloorMod"])
def test_a_skipped_division_is_not_taken_for_corrected(op, tmp_path):
    function = tf.function(lambda a: (a // 3, a % 3))
    with disabled(op):
        path = save(export(function, ints(1)), tmp_path / "model.onnx")
    report = audit(path)
    assert sorted(finding.status for finding in report.findings) == ["at_risk", "safe"]
    assert f"left to tf2onnx: {op}." in report.notes[0]
    assert verify(function, path).difference.origin.cure == f"export with the plugin, and do not skip {op}"


@pytest.mark.parametrize(
    ("row", "ops"),
    [
        ("magnitude", ["RFFT", "ComplexAbs"]),
        ("sign bit", ["Bitcast"]),
        ("sign bit", ["Less"]),
        ("guarded sqrt", ["SelectV2"]),
        ("casts", ["Cast"]),
        ("nearest", ["ResizeNearestNeighbor"]),
    ],
)
def test_the_users_handler_wins(row, ops):
    _, function, inputs, _ = ROWS[row]
    domain = onnx.helper.make_opsetid("com.example", 1)  # so that what is left of an idiom may stay
    model = export(function, *inputs, custom_ops=dict.fromkeys(ops, domain.domain), extra_opset=[domain])
    assert {node.op_type for node in model.graph.node if node.domain == "com.example"} == set(ops)


@pytest.mark.parametrize("op", ["ResizeArea", "NonMaxSuppressionV5"])
def test_an_op_that_the_user_took_over_is_neither_warned_of_nor_refused(op, monkeypatch):
    def function(x):
        if op == "ResizeArea":
            return tf.image.resize(x, [1, 2], "area")
        return tf.image.non_max_suppression_with_scores(x[0, 0], x[0, 0, :, 0], 2, soft_nms_sigma=0.5)

    monkeypatch.setenv("TF2ONNX_FLOORDIV_STRICT", "1")
    assert op in operators(export(function, np.ones((1, 1, 1, 4), f32), custom_ops={op: "com.example"}))


@pytest.mark.parametrize(
    ("row", "opset", "needed"),
    [
        ("guarded sqrt", 8, 9),
        ("argsort", 10, 11),
        ("one_hot", 8, 9),
        ("float mod", 9, 10),
        ("range", 10, 11),
    ],
)
def test_an_opset_that_is_too_low_keeps_stocks_nodes_and_warns(row, opset, needed, caplog):
    _, function, inputs, _ = ROWS[row]
    assert operators(export(function, *inputs, opset=opset)) == operators(
        export(function, *inputs, opset=opset, stock=True)
    )
    assert sum(f"needs opset {needed} or newer, not {opset}" in message for message in caplog.messages) == 1


def test_an_opset_that_is_too_low_for_stock_too_is_an_error():
    _, function, inputs, _ = ROWS["buckets"]
    with pytest.raises(Error, match="an exact Bucketize of this type needs opset 11 or newer, not 10"):
        export(function, *inputs, opset=10)


def test_inside_tensorflow_1_control_flow():
    tf.compat.v1.disable_control_flow_v2()
    try:
        graph, names = frozen(
            lambda x: tf.while_loop(lambda i, x: i < 1, lambda i, x: (i + 1, GUARDED(x)), (0, x))[1],
            tf.TensorSpec([None]),
        )
    finally:
        tf.compat.v1.enable_control_flow_v2()
    model = tf2onnx.tfonnx.process_tf_graph(graph, **names).make_model("")
    assert as_lists(run(model, INPUTS)) == [RIGHT]
