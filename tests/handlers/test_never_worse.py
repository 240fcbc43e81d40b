"""What stock's export does right, ours does too."""

import logging

import numpy as np
import onnx
import pytest
import tensorflow as tf
import tf2onnx
from child import run
from helpers import as_lists, assert_exact, export, frozen, ints, operators, save, with_default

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


@pytest.mark.parametrize("opset", [7, 15])
def test_the_values_inside_a_recipe_have_a_shape_and_a_type(opset):
    graph, names = frozen(lambda a: a // tf.reshape(a, [3, 2]) % 7, tf.TensorSpec([3, 2], tf.int64))
    converted = tf2onnx.optimizer.optimize_graph(tf2onnx.tfonnx.process_tf_graph(graph, opset=opset, **names))
    inferred = onnx.shape_inference.infer_shapes(converted.make_model("")).graph.value_info
    assert len(inferred) > 10
    for value in inferred:
        assert converted.get_shape(value.name) == [3, 2]
        assert converted.get_dtype(value.name) == value.type.tensor_type.elem_type
    assert converted.get_shape("absent/exact_Div") is None


def warnings(caplog):
    return [r.getMessage() for r in caplog.records if r.name == "tf2onnx_floordiv" and r.levelno == logging.WARNING]


@pytest.mark.parametrize("target", ["rs5", "rs6"])
def test_a_target_that_cannot_be_honoured_gets_one_line(target, caplog):
    export(lambda a: a + a, ints(1), target=[target])
    assert warnings(caplog) == []
    assert_exact(lambda a: (a // 2, a % 3), ints(-7), target=[target])
    (message,) = warnings(caplog)
    assert f"cannot honour target {target}" in message


def test_operators_that_are_not_onnx_are_named(caplog):
    def function(a):
        return tf.cond(a[0] > 0, lambda: tf.math.digamma(a), lambda: a) + tf.math.lgamma(a)

    export(
        function,
        np.float32([1]),
        custom_ops={"Lgamma": "com.example"},
    )
    (message,) = warnings(caplog)
    assert "no runtime will load" in message
    assert "TensorFlow's Digamma in it" in message


def test_a_compiled_function_is_inlined(tmp_path):
    kernel = tf.Variable(np.arange(24, dtype=np.float32).reshape(3, 2, 4))
    grouped = tf.function(lambda x: tf.nn.conv1d(x, kernel, 1, "SAME") // 7, jit_compile=True, autograph=False)

    def function(x):
        return grouped(x), grouped(x + 1)

    x, spec = np.ones((1, 5, 4), np.float32), tf.TensorSpec([None, None, 4])
    assert any("PartitionedCall" in op_type for op_type in operators(export(function, spec, stock=True)))
    assert as_lists(run(export(function, spec), [x])) == [y.numpy().tolist() for y in function(x)]
