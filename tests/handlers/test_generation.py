"""What a loop that generates text is made of: a key-value cache, and TensorArrays that are used freely."""

import numpy as np
import pytest
import tensorflow as tf
import tf2onnx
from child import run
from helpers import assert_same, export, in_tensorflow, ints
from sampling import sampled
from tensorflow.compiler.tf2xla.python import xla

ROWS = np.arange(24, dtype=np.float32).reshape(4, 3, 2) % 7 - 2


@pytest.mark.parametrize("has_ranks", [True, False])
def test_a_block_is_moved_to_lie_within_its_tensor(has_ranks):
    def function(x, update, start):
        return xla.dynamic_update_slice(x, update, start), xla.dynamic_slice(x, start, [2, 1, 2])

    update = -ROWS[:2, :2, :1]
    model = export(function, ROWS, update, tf.TensorSpec([3 if has_ranks else None], tf.int32))
    for start in ([1, 1, 1], [0, 0, 0], [-1, 2, 9], [2**31 - 1, -(2**31), 0]):
        for inputs in ([ROWS, update, ints(*start)], [ROWS, update[:0], ints(*start)], [ROWS, -ROWS, ints(*start)]):
            assert_same(run(model, inputs), in_tensorflow(function, *inputs))


def begun(x):
    array = tf.TensorArray(x.dtype, len(x) + 2).write(1, -x[0]).write(0, x[0])
    for i in tf.range(1, len(x)):
        array = array.write(i + 1, x[i] * 2)
    return array.stack(), array.read(1)


def read_back(x):
    array = tf.TensorArray(x.dtype, len(x), clear_after_read=False).write(0, x[0])
    for i in tf.range(1, len(x)):
        array = array.write(i, array.read(i - 1) + x[i])
    return array.stack()


def grown(x):
    array = tf.TensorArray(x.dtype, 0, dynamic_size=True).write(0, x[0])
    for row in x:
        if tf.reduce_sum(row) > 3:
            array = array.write(array.size(), row)
    return array.stack(), array.size()


def appended(x):
    array = tf.TensorArray(x.dtype, 0, dynamic_size=True).write(0, -x[0])
    for i in tf.range(len(x)):
        array = array.write(i + 1, x[i])
    return array.stack()


def in_nested_loops(x):
    array = tf.TensorArray(x.dtype, len(x) * 4, element_shape=[2])
    for i in tf.range(len(x)):
        for j in tf.range(3):
            array = array.write(i * 3 + j, x[i, j])
    return array.gather([0, 3])


def overwritten(x):
    array = tf.TensorArray(x.dtype, len(x)).unstack(x)
    for i in tf.range(0, len(x), 2):
        array = array.write(i, -x[i])
    return array.write(0, x[-1]).stack()


def in_two_loops(x):
    array = tf.TensorArray(x.dtype, 2 * len(x))
    for i in tf.range(len(x)):
        array = array.write(2 * i, x[i])
    for i in tf.range(len(x)):
        array = array.write(2 * i + 1, -x[i])
    return array.stack()


def without_a_loop(x):
    return tf.TensorArray(x.dtype, 3).write(2, x).write(0, -x).stack()


def scanned(x):
    return tf.scan(tf.maximum, x), tf.scan(tf.add, x, reverse=True), len(x) // -2


def scanned_in_a_loop(x):
    return tf.map_fn(lambda row: tf.scan(tf.add, row), x)


@pytest.mark.parametrize("opset", sampled([11, 15, 18], 15))
@pytest.mark.parametrize(
    "function",
    [
        begun,
        scanned,
        scanned_in_a_loop,
        read_back,
        grown,
        appended,
        in_nested_loops,
        overwritten,
        in_two_loops,
        without_a_loop,
    ],
)
def test_a_tensor_array(function, opset):
    traced = tf.function(function, input_signature=[tf.TensorSpec([None, None, 2])])
    model, _ = tf2onnx.convert.from_function(traced, traced.input_signature, opset=opset)
    for x in (ROWS, ROWS[:1]):
        assert_same(run(model, [x]), in_tensorflow(traced, x))


def test_a_loop_reads_large_weights_from_outside():
    weights = tf.Variable(np.eye(64, dtype=np.float32)[::-1])

    def function(x):
        return tf.scan(lambda state, row: state @ weights + row, x, tf.ones_like(x[0]))

    x = np.arange(384, dtype=np.float32).reshape(3, 2, 64)
    model = export(function, x)
    assert_same(run(model, [x]), in_tensorflow(function, x))
    (large,) = (tensor.name for tensor in model.graph.initializer if tensor.dims == [64, 64])
    assert not any(large in node.input for node in model.graph.node)
