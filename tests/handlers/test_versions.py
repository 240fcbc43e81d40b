import logging

import pytest
import tensorflow as tf
import tf2onnx
from child import run
from helpers import SAVED, as_lists, cli, export, frozen, ints, operators, python, stamp
from version_2 import ROWS, V2, f32

import tf2onnx_floordiv
from tf2onnx_floordiv import OPSET, Error

_, GUARDED, INPUTS, RIGHT = ROWS["guarded sqrt"]


def version(model):
    return {entry.key: entry.value for entry in model.metadata_props}.get("tf2onnx_floordiv.opset")


def test_the_import_switches_it_on_and_yields_to_the_environment_and_that_to_the_call():
    script = """
import os, tf2onnx_floordiv.v2, tensorflow as tf, tf2onnx, onnx
for setting, named in [("", 0), ("1", 0), ("1", 2), ("2", 1), ("", 1), ("0", 2)]:
    os.environ["TF2ONNX_FLOORDIV"] = setting
    extra = [onnx.helper.make_opsetid("tf2onnx_floordiv", named)] if named else None
    function = tf.function(lambda x: x % 60., autograph=False)
    model, _ = tf2onnx.convert.from_function(function, [tf.TensorSpec([None])], extra_opset=extra)
    print([entry.value for entry in model.metadata_props][1:], model.graph.node[0].op_type, end="; ")
"""
    assert python("-c", script).stdout == "['2'] Mod; ['1'] Div; ['2'] Mod; ['1'] Div; ['1'] Div; [] Div; "


@pytest.mark.parametrize(
    ("flags", "environment"),
    [(["--extra_opset", "tf2onnx_floordiv:2"], None), pytest.param([], "2", marks=pytest.mark.slow)],
)
def test_tf2onnxs_own_command(flags, environment, tmp_path):
    flags = ["--saved-model", SAVED / "guarded_sqrt", "--output", tmp_path / "model.onnx", *flags]
    result = python("-m", "tf2onnx.convert", *flags, TF2ONNX_FLOORDIV=environment)
    assert "tf2onnx_floordiv: replaced 1 operation with version 2: 1 SelectV2\n" in result.stderr
    assert as_lists(run(tmp_path / "model.onnx", INPUTS)) == [RIGHT]


def test_our_command(tmp_path):
    flags = ["--saved-model", SAVED / "guarded_sqrt", "--output", tmp_path / "model.onnx", "--verify"]
    assert cli("convert", *flags, "--extra_opset", "tf2onnx_floordiv:2")[0] == 0
    assert cli("convert", *flags)[0] == 1


def test_the_model_says_which_version_made_it():
    one, two = export(GUARDED, *INPUTS), export(GUARDED, *INPUTS, **V2)
    assert (version(one), version(two)) == ("1", "2")
    assert stamp(one) == stamp(two) == tf2onnx_floordiv.__version__
    assert "tf2onnx_floordiv" not in [opset.domain for opset in two.opset_import]
    assert not export(GUARDED, *INPUTS, stock=True, **V2).metadata_props


def test_unclear_versions_are_errors(monkeypatch):
    with pytest.raises(Error, match="two versions"):
        export(GUARDED, *INPUTS, extra_opset=[OPSET, *V2["extra_opset"]])
    monkeypatch.setenv("TF2ONNX_FLOORDIV", "3")
    with pytest.raises(Error, match="or 2 for version 2, not '3'"):
        export(GUARDED, *INPUTS)


def test_the_log_line_counts_by_operation(caplog):
    with caplog.at_level(logging.INFO, "tf2onnx_floordiv"):
        export(lambda x, a: (GUARDED(x) % 2.0, a % 3, a // 2, a < 5), f32([1]), ints(1), **V2)
    assert (
        "tf2onnx_floordiv: replaced 4 operations with version 2: 1 FloorDiv, 2 FloorMod, 1 SelectV2" in caplog.messages
    )


@pytest.mark.parametrize(
    ("row", "opset", "needed"),
    [
        ("guarded sqrt", 8, 9),
        ("greater", 7, 9),
        ("argsort", 10, 11),
        ("one_hot", 8, 9),
        ("float mod", 9, 10),
        ("range", 10, 11),
        ("segment_mean", 10, 11),
        ("right_shift", 10, 11),
    ],
)
def test_an_opset_that_is_too_low_keeps_stocks_nodes_and_warns(row, opset, needed, caplog):
    _, function, inputs, _ = ROWS[row]
    assert operators(export(function, *inputs, opset=opset, **V2)) == operators(
        export(function, *inputs, opset=opset, stock=True)
    )
    assert sum(f"needs opset {needed} or newer, not {opset}" in message for message in caplog.messages) == 1


def test_inside_tensorflow_1_control_flow():
    tf.compat.v1.disable_control_flow_v2()
    try:
        graph, names = frozen(
            lambda x: tf.while_loop(lambda i, x: i < 1, lambda i, x: (i + 1, GUARDED(x)), (0, x))[1],
            tf.TensorSpec([None]),
        )
    finally:
        tf.compat.v1.enable_control_flow_v2()
    model = tf2onnx.tfonnx.process_tf_graph(graph, **names, **V2).make_model("")
    assert as_lists(run(model, INPUTS)) == [RIGHT]
