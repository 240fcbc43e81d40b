"""Nothing passes from one export to another, and fixes, passes and guards are all treated alike."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
import tf2onnx
from child import run
from helpers import as_lists, assert_same, export, frozen, in_tensorflow, ints, python
from tensorflow.python.eager import context
from tf2onnx import tf_loader

from tf2onnx_floordiv import Error, disabled

f32 = np.float32
X, NAMES = f32([1, 2, 3]), {"input_names": ["a:0"], "output_names": ["y:0"]}
TOTAL = tf.Variable([0.0, 0, 0])


def adding(step):
    return lambda x: tf.while_loop(lambda i, _: i < 2, lambda i, x: (i + 1, x + step), (0, x))[1]


def accumulating(x):
    TOTAL.assign_add(x)
    return TOTAL * 2


def branching(x):
    for i in tf.range(3):
        x = x * 2 if i % 2 == 0 else x - 1
    return x


def test_threads_each_get_their_own_loop_body():
    graphs = [frozen(adding(float(step)), tf.TensorSpec([3]))[0].as_graph_def() for step in range(8)]
    for graph in graphs:  # as models that were frozen in processes of their own are
        (loop,) = (node for node in graph.node if node.op.endswith("While"))
        for role in ("body", "cond"):
            (function,) = (x for x in graph.library.function if x.signature.name == loop.attr[role].func.name)
            function.signature.name = loop.attr[role].func.name = role
    running, most = set(), []

    def dawdle(g, nodes):
        running.add(threading.get_ident())
        time.sleep(0.02)
        most.append(len(running))
        running.remove(threading.get_ident())
        return nodes

    def convert(graph):
        return tf2onnx.convert.from_graph_def(graph, custom_rewriter=[dawdle], **NAMES)[0]

    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(convert, graphs))
    assert max(most) == 1
    assert [run(model, [X])[0][0] for model in models] == [1 + 2 * step for step in range(8)]


def test_a_refusal_belongs_to_its_own_graph():
    def freeze(function):
        traced = tf.function(function).get_concrete_function(tf.TensorSpec([3], name="a"))
        return tf_loader.from_function(traced, ["a:0"], ["Identity:0"])

    stateful, plain = freeze(accumulating), freeze(lambda x: x + 1)
    with pytest.raises(Error, match="AssignAddVariableOp"):
        tf2onnx.convert.from_graph_def(stateful, input_names=["a:0"], output_names=["Identity:0"])
    model, _ = tf2onnx.convert.from_graph_def(plain, input_names=["a:0"], output_names=["Identity:0"])
    assert as_lists(run(model, [X])) == [[2, 3, 4]]


def test_one_model_gives_one_file_and_leaves_no_function_behind():
    function, specs = tf.function(branching), [tf.TensorSpec([None], name="x")]
    function.get_concrete_function(*specs)
    known = context.context().list_function_names()
    models = [tf2onnx.convert.from_function(function, specs)[0] for _ in range(4)]
    assert len({model.SerializeToString() for model in models}) == 1
    assert context.context().list_function_names() <= known
    assert_same(run(models[-1], [X]), in_tensorflow(function, X))
    assert not tf_loader._FUNCTIONS


def test_a_custom_handler_ends_with_its_export():
    def as_difference(ctx, node, name, args):
        node.type = "Sub"

    export(lambda x: x + 1, X, custom_op_handlers={"AddV2": (as_difference, [])})
    model = export(lambda x: x + 1, X, extra_opset=[tf2onnx.constants.TENSORFLOW_OPSET])
    assert [node.op_type for node in model.graph.node] == ["Add"]


def test_skipping_an_op_waives_no_other_fault():
    def function(x, image):
        return tf.math.lgamma(x), tf.nn.conv2d(image, np.ones((1, 1, 1, 1), np.int32), 1, "VALID")

    with disabled("Lgamma"), pytest.raises(Error, match=r"Conv2D at .* invalid") as refusal:
        export(function, X, np.ones((1, 1, 1, 1), np.int32))
    assert "Lgamma at" not in str(refusal.value)


def sparse_pool(x):
    return tf.nn.avg_pool2d(x, 1, 3, "SAME")


@pytest.mark.parametrize(
    ("function", "example", "opset"),
    [
        (lambda x: tf.scan(lambda a, b: a + b, x, 0.0, reverse=True), X, 10),
        (lambda a: tf.pad(a, [[1, 1]], constant_values=1700000001), ints(1), 10),
        (sparse_pool, np.ones((1, 5, 5, 1), f32), 9),
    ],
    ids=["scan", "pad", "stride"],
)
def test_each_kind_of_correction_warns_below_its_opset(function, example, opset, caplog):
    export(function, example, opset=opset)
    assert f"or newer, not {opset}" in caplog.text


def test_a_fix_around_tf2onnxs_handler_is_counted(caplog):
    with caplog.at_level(logging.INFO, "tf2onnx_floordiv"):
        export(sparse_pool, np.ones((1, 5, 5, 1), f32))
    assert "tf2onnx_floordiv: replaced 1 operation: 1 AvgPool;" in caplog.text


@pytest.mark.parametrize(
    "function",
    [
        lambda x: tf.shape(tf.bitwise.invert(x)),
        lambda x: tf.cond(tf.size(x) > 0, lambda: tf.zeros_like(x), lambda: x),
        lambda x: tf.reduce_sum(x, 2),
    ],
    ids=["shape", "branch", "axis"],
)
def test_an_unknown_rank_stays_unknown(function):
    x = np.arange(24, dtype=np.int32).reshape(4, 3, 2)
    assert_same(run(export(function, tf.TensorSpec(None, tf.int32)), [x]), in_tensorflow(function, x))


def test_an_input_without_a_shape_still_takes_a_scalar():
    assert as_lists(run(export(lambda a: a // 2, tf.TensorSpec(None, tf.int32)), [np.array(-3, np.int32)])) == [-2]


@pytest.mark.parametrize(("value", "is_imported"), [("off", False), (" No", False), ("FALSE", False), ("on", True)])
def test_the_hook_imports_nothing_if_it_is_switched_off(value, is_imported):
    result = python("-c", "import sys; print('tf2onnx_floordiv' in sys.modules)", TF2ONNX_FLOORDIV=value)
    assert result.stdout.strip() == str(is_imported)
