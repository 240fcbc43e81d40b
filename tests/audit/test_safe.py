"""What audit passes is right, and what was right stays right after repair."""

import random

import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf
from child import run
from helpers import INTEGERS, RENAMINGS, as_lists, export, in_tensorflow, ints, operand_pairs, save, unnamed, workaround
from sampling import sampled

from tf2onnx_floordiv import Error, audit, repair

A, B, LEAST = ints(-7, 7, -1), ints(3, -3, 5), ints(-(2**31))


def answers(model, inputs):
    """For each output; None where the runtime fails."""
    try:
        return as_lists(run(model, dict(zip("abc", inputs))))
    except RuntimeError:
        return [None] * len(model.graph.output)


def mended(model, tmp_path):
    repair(save(model, tmp_path / "old.onnx"), tmp_path / "new.onnx")
    return onnx.load(str(tmp_path / "new.onnx"))


def negative_branch(a, b):
    return -abs(a) // abs(b) - tf.cast(tf.not_equal(abs(a) % abs(b), 0), tf.int32)


def lookalike(a, b):
    return tf.where(a + b >= 5, a // b, negative_branch(a, b))


# The function, its inputs, the options of the export, and whether repair mends it unasked.
WRONG = {
    "1 % size": (lambda a: 1 % tf.shape(a)[0], [A], {}, True),
    "1 // size * a": (lambda a: 1 // tf.shape(a)[0] * a, [A], {}, True),
    "unsigned 1 % b": (lambda a: 1 % tf.cast(tf.cast(a, tf.uint8), tf.int32), [B], {}, True),
    "a // -1": (lambda a: a // -1, [LEAST], {}, True),
    "a % -1": (lambda a: a % -1, [LEAST], {}, True),
    "truncatediv by -1": (lambda a, b: tf.truncatediv(a, b), [LEAST, ints(-1)], {}, True),
    "float truncatediv": (lambda a: tf.truncatediv(a, 2.0), [np.float32([-7, 7])], {}, True),
    "rs6": (lambda a: a // 2, [A], {"target": ["rs6"]}, False),
    "rs6 remainder": (lambda a, b: a % b, [A, B], {"target": ["rs6"]}, False),
    "rs6 named": (lambda a: tf.math.floordiv(a, 2, name="half"), [A], {"target": ["rs6"]}, False),
    "rs5 remainder": (lambda a, b: a % b, [A, B], {"target": ["rs5"]}, False),
    "named Div": (lambda a: tf.math.floordiv(a, 3, name="Div"), [A], {}, False),
    "named as tf2onnx's": (lambda a: tf.math.floordiv(a, 3, name="frames__2"), [A], {}, False),
    "named as truncating": (lambda a: tf.math.floordiv(a, 3, name="truncate_div"), [A], {}, False),
    "another condition": (lookalike, [A, B], {}, False),
    "ragged range": (lambda a, b: tf.ragged.range(a, b, 2).flat_values, [ints(5, 0), ints(4, 3)], {}, False),
}


@pytest.mark.parametrize("name", WRONG)
@pytest.mark.slow
def test_a_wrong_export_does_not_pass(name, tmp_path):
    function, inputs, options, is_mended = WRONG[name]
    stock, right = export(function, *inputs, stock=True, **options), as_lists(in_tensorflow(function, *inputs))
    assert answers(stock, inputs) != right
    assert not audit(save(stock, tmp_path / "stock.onnx"))
    assert (answers(mended(stock, tmp_path), inputs) == right) == is_mended
    assert audit(tmp_path / "new.onnx").ok == is_mended
    assert audit(save(export(function, *inputs, **options), tmp_path / "ours.onnx"))


def test_what_the_offline_optimizer_leaves_of_a_remainder(tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    model = export(lambda b: 1 % b, B, stock=True).SerializeToString()
    onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    (finding,) = audit(tmp_path / "optimized.onnx").findings
    assert (finding.status, "optimizer left" in finding.reason) == ("unclear", True)
    with pytest.raises(Error, match="will not change"):
        repair(tmp_path / "optimized.onnx", tmp_path / "new.onnx", nodes=[finding.node])


@pytest.mark.parametrize("opset", [7, 11, 15])
def test_the_workaround_under_its_own_condition_passes(opset, tmp_path):
    assert audit(save(export(workaround, A, B, stock=True, opset=opset), tmp_path / "model.onnx"))


@pytest.mark.parametrize(
    ("condition", "picks_plain"),
    [
        (lambda product: tf.less_equal(0, product), True),
        (lambda product: product < 0, False),
        (lambda product: tf.greater(0, product), False),
        (lambda product: product >= 1, None),
    ],
)
def test_each_spelling_of_its_condition(condition, picks_plain, tmp_path):
    for is_plain_first in (True, False):

        def function(a, b, order=1 if is_plain_first else -1):
            return tf.where(condition(b * a), *[a // b, negative_branch(a, b)][::order])

        assert audit(save(export(function, A, B, stock=True), tmp_path / "m.onnx")).ok == (
            picks_plain is is_plain_first
        )


@pytest.mark.parametrize(
    "branch",
    [
        lambda a, b: -abs(a + 1) // abs(b) - tf.cast(tf.not_equal(abs(a) % abs(b), 0), tf.int32),
        lambda a, b: -abs(a) // abs(b) - tf.cast(tf.not_equal(a - b, 0), tf.int32),
    ],
)
def test_another_formula_under_its_condition_does_not_pass(branch, tmp_path):
    model = export(lambda a, b: tf.where(a * b >= 0, a // b, branch(a, b)), A, B, stock=True)
    assert "compensated" not in {finding.status for finding in audit(save(model, tmp_path / "m.onnx")).findings}


def test_floats_that_are_divided_and_cast_are_no_finding(tmp_path):
    def function(a):
        return tf.cast(tf.cast(a, tf.float32) / 2.5, tf.int32), tf.cast(a, tf.float32) // 2.5, a / 3

    assert not audit(save(export(function, A, stock=True), tmp_path / "model.onnx")).findings


DIVISIONS = [lambda x, y: x // y, lambda x, y: x % y, tf.truncatediv, lambda x, y: x // y * y + x % y]
JOINS = [tf.add, tf.subtract, tf.maximum, lambda x, y: x * 2 - y]
INPUTS = [
    [ints(-7, 7, -1, -61, 9), ints(3, -3, 5, 2, 4)],
    [ints(*range(-5, 0), *range(1, 7)), ints(4)],
    [ints(-(2**31), 2**31 - 1), ints(-1)],
]


def drawn(seed):
    """One to three outputs, whose divisions share a few operands."""

    def function(a, b):
        choose = random.Random(seed).choice
        dividends, divisors = [a, choose([a, -a, tf.size(a) - 6, a * 0 + 1])], [choose([b, 3]), choose([b, -3, 60])]

        def tree(depth):
            if depth and choose([0, 1]):
                return choose(JOINS)(tree(depth - 1), tree(depth - 1))
            return choose(DIVISIONS)(tree(0) if depth and not choose(range(4)) else choose(dividends), choose(divisors))

        return [tree(2) + 0 * b for _ in range(choose([1, 1, 2, 3]))]

    return function


@pytest.mark.parametrize("seed", sampled(range(40), *range(3)))
@pytest.mark.slow
def test_nothing_right_turns_wrong_and_nothing_wrong_audits_clean(seed, tmp_path):
    function = drawn(seed)
    expected = [as_lists(in_tensorflow(function, *inputs)) for inputs in INPUTS]

    def right_outputs(model):
        found = [answers(model, inputs) for inputs in INPUTS]
        return {i for i in range(len(expected[0])) if all(x[i] == y[i] for x, y in zip(found, expected))}

    for opset in (12, 15, 15):  # which name survives a merge varies
        stock = export(function, A, B, stock=True, opset=opset)
        report = repair(save(stock, tmp_path / "old.onnx"), tmp_path / "new.onnx")
        before, after = right_outputs(stock), right_outputs(onnx.load(str(tmp_path / "new.onnx")))
        assert before <= after
        assert len(before) == len(expected[0]) or not audit(tmp_path / "old.onnx")
        assert len(after) == len(expected[0]) or not report
        left = [(x.node, x.status) for x in audit(tmp_path / "new.onnx").findings if x.status != "safe"]
        assert left == [(x.node, x.status) for x in report.unresolved]


@pytest.mark.parametrize("opset", sampled([7, 8, 9, 12, 15], 15))
@pytest.mark.parametrize("dtype", sampled(INTEGERS, "int8", "int64", "uint16"))
def test_repair_leaves_a_renamed_export_of_the_plugin_as_it_is(dtype, opset, tmp_path):
    a, truncating = np.ones(3, dtype), [tf.truncatediv] + [tf.truncatemod] * (dtype in ("int32", "int64"))
    for uses in ([lambda x, y: x // y], [lambda x, y: x % y], truncating):
        model = export(
            lambda *x, uses=uses: [
                use(tf.convert_to_tensor(p, dtype), q) for use in uses for p, q in operand_pairs(*x[:3])
            ],
            *(a, a, np.ones((3, 3), np.float32)),
            opset=opset,
        )
        for name in RENAMINGS:
            assert repair(save(unnamed(model, name), tmp_path / "old.onnx"), tmp_path / "new.onnx").changed == ()
