"""Loops, branches and TensorArrays, written as users write them: as Python, for autograph."""

from collections import Counter

import numpy as np
import onnx
import pytest
import tensorflow as tf
import tf2onnx
from child import run, run_each
from helpers import assert_same, in_tensorflow, ints
from sampling import sampled

from tf2onnx_floordiv import Error, disabled
from tf2onnx_floordiv._graph.files import graphs_in

X, OPEN = np.float32([1, 2, 3]), tf.TensorShape([None])
SPECS = [tf.TensorSpec([None], name="x"), tf.TensorSpec([], tf.int32, "n")]
options = tf.autograph.experimental.set_loop_options


def exported(function, specs=SPECS, **more):
    return tf2onnx.convert.from_function(tf.function(function), specs, **more)[0]


def all_operators(model):
    return Counter(node.op_type for graph, _ in graphs_in(model.graph) for node in graph.node)


def assert_right(function, counts=(3, 0, 1), **more):
    model, trials = exported(function, **more), [[X, np.array(n, np.int32)] for n in counts]
    for feeds, actual in zip(trials, run_each(model, trials)):
        assert_same(actual, in_tensorflow(tf.function(function, SPECS), *feeds))
    return model


def unused_variable(x, n):
    a, b = 0, 1.0
    for i in tf.range(n):
        if i > 0:
            a += 1
            b *= x[i]
    return a


def constant_of_the_body(x, n):
    for i in tf.range(n):
        step = tf.constant([1.0, 5])
        x = tf.cond(i > 0, lambda x=x, step=step: x + step[1], lambda x=x: -x)
    return x


@tf.function
def repeated(x, n):
    for _ in tf.range(n):
        x = x * 2 + 1
    return x


def returned_twice(x, n):
    low = high = x
    if n > 0:
        low, high = low - 1, high + 1
    return low, high


def left_early(x, n):
    for i in tf.range(9):
        if i % 2 == 0:
            continue
        if i > n:
            break
        x += tf.cast(i, x.dtype)
    return x


def growing(x, n):
    rows = tf.ones([1])
    for _ in tf.range(n):
        options(shape_invariants=[(rows, OPEN)])
        rows = tf.concat([rows, tf.cast(tf.shape(rows), x.dtype) + x[0]], 0)
    return rows


def transform_in_a_branch(x, n):
    unused, signal = x[:n], tf.ensure_shape(tf.concat([x, [0]], 0), [4])
    return tf.cond(
        n > 0,
        lambda: (tf.round(tf.math.real(tf.signal.fft(tf.cast(signal, tf.complex64)))), unused),
        lambda: (signal, x),
    )[0]


def switched(count):
    return lambda x, n: tf.switch_case(n, [lambda i=i: x * i for i in map(float, range(1, count + 1))])


def cut_short(x, n):
    start = 0, tf.TensorArray(x.dtype, 3)
    return tf.while_loop(lambda i, _: i < 3, lambda i, t: (i + 1, t.write(i, x[i])), start, maximum_iterations=n)[
        1
    ].stack()


def written_at_one_place(x, n):
    t = tf.TensorArray(x.dtype, 1, element_shape=[])
    for i in tf.range(n):
        t = t.write(0, x[i])
    return t.read(0)


def with_an_open_row(x, n):
    t = tf.TensorArray(x.dtype, 2, element_shape=[1])
    for i in tf.range(n % 3):
        t = t.write(i, x[i : i + 1])
    return t.stack()


def written_only_afterwards(x, n):
    t = tf.TensorArray(x.dtype, 5)
    for i in tf.range(n):
        t = t.write(i, x * 2)
    return t.write(4, x).read(3)


def never_written(x, n):
    t = tf.TensorArray(x.dtype, 2, element_shape=[3])
    return tf.while_loop(lambda i, _: i < n, lambda i, t: (i + 1, t), (0, t))[1].stack() + x


def of_any_shapes(x, n):
    t = tf.TensorArray(x.dtype, 3, infer_shape=False).write(0, x[:0]).write(1, x[None] * x[:n, None]).write(2, x[0])
    return t.read(0), t.read(1), t.read(2)


