"""The rule of docs/runtimes.md, for loops, branches and TensorArrays."""

import numpy as np
import pytest
import tensorflow as tf
from helpers import export, in_tensorflow, save
from rule import breaches

X = np.random.default_rng(0).uniform(-1, 1, (5, 4)).astype(np.float32)


def counting(x):
    total = x[0]
    for i in tf.range(len(x)):
        total = total * 0.5 + tf.gather(x, i)
    return total


def appending(x):
    rows = tf.TensorArray(x.dtype, 0, dynamic_size=True)
    for i in tf.range(len(x)):
        rows = rows.write(i, tf.gather(x, i) * 2)
    return rows.stack()


def until_small(x):
    return tf.while_loop(lambda y: tf.reduce_sum(y * y) > 0.1, lambda y: [y / 2], [x])[0]


def until_large(x):
    start = 0, tf.TensorArray(x.dtype, len(x))
    goes_on = lambda i, _: (i < len(x)) & (tf.reduce_sum(x) * tf.cast(i, x.dtype) < 99)  # noqa: E731
    return tf.while_loop(goes_on, lambda i, rows: (i + 1, rows.write(i, tf.gather(x, i))), start)[1].stack()


def recurrent(layer):
    layer.build((1, None, 4))
    return lambda x: layer(x[None])


CASES = {
    **{function.__name__: function for function in (counting, appending, until_small, until_large)},
    "branch": lambda x: tf.cond(x[0, 0] > 0, lambda: x * 2, lambda: x - 1),
    "map_fn": lambda x: tf.map_fn(tf.tanh, x),
    "backwards": lambda x: tf.scan(tf.add, x, x[0], reverse=True),
    "SimpleRNN": recurrent(tf.keras.layers.SimpleRNN(3)),
    "GRU": recurrent(tf.keras.layers.GRU(3, return_sequences=True)),
}


@pytest.mark.parametrize(("opset", "rows"), [(13, None), (17, 5)])
@pytest.mark.parametrize("name", CASES)
def test_control_flow(name, opset, rows, tmp_path):
    function, spec = tf.function(CASES[name]), tf.TensorSpec([rows, 4])
    stock, ours = (
        save(export(function, spec, stock=stock, opset=opset), tmp_path / f"{stock}.onnx") for stock in (True, False)
    )
    feeds, expected = {"a": X}, in_tensorflow(function, X)
    found = breaches(stock, ours, feeds, expected)
    if found is None:  # no tool takes stock's export: then each that takes ours must be right
        found = breaches(ours, ours, feeds, expected)
    assert found == {}
