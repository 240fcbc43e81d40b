import numpy as np
import pytest
import tensorflow as tf
import tf2onnx
from child import run
from helpers import INTEGERS, as_lists, assert_exact, export, ints, operators
from sampling import sampled

X = np.arange(42, dtype=np.float32).reshape(2, 3, 7)


def dim(x, axis=1):
    return tf.shape(x)[axis]


def unstacked_area(x):
    h, w = tf.unstack(tf.shape(x)[-2:])
    return h * w // 4


NEED_NO_CORRECTION = {
    "dim // 4": lambda x: dim(x) // 4,
    "dim // dim": lambda x: dim(x, 2) // dim(x),
    "dim % dim": lambda x: dim(x, 2) % dim(x),
    "(dim + 6) // 7": lambda x: (dim(x) + 6) // 7,
    "h * w // 4": lambda x: dim(x) * dim(x, 2) // 4,
    "unstacked h * w // 4": unstacked_area,
    "(h // 2) * (w // 2) // 4": lambda x: (dim(x) // 2) * (dim(x, 2) // 2) // 4,
    "product of a shape": lambda x: tf.reduce_prod(tf.shape(x)[1:]) // 2,
    "size // 3": lambda x: tf.size(x) // 3,
    "range(dim) // 2": lambda x: tf.range(dim(x)) // 2,
    "argmax % 5": lambda x: tf.argmax(x, -1) % 5,
    "top-k // dim": lambda x: tf.math.top_k(x, 2).indices // dim(x),
    "max(dim - 5, 0) // 2": lambda x: tf.maximum(dim(x) - 5, 0) // 2,
    "mask sum // 2": lambda x: tf.reduce_sum(tf.cast(x > 3, tf.int32), -1) // 2,
    "movers": lambda x: tf.gather(tf.concat([tf.shape(x), [4]], 0), [3, 0]) // 2,
}


@pytest.mark.parametrize("opset", sampled([11, 18], 11))
@pytest.mark.parametrize("name", NEED_NO_CORRECTION)
def test_what_is_never_negative_costs_what_stock_costs(name, opset):
    function = NEED_NO_CORRECTION[name]
    assert operators(assert_exact(function, X, opset=opset)) == operators(export(function, X, stock=True, opset=opset))


def test_sizes_are_followed_through_the_float_casts_of_opset_7():
    assert "Less" not in operators(assert_exact(NEED_NO_CORRECTION["h * w // 4"], X, opset=7))


def test_our_own_results_are_bounded():
    a = ints(-9, 9)
    assert operators(assert_exact(lambda a: a % 8 // 3, a)) - operators(export(lambda a: a % 8, a)) == {"Div": 1}


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: dim(x, 0) * dim(x, 0) // 7,
        lambda x, y: dim(x, 0) * dim(x, -1) // 7,
        lambda x, y: dim(x, 0) * dim(y, 0) // 7,
        lambda x, y: dim(x, 0) * 50000 // 7,
        lambda x, y: (dim(x, 0) + (2**31 - 9)) // 7,
        lambda x, y: tf.cast(tf.gather(tf.cast(tf.shape(x), tf.int16), 0), tf.int32) // 7,
        lambda x, y: tf.range(dim(x, 0), -9, -7001) % 7 + tf.range(5, -dim(x, 0), -7001)[-1] // 4,
    ],
)
def test_sizes_that_turn_negative_are_corrected(function):
    x = np.zeros(50000, np.float32)
    assert operators(assert_exact(function, x, x)) - operators(export(function, x, x, stock=True))


def test_a_default_that_can_be_fed_is_not_trusted():
    with tf.Graph().as_default() as graph:
        a = tf.compat.v1.placeholder(tf.int32, [None], "a")
        tf.identity(a // tf.compat.v1.placeholder_with_default(2, [], "b"), "y")
    converted = tf2onnx.tfonnx.process_tf_graph(graph, input_names=["a:0", "b:0"], output_names=["y:0"])
    assert as_lists(run(converted.make_model(""), {"a:0": ints(7), "b:0": np.array(-2, np.int32)})) == [[-4]]


@pytest.mark.parametrize("dtype", sampled(INTEGERS, "int32", "int64", "uint8"))
def test_node_budgets(dtype):
    a = np.ones(3, dtype)
    for divisor in [7, 8, [1, 2, 9]] + ([-1, -7, [-2, -3, -9]] if dtype[0] == "i" else []):
        assert len(export(lambda a, b=divisor: a // b, a).graph.node) <= 5
        assert len(export(lambda a, b=divisor: a % b, a).graph.node) <= 7
    for opset in (7, 15):
        assert len(export(lambda a, b: a // b, a, a, opset=opset).graph.node) <= 18


@pytest.mark.parametrize(
    "function",
    [lambda a, b: (a // b, a % b), lambda a, b: (a % 7, a // 7), lambda a, b: (1 // b, 1 % b, tf.truncatediv(1, b))],
)
def test_quotient_and_remainder_share_one_div(function):
    assert operators(assert_exact(function, ints(-9, 9), ints(4, -4)))["Div"] == 1


def test_constants_are_shared_and_all_used():
    model = export(lambda a, b: [(a + i) // b % 7 for i in range(1, 9)] + [tf.cast(a, tf.int8) // 5], ints(1), ints(1))
    constants = [(tensor.data_type, tensor.raw_data) for tensor in model.graph.initializer]
    assert len(constants) == len(set(constants))
    assert {t.name for t in model.graph.initializer} <= {name for node in model.graph.node for name in node.input}


def test_nodes_are_named_under_the_tensorflow_op():
    model = export(lambda a, b: tf.math.floordiv(a, b, name="encoder/frames"), ints(1), ints(1))
    assert all(node.name.startswith("encoder/frames/") for node in model.graph.node)


def test_a_u_net_of_open_size_keeps_as_few_transposes_as_stocks():
    def function(x):
        kernel, near = np.ones((2, 2, 3, 3), np.float32), tf.nn.relu(x)
        for _ in range(2):
            far = tf.nn.conv2d(near, kernel, 2, "SAME")
            far = tf.nn.relu(tf.nn.conv2d_transpose(far, kernel, tf.shape(far) * [1, 2, 2, 1], 2))
            near = tf.nn.conv2d(far, kernel, 1, "SAME")
        return near

    assert operators(export(function, tf.TensorSpec([None, None, None, 3])))["Transpose"] == 2


def test_flat_indices_pass_no_integer_sum():
    model = export(
        lambda i, x: tf.scatter_nd(i, x, [9, 9]), tf.TensorSpec([None, 2], tf.int32), tf.TensorSpec([None]), opset=16
    )
    assert "ReduceSum" not in operators(model)