def read_within(x, n):
    t, total = tf.TensorArray(x.dtype, 3, clear_after_read=False).unstack(x), 0.0
    for i in tf.range(n):
        if i > 0:
            total += t.read(i)
        for j in tf.range(i):
            total *= t.read(j) + 1
    return total


def appended(x, n):
    t = tf.TensorArray(x.dtype, 0, dynamic_size=True, element_shape=[3])
    while t.size() < n:
        t = t.write(t.size(), x * tf.cast(t.size(), x.dtype))
    return t.stack()


def in_both_arms(x, n):
    t = tf.TensorArray(x.dtype, n + 1)
    for i in tf.range(n + 1):
        t = t.write(i, x) if i % 2 == 0 else t.write(i, -x)
    return t.stack()


def filtered(x, n):
    t = tf.TensorArray(x.dtype, 0, dynamic_size=True, infer_shape=False).write(0, x)
    for i in tf.range(2 * n):
        if i != 2:
            t = t.write(t.size(), x[: i % 4])
    return t.concat()


def filled_then_read(x, n):
    t, total = tf.TensorArray(x.dtype, n, infer_shape=False), 0.0
    for i in tf.range(n):
        t = t.write(i, x[: i + 1])
    for i in tf.range(n):
        total = total * 2 + tf.reduce_sum(t.read(i))
    return total


def remembered(x, n):
    t, state = tf.TensorArray(x.dtype, n + 1), x
    for i in tf.range(n + 1):
        state = state * 2 + x[i % 3]
        t = t.write(i, state)
    return t.read(n)


def scattered_and_split(x, n):
    parts = tf.TensorArray(x.dtype, 3, infer_shape=False).split(tf.stack([x, -x], 1), [n, 0, 3 - n])
    rows = tf.TensorArray(x.dtype, 4).scatter([3, n % 2], x[:2]).scatter([2], x[2:])
    return parts.read(2), parts.write(1, x[None, 1:]).concat(), rows.stack(), rows.gather([1, 3])


def overwritten_with_another_shape(x, n):
    t = tf.TensorArray(x.dtype, 2, infer_shape=False).write(0, x).write(1, x)
    for i in tf.range(n):
        t = t.write(0, x[:i]).write(1, x[:i] * 2)
    return t.stack()


def of_complex_rows(x, n):
    return tf.math.imag(tf.scan(lambda a, b: a * b, tf.complex(x, x + tf.cast(n, x.dtype)), reverse=True))


def over_ragged_rows(x, n):
    rows, spec = tf.RaggedTensor.from_row_lengths(x, [n, 3 - n]), tf.RaggedTensorSpec([None], x.dtype, 0)
    doubled = tf.map_fn(lambda row: tf.concat([row, -row], 0), rows, fn_output_signature=spec)
    return doubled.flat_values, doubled.row_splits


def differentiated(x, n):
    x = tf.ensure_shape(x, [3])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.while_loop(lambda i, _: i < n, lambda i, y: (i + 1, y * y), (0, x))[1]
    return tape.gradient(y, x)


PROGRAMS = [
    *(unused_variable, constant_of_the_body, returned_twice, left_early, growing, transform_in_a_branch, cut_short),
    *(written_at_one_place, with_an_open_row, never_written, of_any_shapes, read_within, appended, in_both_arms),
    *(filtered, filled_then_read, scattered_and_split, overwritten_with_another_shape, of_complex_rows),
    *(written_only_afterwards, over_ragged_rows, differentiated),
]


@pytest.mark.parametrize("opset", sampled([11, 15, 18], 15))
@pytest.mark.parametrize("function", PROGRAMS)
def test_a_program_gives_tensorflows_answer(function, opset):
    onnx.shape_inference.infer_shapes(assert_right(function, opset=opset), check_type=True, strict_mode=True)


def test_a_body_that_is_called_twice_with_other_shapes():
    assert_right(lambda x, n: (repeated(repeated(x, n), 2), repeated(tf.ensure_shape(x[:2], [2]), n)))


