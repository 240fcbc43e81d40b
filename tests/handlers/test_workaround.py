"""The known workaround stands for a // b: in an export, in audit and in repair."""

import numpy as np
import pytest
import tensorflow as tf
from child import run
from helpers import as_lists, export, in_tensorflow, operators, save, stock_answer, workaround
from sampling import sampled

from tf2onnx_floordiv import audit, repair

A, B = (x.ravel() for x in np.meshgrid(np.arange(-7, 8), [-3, -1, 1, 2, 3]))
FORMS = {"whole": workaround, "collapsed": lambda a, b: workaround(a, b, lambda remainder: True)}
# Each is a function of a division and two inputs.
USES = {
    "fed": lambda divide, a, b: divide(a, b),
    "by a constant": lambda divide, a, b: divide(a, -3) + b,
    "by one": lambda divide, a, b: divide(a, 1) + b,
    "by a vector": lambda divide, a, b: divide(a, B.astype(a.dtype.name)) + b,
    "of a constant": lambda divide, a, b: divide(tf.constant(-6, a.dtype), b) + a,
    "of one": lambda divide, a, b: divide(tf.constant(1, a.dtype), b) + a,
    "two ceilings of a size": lambda divide, a, b: -divide(divide(-tf.size(a, a.dtype) - 3, 2), 3) + b,
    "in a branch": lambda divide, a, b: tf.cond(b[0] < 0, lambda: -divide(-a, b), lambda: a),
    "beside its own parts": lambda divide, a, b: divide(a, b) + 100 * (a // b) + 1000 * (-abs(a) // abs(b)),
}


def model_and_meaning(form, use, dtype, **options):
    inputs = [A.astype(dtype), B.astype(dtype)]
    model = export(lambda a, b: USES[use](FORMS[form], a, b), *inputs, **options)
    return model, inputs, as_lists(in_tensorflow(lambda a, b: USES[use](tf.math.floordiv, a, b), *inputs))


@pytest.mark.parametrize(("dtype", "options"), [("int32", {"opset": 7}), ("int32", {}), ("int64", {})], ids=str)
@pytest.mark.parametrize("use", sampled(USES, next(iter(USES))))
@pytest.mark.parametrize("form", FORMS)
def test_it_is_exported_as_a_division_with_advice(form, use, dtype, options, caplog, tmp_path):
    model, inputs, right = model_and_meaning(form, use, dtype, **options)
    assert as_lists(run(model, inputs)) == right
    assert "Remove the workaround and write a // b (in RETURNN, set onnx_export=False)" in caplog.text
    assert {finding.status for finding in audit(save(model, tmp_path / "model.onnx")).findings} <= {"safe"}


def test_nothing_of_it_is_left():
    inputs = [np.int32([1])] * 2
    assert operators(export(workaround, *inputs)) == operators(export(lambda a, b: a // b, *inputs))


def test_with_transposes_that_tf2onnx_moves():
    x = np.arange(-60, 60, dtype=np.int32).reshape(2, 3, 4, 5)
    model = export(lambda x: tf.transpose(workaround(tf.transpose(x, [0, 2, 3, 1]), 3), [0, 3, 1, 2]), x)
    assert as_lists(run(model, [x])) == [(x // 3).tolist()]


@pytest.mark.parametrize("use", sampled(USES, next(iter(USES))))
@pytest.mark.parametrize("form", FORMS)
def test_stocks_export_passes_audit_only_if_it_is_right_and_repair_mends_it(form, use, tmp_path):
    model, inputs, right = model_and_meaning(form, use, "int32", stock=True)
    was_right = stock_answer(lambda a, b: USES[use](FORMS[form], a, b), inputs) == right
    assert audit(save(model, tmp_path / "old.onnx")).ok == was_right
    if not (report := repair(tmp_path / "old.onnx", tmp_path / "new.onnx")):
        assert use == "beside its own parts"  # which tf2onnx merges, so that their names prove nothing
        assert repair(tmp_path / "old.onnx", tmp_path / "new.onnx", nodes=[x.node for x in report.unresolved])
    assert as_lists(run(tmp_path / "new.onnx", inputs)) == right
    assert audit(tmp_path / "new.onnx")


def test_the_collapsed_form_has_a_witness(tmp_path):
    model, *_ = model_and_meaning("collapsed", "fed", "int32", stock=True)
    (finding,) = audit(save(model, tmp_path / "old.onnx"), confirm=True, inputs={"a": [-6], "b": [3]}).findings
    assert (finding.expression, finding.witness.operands, finding.witness.repaired) == ("a // b", (-6, 3), -2)


def step(a, b):
    return tf.cast(tf.not_equal(abs(a) % abs(b), 0), tf.int32)


@pytest.mark.parametrize(
    ("function", "is_warned_of"),
    [
        (lambda a, b: -abs(a) // abs(b) - 1, False),
        (lambda a, b: tf.where(a > 0, a // b, -a // b - 1), False),
        (lambda a, b: tf.where(a * b >= 0, a // b, -(abs(a) // abs(b))), False),
        (lambda a, b: tf.where(a * b >= 0, a // b, -(abs(a) // abs(b)) - 1), False),
        (lambda a, b: tf.where(a * b >= 0, a // b, -abs(a) // abs(b) + step(a, b)), False),
        (lambda a, b: tf.where(a * b >= 0, a // b, -abs(a) // abs(b) - step(a + 1, b)), False),
        (lambda a, b: tf.where(a * b >= 0, a % b, -abs(a) // abs(b) - step(a, b)), False),
        (lambda a, b: tf.where(a + b >= 0, a // b, -abs(a) // abs(b) - step(a, b)), True),
    ],
)
def test_any_other_formula_is_exported_as_tensorflow_computes_it(function, is_warned_of, caplog, tmp_path):
    inputs = [np.int32(A), np.int32(B)]
    model = export(function, *inputs)
    assert as_lists(run(model, inputs)) == as_lists(in_tensorflow(function, *inputs))
    assert ("workaround" in caplog.text) == is_warned_of
    assert audit(save(model, tmp_path / "model.onnx"))
