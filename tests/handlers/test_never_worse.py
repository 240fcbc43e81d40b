"""What stock's export does right, ours does too."""

import logging

import numpy as np
import pytest
import tensorflow as tf
from child import run
from helpers import (
    as_lists,
    assert_exact,
    assert_same,
    export,
    in_tensorflow,
    ints,
    operators,
    save,
    with_default,
)

from tf2onnx_floordiv import audit, repair

# The function of an input and a default, the default, the input, what is fed for the default, and the answer.
DEFAULTS = {
    "borrowed as a zero": (
        lambda a, d: a // tf.size(a[:2]) // (a * 0 + 1) + d,
        ints(0)[0],
        [7, 8, 9],
        100,
        [103, 104, 104],
    ),
    "trusted for its sign": (lambda a, d: a // d, ints(2)[0], [7, -7, 6], -2, [-4, 3, -3]),
    "widened and deleted": (lambda a, d: a // d, np.int16(2), [20, -20], 3, [6, -7]),
    "a dividend": (lambda a, d: d // 3 + a, ints(6, 7, 8), [0, 0, 0], [-7, 7, -1], [-3, 2, -1]),
}


@pytest.mark.parametrize("opset", [7, 8, 9, 15])
@pytest.mark.parametrize("name", DEFAULTS)
def test_a_default_that_can_be_fed_is_no_constant(name, opset, tmp_path):
    function, default, a, fed, right = DEFAULTS[name]
    feeds = {"a:0": np.array(a, default.dtype), "d:0": np.array(fed, default.dtype)}
    assert as_lists(run(with_default(function, default, opset), feeds)) == [right]
    stock = save(with_default(function, default, opset, stock=True), tmp_path / "stock.onnx")
    assert not audit(stock)
    repair(stock, tmp_path / "repaired.onnx")
    assert as_lists(run(tmp_path / "repaired.onnx", feeds)) == [right]


def test_the_constants_that_opset_8_lists_as_inputs_are_still_known(tmp_path):
    model = with_default(lambda a, d: (tf.size(a) + 3) // 4 + d, ints(0)[0], 8, stock=True)
    assert len(model.graph.input) > 2
    assert audit(save(model, tmp_path / "stock.onnx"))


def warnings(caplog):
    return [r.getMessage() for r in caplog.records if r.name == "tf2onnx_floordiv" and r.levelno == logging.WARNING]


@pytest.mark.parametrize("target", ["rs5", "rs6"])
def test_a_target_that_cannot_be_honoured_gets_one_line(target, caplog):
    export(lambda a: a + a, ints(1), target=[target])
    assert warnings(caplog) == []
    assert_exact(lambda a: (a // 2, a % 3), ints(-7), target=[target])
    (message,) = warnings(caplog)
    assert f"cannot honour target {target}" in message


def test_a_compiled_function_is_inlined(tmp_path):
    kernel = tf.Variable(np.arange(24, dtype=np.float32).reshape(3, 2, 4))
    grouped = tf.function(lambda x: tf.nn.conv1d(x, kernel, 1, "SAME") // 7, jit_compile=True, autograph=False)

    def function(x):
        return grouped(x), grouped(x + 1)

    x, spec = np.ones((1, 5, 4), np.float32), tf.TensorSpec([None, None, 4])
    assert any("PartitionedCall" in op_type for op_type in operators(export(function, spec, stock=True)))
    assert as_lists(run(export(function, spec), [x])) == [y.numpy().tolist() for y in function(x)]


def in_a_branch(function, *constants):
    def model(p):
        captured = list(map(tf.constant, constants))
        return tf.cond(p, lambda: function(*captured), lambda: captured[0])

    return model


def padding_in_a_branch(p, x):
    n = tf.shape(x)[1]
    return tf.cond(p, lambda: -n % 4, lambda: n)


COMPILED = tf.function(lambda a: a // 3, jit_compile=True, autograph=False)
TRUE, EYE, f32 = np.array(True), np.eye(3, dtype=np.float32), np.float32
ROWS = [np.array([True, False, True]), EYE + 2, EYE]


def shapeless(dtype):
    return tf.TensorSpec(None, dtype)


# The function, its inputs, and how they are declared if not with open sizes.
SURROUNDINGS = {
    "two constants in a branch": (in_a_branch(lambda a, b: a % b, 1, 3), [TRUE], None),
    "their quotient, multiplied": (in_a_branch(lambda a, b: a // b * 7, 1, 3), [TRUE], None),
    "a one that the runtime finds": (in_a_branch(lambda a, b: a * a % b, 1, 3), [TRUE], None),
    "a fixed size in a branch": (
        padding_in_a_branch,
        [TRUE, np.ones((2, 7), f32)],
        [TRUE, tf.TensorSpec([None, 7])],
    ),
    "narrowed, without a shape": (lambda x: tf.cast(x, tf.int16) // 2, [ints(4, 9)], [shapeless("int32")]),
    "a compiled call alone": (lambda a: COMPILED(a), [ints(-7)], None),
    "casts, without a shape": (lambda x: tf.cast(tf.cast(x * 255, tf.uint8), f32), [f32([0, 1])], [shapeless(f32)]),
    "rows, without a shape": (lambda *x: tf.compat.v1.where(*x), ROWS, [shapeless("bool"), EYE, EYE]),
    "rows of integers": (
        lambda c, *x: tf.compat.v1.where(c, *(tf.cast(y, tf.int32) for y in x)),
        ROWS,
        [shapeless("bool"), EYE, EYE],
    ),
    "a band, without a shape": (lambda x: tf.linalg.band_part(x, 0, 1), [EYE + 1], [shapeless(f32)]),
    "empty segment ids": (
        lambda *x: tf.math.unsorted_segment_sum(*x, 3),
        [np.ones((2, 0, 2), f32), np.ones((2, 0), np.int32)],
        None,
    ),
}


@pytest.mark.parametrize("opset", [13, 15])
@pytest.mark.parametrize("name", SURROUNDINGS)
def test_surroundings_that_once_made_a_recipe_wrong(name, opset, tmp_path):
    function, inputs, declared = SURROUNDINGS[name]
    model = export(function, *(declared or inputs), opset=opset)
    assert_same(run(model, inputs), in_tensorflow(function, *inputs))
    assert audit(save(model, tmp_path / "model.onnx"))


@pytest.mark.parametrize("name", list(SURROUNDINGS)[:4])
def test_audit_and_repair_know_constants_in_a_branch(name, tmp_path):
    function, inputs, declared = SURROUNDINGS[name]
    assert not audit(save(export(function, *(declared or inputs), stock=True), tmp_path / "stock.onnx"))
    repair(tmp_path / "stock.onnx", tmp_path / "new.onnx")
    assert_same(run(tmp_path / "new.onnx", inputs), in_tensorflow(function, *inputs))
    assert audit(tmp_path / "new.onnx")


@pytest.mark.parametrize("name", ["scatter_nd", "add", "sub", "max", "min"])
@pytest.mark.parametrize("opset", [15, 18])
def test_scatters_do_not_race(name, opset):
    def function(i, x):
        if name == "scatter_nd":
            return tf.scatter_nd(i, x, [50, 256])
        return getattr(tf, f"tensor_scatter_nd_{name}")(x[:50], i, x)

    random = np.random.default_rng(0)
    inputs = [random.integers(50, size=(1000, 1)), random.integers(-99, 99, (1000, 256)).astype(f32)]
    model, expected = export(function, *inputs, opset=opset), in_tensorflow(function, *inputs)
    for _ in range(8):
        assert_same(run(model, inputs, threads=4), expected)