def test_a_branch_without_operands():
    model = exported(lambda n: tf.cond(n > 0, lambda: tf.random.uniform([], 1, 2), lambda: 0.0), SPECS[1:])
    assert [int(run(model, [np.array(n, np.int32)])[0]) for n in (1, 0)] == [1, 0]


@pytest.mark.parametrize(("count", "opset"), [(1, 15), (3, 7), pytest.param(70, 15, marks=pytest.mark.slow)])
def test_an_index_outside_the_cases_takes_the_last(count, opset):
    assert_right(switched(count), range(-1, count + 2), opset=opset)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, n: tf.map_fn(tf.square, x),
        lambda x, n: tf.scan(tf.add, x, 0.0),
        appended,
        written_at_one_place,
        remembered,
    ],
)
def test_a_proved_pattern_is_one_bare_loop(function):
    found = all_operators(assert_right(function, opset=15))
    assert found["Loop"] == 1 and not found.keys() & {"If", "ScatterElements", "ConstantOfShape"}


@pytest.mark.parametrize("function", [in_both_arms, filtered, filled_then_read])
def test_no_round_copies_what_earlier_rounds_wrote(function):
    """An inner Loop collects the writes, and only an outer one carries the list."""
    loops = [node for graph, _ in graphs_in(exported(function).graph) for node in graph.node if node.op_type == "Loop"]
    assert any(len(loop.output) == len(loop.input) for loop in loops)


def test_the_runtime_counts_the_rounds():
    (loop,) = (node for node in exported(lambda x, n: repeated(x, n)).graph.node if node.op_type == "Loop")
    assert loop.input[0] and len(loop.input) == 3
    assert {node.op_type for node in loop.attribute[0].g.node} <= {"Mul", "Add", "Identity"}


def test_a_branch_that_is_always_taken_is_no_branch():
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None], "x")
        training = tf.compat.v1.placeholder_with_default(False, [], "keras_learning_phase")
        tf.identity(tf.cond(training, lambda: x * 2, lambda: x * 3), "y")
    model, _ = tf2onnx.convert.from_graph_def(graph.as_graph_def(), input_names=["x:0"], output_names=["y:0"])
    assert (run(model, [X])[0].tolist(), all_operators(model)["If"]) == ([3, 6, 9], 0)


def test_a_table_is_looked_up_in_a_branch_of_a_loop():
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(np.int64([0, 2]), np.int64([5, 7])), -1)

    def function(x, n):
        for i in tf.range(n):
            if i != 1:
                x += tf.cast(table.lookup(tf.cast([i], tf.int64)), x.dtype)
        return x

    assert_right(function)


def test_an_output_keeps_a_name_that_a_node_has_too():
    model = tf.keras.Sequential([tf.keras.Input([5, 3]), tf.keras.layers.SimpleRNN(2, name="Identity")])
    assert tf2onnx.convert.from_keras(model, [tf.TensorSpec([None, 5, 3])])[0].graph.output[0].name == "Identity"


def test_an_op_that_takes_no_array_is_named():
    def function(x, n):
        t = tf.raw_ops.TensorListFromTensor(tensor=x, element_shape=ints())
        return tf.raw_ops.TensorListElementShape(input_handle=t, shape_type=tf.int32), x

    with pytest.raises(Error, match=r"no ONNX form for a TensorArray\n.*\n.*SKIP=TensorListElementShape$"):
        exported(function)


def test_the_general_form_names_its_opset():
    with pytest.raises(Error, match="export with --opset 11"):
        exported(in_both_arms, opset=10)


def test_skipping_one_op_leaves_all_control_flow_to_tf2onnx():
    def function(x, n):
        return tf.map_fn(tf.square, x)

    with disabled():
        stock = exported(function)
    for op in ("StatelessWhile", "TensorListSetItem"):
        with disabled(op, "Less"):
            assert all_operators(exported(function)) == all_operators(stock)


@pytest.mark.parametrize("is_taken_apart", [False, True])
def test_a_frozen_graph_with_tensor_arrays(is_taken_apart):
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    traced = tf.function(lambda x: tf.scan(lambda a, b: a * 2 + b, x, 0.0)).get_concrete_function(SPECS[0])
    graph = convert_variables_to_constants_v2(traced).graph if is_taken_apart else traced.graph
    model, _ = tf2onnx.convert.from_graph_def(graph.as_graph_def(), input_names=["x:0"], output_names=["Identity:0"])
    assert run(model, [X])[0].tolist() == [1, 4, 11]


