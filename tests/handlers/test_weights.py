"""The weights are held aside during an export, and nobody can tell from the result."""

import math
import zipfile

import numpy as np
import onnx
import pytest
import tensorflow as tf
import tf2onnx
from child import run
from helpers import cli, export, frozen, in_tensorflow, operators
from tf2onnx.optimizer import MergeDuplicatedNodesOptimizer
from tf2onnx.optimizer.optimizer_base import GraphOptimizerBase

from tf2onnx_floordiv import Error
from tf2onnx_floordiv.handlers import constants

RANDOM = np.random.default_rng(0)
SIDE = 80  # a square of it is a weight


def noise(*shape):
    return RANDOM.normal(size=shape).astype(np.float32) / 8


X, VALUES = noise(2, SIDE), noise(SIDE, SIDE)
WEIGHTS, KERNEL, SCALES = tf.Variable(VALUES), tf.Variable(noise(1, 1, SIDE, SIDE)), abs(noise(SIDE)) + 1


def dense(x):
    return x @ WEIGHTS


def normalized(x):
    image = tf.nn.conv2d(tf.reshape(x, [1, -1, 1, SIDE]), KERNEL, 1, "VALID")
    return tf.compat.v1.nn.fused_batch_norm(image, SCALES, -SCALES, SCALES, SCALES, is_training=False)[0]


def stored(graph):
    """The number of large tensors in a graph and its bodies."""
    bodies = [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]
    return sum(math.prod(tensor.dims) >= SIDE**2 for tensor in graph.initializer) + sum(map(stored, bodies))


def assert_right(model, function=dense, tolerance=1e-5):
    np.testing.assert_allclose(run(model, [X])[0], in_tensorflow(function, X)[0], atol=tolerance)


@pytest.mark.parametrize(
    "function",
    [
        dense,
        normalized,
        lambda x: dense(dense(x)),
        lambda x: x @ (tf.transpose(WEIGHTS) * 2 + 1),
        lambda x: x @ tf.nn.l2_normalize(WEIGHTS, 0),
        lambda x: x @ tf.concat(tf.split(WEIGHTS, 2)[::-1], 0),
        lambda x: tf.gather(WEIGHTS, tf.argmax(x, 1)) * tf.cast(tf.shape(WEIGHTS)[0], x.dtype),
        lambda x: tf.while_loop(lambda i, _: i < 2, lambda i, x: (i + 1, dense(x)), (0, dense(x)))[1],
        lambda x: tf.cond(x[0, 0] > 0, lambda: dense(x), lambda: -dense(x)),
    ],
    ids=["dense", "batch norm", "shared", "folded", "normed", "split", "gathered", "loop", "branch"],
)
def test_the_file_has_no_more_work_and_no_more_weights_than_stocks(function):
    ours, stocks = (export(function, tf.TensorSpec([None, SIDE]), stock=stock) for stock in (False, True))
    assert_right(ours, function)
    assert stored(ours.graph) == 1
    assert len(ours.graph.node) <= len(stocks.graph.node)
    assert "BatchNormalization" not in operators(ours)


def test_tensorflow_never_sees_a_weight(monkeypatch):
    sizes, optimize = [], tf2onnx.tf_loader.tf_optimize_grappler
    watched = lambda inputs, outputs, graph: sizes.append(graph.ByteSize()) or optimize(inputs, outputs, graph)  # noqa: E731
    monkeypatch.setattr(tf2onnx.tf_loader, "tf_optimize_grappler", watched)
    export(dense, X)
    graph, names = frozen(lambda x: x @ VALUES, tf.TensorSpec([None, SIDE]))
    given = graph.as_graph_def()
    assert_right(tf2onnx.convert.from_graph_def(given, **names)[0])
    assert len(sizes) == 2 and max(sizes) < VALUES.nbytes / 4
    assert given == graph.as_graph_def()


def test_bfloat16_weights():
    weights = tf.Variable(tf.cast(VALUES, tf.bfloat16))

    def function(x):
        return tf.cast(tf.gather(weights, tf.argmax(x, 1)), tf.float32)

    assert_right(export(function, X), function, 0)


