"""An input without a shape, such as TensorFlow 1's keep_prob, leaves every later rank unknown."""

import numpy as np
import pytest
import tensorflow as tf
import tf2onnx
from child import run
from helpers import assert_same, export, in_tensorflow

from tf2onnx_floordiv import Error

IMAGE, TWO = np.arange(48, dtype=np.float32).reshape(2, 2, 4, 3), np.array(2, np.float32)
SPECS = tf.TensorSpec([None, None, None, 3]), tf.TensorSpec(None)


def counted(x):
    return tf.raw_ops.DenseBincount(input=tf.cast(x, tf.int32), size=99, weights=tf.zeros([0]))


FOR_ANY_RANK = {
    "concat": lambda x: tf.concat([x, -x], -1),
    "TensorFlow 1's concat": lambda x: tf.raw_ops.Concat(concat_dim=-2, values=[x, -x]),
    "stack": lambda x: tf.stack([x, -x], -2),
    "ellipsis": lambda x: x[..., 1:],
    "in a loop": lambda x: tf.while_loop(lambda y: tf.size(y) < 99, lambda y: [tf.concat([y, y], -1)], [x])[0],
}
FOR_THE_USUAL_RANK = {
    "unstack": lambda x: tf.unstack(x, 3, -1)[1],
    "roll": lambda x: tf.roll(x, 1, -1),
    "reverse": lambda x: tf.reverse(tf.reverse(x, [1]), [-1]),
    "reverse of a vector": lambda x: tf.reverse(tf.reduce_max(x, [1, 2, 3]), [0]),
    "gather by batch": lambda x: tf.raw_ops.GatherV2(params=x, indices=[[1], [0]], axis=1, batch_dims=1),
    "batch norm": lambda x: tf.compat.v1.nn.fused_batch_norm(x, *[[1.0, 1, 1]] * 4, 1e-3, is_training=False)[0] // 1,
    "symmetric padding": lambda x: tf.pad(x, [[0, 0], [1, 1], [0, 2], [0, 0]], "SYMMETRIC"),
    "blocks": lambda x: tf.space_to_batch_nd(x, [2, 2], [[0, 0], [0, 0]]),
    "counts by row": lambda x: counted(tf.reduce_max(x, [1, 2])),
    "diagonal": lambda x: tf.linalg.diag(x),
}


@pytest.mark.parametrize("name", FOR_ANY_RANK | FOR_THE_USUAL_RANK)
def test_after_a_scalar_or_a_mask(name):
    def function(x, scale):
        return (FOR_ANY_RANK | FOR_THE_USUAL_RANK)[name](x * scale)

    model = export(function, *SPECS)
    for scale in (TWO, IMAGE % 2, *[IMAGE[None]] * (name in FOR_ANY_RANK)):
        assert_same(run(model, [IMAGE, scale]), in_tensorflow(function, IMAGE, scale))


@pytest.mark.parametrize(("opset", "temperature"), [(11, TWO), (13, IMAGE[None] + 1)])
def test_a_log_softmax(opset, temperature):
    def function(x, temperature):
        return tf.nn.log_softmax(x / temperature)

    actual = run(export(function, *SPECS, opset=opset), [IMAGE, temperature])
    np.testing.assert_allclose(actual, in_tensorflow(function, IMAGE, temperature), 1e-5)


def test_an_unusual_rank_fails_loudly():
    with pytest.raises(RuntimeError, match="needs_rank_4"):
        run(export(lambda x, scale: tf.roll(x * scale, 1, -1), *SPECS), [IMAGE, IMAGE[None]])
    model = export(counted, tf.TensorSpec(None))
    assert_same(run(model, [IMAGE.ravel()]), in_tensorflow(counted, IMAGE.ravel()))
    with pytest.raises(RuntimeError, match="needs_rank_1"):
        run(model, [IMAGE[0, 0]])


def test_an_input_that_is_no_scalar_is_refused():
    with pytest.raises(Error, match="give the model's inputs a shape"):
        export(lambda x: tf.roll(x, 1, -1), tf.TensorSpec(None))


@pytest.mark.parametrize("method", ["bilinear", "nearest"])
def test_a_size_from_such_an_input(method):
    def function(x, ratio):
        return tf.image.resize(x, tf.cast(tf.cast(tf.shape(x)[1:3], tf.float32) * ratio, tf.int32), method)

    assert_same(run(export(function, *SPECS), [IMAGE, TWO]), in_tensorflow(function, IMAGE, TWO))


@pytest.mark.skipif(hasattr(tf.keras, "KerasTensor"), reason="Keras 3 lacks TensorFlow 1's cells")
def test_dropout_in_an_rnn_of_tensorflow_1():
    v1, feeds = tf.compat.v1, {"x:0": IMAGE[0] / 9, "keep:0": np.array(1, np.float32)}
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default(), v1.Session() as session:
            x, keep = v1.placeholder(tf.float32, [None, 4, 3], "x"), v1.placeholder(tf.float32, name="keep")
            cell = v1.nn.rnn_cell.DropoutWrapper(v1.nn.rnn_cell.LSTMCell(4), keep, keep)
            y = tf.identity(v1.nn.dynamic_rnn(cell, x, dtype=tf.float32)[0], "y")
            session.run(v1.global_variables_initializer())
            expected = session.run(y, feeds)
            graph = v1.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
    finally:
        v1.enable_control_flow_v2()
    model = tf2onnx.convert.from_graph_def(graph, input_names=list(feeds), output_names=["y:0"])[0]
    np.testing.assert_allclose(run(model, feeds)[0], expected, atol=1e-5)