layers, STEPS = tf.keras.layers, np.random.default_rng(0).normal(size=(2, 5, 3)).astype(np.float32)
BIASED = {"bias_initializer": "random_normal"}
IS_KERAS_3 = hasattr(tf.keras, "KerasTensor")
FUSED = {
    "LSTM": lambda: layers.LSTM(4, return_sequences=True, return_state=True, **BIASED),
    "LSTM, two-way": lambda: layers.Bidirectional(layers.LSTM(4)),
    "GRU": lambda: layers.GRU(4, return_sequences=True, return_state=True, **BIASED),
    "GRU, last step": lambda: layers.GRU(4, "relu" if IS_KERAS_3 else "tanh", go_backwards=True, **BIASED),
    "GRU, two-way": lambda: layers.Bidirectional(layers.GRU(4, return_sequences=True, **BIASED)),
}
if IS_KERAS_3:
    FUSED["GRU, reset before"] = lambda: layers.GRU(4, reset_after=False, **BIASED)
    FUSED["GRU, gate by gate"] = lambda: layers.GRU(4, recurrent_dropout=0.5, **BIASED)
    FUSED["GRU, without a bias"] = lambda: layers.GRU(4, use_bias=False)


def assert_close(function, shape):
    model = exported(function, [tf.TensorSpec(shape)])
    for got, wanted in zip(run(model, [STEPS]), in_tensorflow(tf.function(function), STEPS)):
        np.testing.assert_allclose(got, wanted, atol=1e-5)
    return all_operators(model)


@pytest.mark.parametrize("shape", sampled([(None, None, 3), (None, 5, 3), (2, 5, 3)], (None, None, 3)))
@pytest.mark.parametrize("name", FUSED)
def test_a_recurrent_layer_is_fused(name, shape):
    (layer := FUSED[name]())(STEPS)
    found = assert_close(lambda x: layer(x), shape)
    assert found[name.split(",")[0]] and not found["Loop"]


@pytest.mark.parametrize("change", ["fewer steps", "backwards", "clipped"])
@pytest.mark.parametrize("kind", [layers.LSTMCell, layers.GRUCell])
def test_another_loop_around_a_cell_is_not(kind, change):
    (cell := kind(4)).build([None, 3])

    def function(x):
        count, states = tf.shape(x)[1], [tf.zeros([tf.shape(x)[0], 4])] * (1 + (kind is layers.LSTMCell))
        rows, results = (
            tf.TensorArray(x.dtype, count).unstack(tf.transpose(x, [1, 0, 2])),
            tf.TensorArray(x.dtype, count),
        )
        for i in tf.range(count - 2 if change == "fewer steps" else count):
            y, states = cell(rows.read(count - 1 - i if change == "backwards" else i), states)
            states = [tf.minimum(state, 0.01) if change == "clipped" else state for state in tf.nest.flatten(states)]
            results = results.write(i, y)
        return results.stack(), states[0]

    assert assert_close(function, [None, None, 3])["Loop"]


def test_a_cell_that_is_stacked_on_a_gru_keeps_its_loop():
    (layer := layers.RNN(layers.StackedRNNCells([layers.GRUCell(3), layers.LSTMCell(2)])))(STEPS)
    assert_close(lambda x: layer(x), [None, None, 3])


@pytest.mark.parametrize("step", [tf.add, tf.maximum, lambda x, y: tf.nn.relu(x) + y])
def test_a_transpose_that_only_a_body_reads_stays_outside(step):
    def function(x):
        turned = tf.transpose(tf.sin(x), [2, 0, 1])
        start = tf.ones_like(x[0, 0])[:, None, None] * tf.ones_like(x[None, :, :, 0])
        return tf.while_loop(
            lambda i, _: i < tf.shape(x)[0], lambda i, y: (i + 1, step(turned, y[:1]) + y), (0, start)
        )[1]

    assert_close(function, [None, None, 3])