def test_a_users_handler_rewriter_and_optimizer_see_constants():
    seen = []

    def look(g, *_):
        seen.extend(node.inputs[1].get_tensor_value(as_list=False) for node in g.get_nodes() if node.type == "MatMul")
        return g.get_nodes()

    class Looking(GraphOptimizerBase):
        def _optimize(self, graph):
            return look(graph) and graph

    export(dense, X, custom_op_handlers={"MatMul": (look, [])}, custom_rewriter=[look])
    tf2onnx.convert.from_keras(keras_dense(), [tf.TensorSpec([None, SIDE])], optimizers={"looking": Looking})
    assert len(seen) == 3 and all(np.array_equal(values, VALUES) for values in seen)


def keras_dense():
    model = tf.keras.Sequential([tf.keras.Input([SIDE]), tf.keras.layers.Dense(SIDE, use_bias=False)])
    model.set_weights([VALUES])
    return model


def test_an_optimizer_that_fails_half_way_is_undone():
    class Failing(GraphOptimizerBase):
        def _optimize(self, graph):
            next(node for node in graph.get_nodes() if node.is_const()).set_tensor_value(VALUES * 0)
            raise ValueError

    chosen = {"failing": Failing, "merging": MergeDuplicatedNodesOptimizer}
    assert_right(tf2onnx.convert.from_keras(keras_dense(), [tf.TensorSpec([None, SIDE])], optimizers=chosen)[0])


def test_what_a_script_freezes_and_converts_in_steps_holds_the_weights():
    traced = tf.function(dense).get_concrete_function(tf.TensorSpec([None, SIDE], name="a"))
    names = {"input_names": ["a:0"], "output_names": ["Identity:0"]}
    graph_def = tf2onnx.tf_loader.from_function(traced, *names.values())
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    np.testing.assert_allclose(tf.compat.v1.Session(graph=graph).run("Identity:0", {"a:0": X}), X @ VALUES, atol=1e-5)
    assert_right(tf2onnx.optimizer.optimize_graph(tf2onnx.tfonnx.process_tf_graph(graph, **names)).make_model(""))


def test_the_commands_from_tensorflow_1_and_the_frozen_graph_that_they_write(tmp_path):
    v1, output = tf.compat.v1, tmp_path / "model.onnx"
    with tf.Graph().as_default(), v1.Session() as session:
        a = v1.placeholder(tf.float32, [None, SIDE], "a")
        y = tf.identity(a @ v1.Variable(VALUES, use_resource=False), "y")
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(tmp_path / "saved"), {"a": a}, {"y": y})
        v1.train.Saver().save(session, str(tmp_path / "model"))
    names = ["--inputs", "a:0", "--outputs", "y:0"]
    for flags in (
        ["--saved-model", tmp_path / "saved"],
        ["--checkpoint", tmp_path / "model.meta", *names, "--output_frozen_graph", tmp_path / "frozen.pb"],
        ["--graphdef", tmp_path / "frozen.pb", *names],
    ):
        assert cli("convert", *flags, "--output", output)[0] == 0
        assert_right(onnx.load(output))


def test_a_large_model_keeps_its_weights_beside_the_graph(tmp_path):
    model = export(dense, X, large_model=True, output_path=str(tmp_path / "model.zip"))
    assert model.ByteSize() < VALUES.nbytes / 4
    zipfile.ZipFile(tmp_path / "model.zip").extractall(tmp_path)
    assert_right(tmp_path / "__MODEL_PROTO.onnx")


@pytest.mark.parametrize(("function", "conversions"), [(dense, 0), (lambda x: x @ tf.tile(WEIGHTS, [1, 2]), 1)])
def test_a_model_that_fits_no_file_names_the_option(function, conversions, monkeypatch):
    """The weights are counted before the conversion, and the file after it."""
    monkeypatch.setattr(constants, "MAX_FILE_BYTES", VALUES.nbytes * (1 + 2 * conversions) // 2)
    begun = []
    with pytest.raises(Error, match="large_model=True or --large_model"):
        export(function, X, custom_rewriter=[lambda g, nodes: begun.append(g) or nodes])
    assert len(begun) == conversions
