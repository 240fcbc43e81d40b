"""What audit passes is right, and what was right stays right after repair."""

import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf
from child import run
from helpers import INTEGERS, RENAMINGS, as_lists, export, in_tensorflow, ints, operand_pairs, save, unnamed, workaround
from hypothesis import given, settings
from hypothesis import strategies as st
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
    "another condition": (lookalike, [A, B], {}, False),
    "ragged range": (lambda a, b: tf.ragged.range(a, b, 2).flat_values, [ints(5, 0), ints(4, 3)], {}, False),
}


@pytest.mark.parametrize("name", WRONG)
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


STEPS = {
    "+": tf.add,
    "-": tf.subtract,
    "*": tf.multiply,
    "//": lambda x, y: x // y,
    "%": lambda x, y: x % y,
    "max": tf.maximum,
    "abs": lambda x, y: abs(x),
    "neg": lambda x, y: -x,
}
LEAVES = st.sampled_from(["a", "b", "size", "size", 1, 1, -1, 2, 3, -3, 8])
TREES = st.recursive(
    LEAVES, lambda inner: st.tuples(st.sampled_from([*STEPS, "//", "%"]), inner, inner), max_leaves=5
).filter(
    lambda tree: any(name in str(tree) for name in ("'a'", "'b'", "size")) and ("//" in str(tree) or "%" in str(tree))
)
INPUTS = [
    [ints(-7, 7, -1), ints(3, -3, 5)],
    [ints(9), ints(2)],
    [ints(*range(-5, 0), *range(1, 7)), ints(4)],
    [ints(-(2**31), 2**31 - 1), ints(-1)],
]


def evaluate(tree, a, b):
    if isinstance(tree, tuple):
        return STEPS[tree[0]](evaluate(tree[1], a, b), evaluate(tree[2], a, b))
    return {"a": a, "b": b, "size": tf.shape(a)[0]}[tree] if isinstance(tree, str) else tf.constant(tree)


@pytest.mark.slow
@settings(max_examples=120)
@given(st.lists(TREES, min_size=1, max_size=2), st.sampled_from([12, 15]))
def test_random_integer_graphs(tmp_path_factory, trees, opset):
    def function(a, b):
        return [evaluate(tree, a, b) + 0 * b for tree in trees]

    cases = []
    for inputs in INPUTS:
        try:
            cases.append((inputs, as_lists(in_tensorflow(function, *inputs))))
        except tf.errors.InvalidArgumentError:  # a division by zero
            continue
    if not cases:
        return
    folder = tmp_path_factory.mktemp("graph")
    stock = export(function, A, B, stock=True, opset=opset)
    passes, new = audit(save(stock, folder / "stock.onnx")).ok, mended(stock, folder)
    left = {finding.status for finding in audit(folder / "new.onnx").findings}
    assert "at_risk" not in left
    for inputs, right in cases:
        before, after = answers(stock, inputs), answers(new, inputs)
        assert before == right or not passes
        assert after == right or "unclear" in left
        # Where stock ran, an output that was right stays right, whatever is left unclear in the others.
        assert all(y == z for x, y, z in zip(before, after, right) if x == z)


@pytest.mark.parametrize("opset", sampled([7, 8, 9, 12, 15], 15))
@pytest.mark.parametrize("dtype", INTEGERS)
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
