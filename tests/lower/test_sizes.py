import numpy as np
import pytest
import tensorflow as tf
from child import run
from helpers import assert_same, export, in_tensorflow
from hypothesis import given, settings
from hypothesis import strategies as st
from sampling import sampled


def conv(n, window, stride):
    return (n - window) // stride + 1


def ceil(n, m):
    return -(-n // m)


# Each with the nodes that it may take beyond stock's.
EXPRESSIONS = {
    "-(-h // 3)": (lambda h, w: ceil(h, 3), 0),
    "(h - 3) // 2 + 1": (lambda h, w: conv(h, 3, 2), 0),
    "-h % 8": (lambda h, w: -h % 8, 0),
    "h + -h % 8": (lambda h, w: h + -h % 8, 0),
    "-(-h // 8) * 8 - h": (lambda h, w: ceil(h, 8) * 8 - h, 0),
    "ceil thrice": (lambda h, w: ceil(ceil(ceil(h, 2), 2), 3), 0),
    "wav2vec2": (lambda h, w: conv(conv(conv(conv(h, 10, 5), 3, 2), 3, 2), 2, 2), 0),
    "every length of a chain": (lambda h, w: [conv(h, 10, 5), conv(conv(h, 10, 5), 3, 2)], 0),
    "dilated": (lambda h, w: (h + 2 * 1 - 2 * (5 - 1) - 1) // 3 + 1, 0),
    "(h - 1) // 4 + 1": (lambda h, w: conv(h, 1, 4), 0),
    "1 + (h - 400) // 160": (lambda h, w: 1 + (h - 400) // 160, 0),
    "(h - 224) // 2": (lambda h, w: (h - 224) // 2, 0),
    "(h - 225) // 2": (lambda h, w: (h - 225) // 2, 1),
    "(224 - h) // 2": (lambda h, w: (224 - h) // 2, 1),
    "(8 - h) % 8": (lambda h, w: (8 - h) % 8, 0),
    "(h - 3) % 2": (lambda h, w: (h - 3) % 2, 0),
    "-h // 3": (lambda h, w: -h // 3, 1),
    "h // -3": (lambda h, w: -(h // -3), 0),
    "(2 * h - 5) // 3": (lambda h, w: (2 * h - 5) // 3, 1),
    "-(-h * w // 4)": (lambda h, w: ceil(h * w, 4), 0),
    "(h - w) // 2": (lambda h, w: (h - w) // 2, 1),
    "(h - w) // 3": (lambda h, w: (h - w) // 3, 2),
    "-(-h // w)": (lambda h, w: ceil(h, w), 0),
    "(h + w - 1) // w": (lambda h, w: (h + w - 1) // w, 0),
    "(h - 1) // w + 1": (lambda h, w: conv(h, 1, w), 0),
    "-h % w": (lambda h, w: -h % w, 1),
    "same padding": (lambda h, w: tf.maximum((ceil(h, 2) - 1) * 2 + 5 - h, 0) // 2, 0),
    "a vector": (lambda h, w: (-tf.stack([h, w]) % [8, 4], ceil(tf.stack([w, h]), [2, 3])), 1),
}
HEIGHTS = [*range(20), 223, 224, 225, 399, 400, 401, 2**24 + 1, 2**28 - 1, 2**28]


def of_shape(expression, dtype):
    return lambda x: expression(*tf.unstack(tf.shape(x, dtype))[:2])


def assert_right_at(model, function, sizes):
    for h, w in sizes:
        x = np.zeros((h, w, 0), np.float32)  # empty, so it costs nothing
        assert_same(run(model, [x]), in_tensorflow(function, x))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", sampled([tf.int32, tf.int64], tf.int32), ids=["int32", "int64"])
@pytest.mark.parametrize("name", EXPRESSIONS)
def test_usual_lengths_are_right_at_every_size_and_cost_what_stocks_do(name, dtype):
    expression, extra = EXPRESSIONS[name]
    function, spec = of_shape(expression, dtype), tf.TensorSpec([None] * 3)
    model = export(function, spec)
    assert len(model.graph.node) <= len(export(function, spec, stock=True).graph.node) + extra
    assert_right_at(model, function, [(h, 1 + h % 4) for h in HEIGHTS])


NUMBERS = st.sampled_from([1, 2, 3, 7, 8, 160, 400, -1, -2, -5, 2**16, 2**30])
STEPS = {
    "+": lambda x, y: x + y,
    "-": lambda x, y: x - y,
    "from": lambda x, y: y - x,
    "*": lambda x, y: x * y,
    "neg": lambda x, y: -x,
    "//": lambda x, y: x // y,
    "%": lambda x, y: x % y,
    "ceil": ceil,
}


@pytest.mark.slow
@settings(max_examples=120)
@given(
    st.lists(st.tuples(st.sampled_from(list(STEPS)), NUMBERS | st.sampled_from(["w", "h"])), min_size=2, max_size=7),
    st.sampled_from([tf.int32, tf.int64]),
    st.sampled_from([10, 13, 18]),
    st.booleans(),
)
def test_random_size_expressions(steps, dtype, opset, keep_every_step):
    def expression(h, w):
        values = [h]
        for step, other in steps:
            sizes = {"w": w, "h": w + 1 if step in ("//", "%", "ceil") else h}  # h may be zero
            values.append(STEPS[step](values[-1], sizes.get(other, other)))
        return values if keep_every_step else values[-1] // 3

    function = of_shape(expression, dtype)
    model = export(function, tf.TensorSpec([None] * 3), opset=opset)
    assert_right_at(model, function, [(0, 1), (1, 2), (2, 7), (5, 3), (11, 400), (401, 5), (2**28, 3), (3, 2**28)])
