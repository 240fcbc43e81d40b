import numpy as np
import onnx
import onnxslim
import pytest
import tensorflow as tf
import tf2onnx
from child import run
from edge_values import edges
from helpers import (
    INTEGERS,
    PORTABLE,
    RUNNABLE,
    as_lists,
    assert_exact,
    assert_same,
    export,
    in_tensorflow,
    ints,
    operand_pairs,
    operators,
    stock_answer,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from sampling import sampled

from tf2onnx_floordiv import Error

OPSETS = range(7, max(tf2onnx.constants.OPSET_TO_IR_VERSION) + 1)


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


IN_PYTHON = {
    "FloorDiv": lambda a, b: a // b,
    "FloorMod": lambda a, b: a % b,
    "TruncateDiv": truncated,
    "Div": truncated,
    "Mod": lambda a, b: a - truncated(a, b) * b,
    "TruncateMod": lambda a, b: a - truncated(a, b) * b,
}


def names_for(dtype):
    return list(IN_PYTHON) if np.dtype(dtype) in (np.int32, np.int64) else list(IN_PYTHON)[:4]


def apply(name, a, b):
    return getattr(tf.raw_ops, name)(x=a, y=b)


def every_division(a, b):
    return [apply(name, a, b) for name in names_for(a.dtype.as_numpy_dtype)]


def in_python(a, b):
    a, b = np.broadcast_arrays(a, b)
    pairs, modulus = list(zip(a.ravel().tolist(), b.ravel().tolist())), 1 << 8 * a.itemsize
    wrapped = ([IN_PYTHON[name](x, y) % modulus for x, y in pairs] for name in names_for(a.dtype))
    return [np.array(values, f"u{a.itemsize}").view(a.dtype).reshape(a.shape) for values in wrapped]


@pytest.mark.parametrize("dtype", RUNNABLE)
def test_all_8_bit_pairs_and_the_edges_of_wider_types(dtype):
    values = edges(dtype)
    a, b = values[:, None], values[values != 0][None, :]
    model = assert_exact(every_division, a, b)
    assert_same(run(model, [a, b]), in_python(a, b))
    # onnxslim takes open dimensions that meet in a broadcast to be equal, with stock's exports too.
    a, b = np.broadcast_arrays(a, b)
    assert_same(run(onnxslim.slim(model), [a, b]), in_python(a, b))


@pytest.mark.parametrize("dtype", RUNNABLE)
def test_edges_by_a_scalar_input(dtype):
    a = edges(dtype)
    model = export(every_division, a, np.array(1, dtype))
    for b in {a[0], a[-1], *a[abs(a.astype(float)) < 4]} - {0}:
        assert_same(run(model, [a, np.array(b)]), in_python(a, b))


@pytest.mark.parametrize("opset", sampled([7, 15], 15))
@pytest.mark.parametrize("dtype", sampled(RUNNABLE, "int8", "int32", "int64", "uint8"))
def test_edges_by_constants(dtype, opset):
    a = edges(dtype)[:, None]
    scalars = {a.min(), a.max(), *a[np.isin(a.astype(float), [-8, -3, -1, 1, 2, 7])]} - {0}
    divisors = [b for b in (*scalars, a[a > 0], a[a < 0], a[a != 0]) if b.size]
    model = export(lambda a: [every_division(a, b) for b in divisors], tf.TensorSpec([None, 1], dtype), opset=opset)
    expected = [result for b in divisors for result in in_python(a, b)]
    assert_same(in_tensorflow(lambda a: [every_division(a, b) for b in divisors], a), expected)
    for variant, optimize in ((model, True), (model, False), (onnxslim.slim(model), True)):
        assert_same(run(variant, [a], optimize), expected)


@pytest.mark.parametrize("opset", sampled(OPSETS, 7, 11, 15, OPSETS[-1]))
@pytest.mark.parametrize("dtype", RUNNABLE)
def test_every_opset(dtype, opset):
    values = edges(dtype)[::3]
    values = np.append(values, np.array(-1).astype(dtype))
    assert_exact(every_division, values[:, None], values[values != 0], opset=opset)


@pytest.mark.parametrize("opset", sampled(OPSETS, 15))
@pytest.mark.parametrize("dtype", sampled(INTEGERS, "int8", "int64", "uint16"))
def test_every_branch_is_valid_onnx(dtype, opset):
    def function(a, b, x):
        pairs = operand_pairs(a, b, x)
        return [every_division(tf.convert_to_tensor(p, a.dtype), tf.convert_to_tensor(q, a.dtype)) for p, q in pairs]

    a = np.ones(3, dtype)
    onnx.checker.check_model(export(function, a, a, np.ones((3, 3), np.float32), opset=opset), full_check=True)


@pytest.mark.parametrize("opset", [7, 15])
@pytest.mark.parametrize("dtype", INTEGERS)
def test_a_lowering_holds_one_div_and_only_portable_operators(dtype, opset):
    a = np.ones(1, dtype)
    for name in names_for(dtype):
        model = export(lambda a, b, name=name: apply(name, a, b), a, a, opset=opset)
        onnx.checker.check_model(model, full_check=True)
        assert operators(model)["Div"] == 1
        assert set(operators(model)) <= PORTABLE | ({"Xor", "Where"} if dtype == "int64" else set())


def halve_twice(n):
    half = -(-n // 2)
    return -(-half // 2)


NINES, FOURS = ints(9, -9), ints(4, 4)
FAILING_ON_STOCK = {
    "ceildiv": (lambda a, b: -(-a // b), [ints(3, 7, 10), np.array(3, np.int32)], [[1, 3, 4]]),
    "signs": (tf.math.floordiv, [np.int64([9, -9, 9, -9]), np.int64([4, 4, -4, -4])], [[2, -3, -3, 2]]),
    "lengths": (halve_twice, [ints(17, 10, 3)], [[5, 3, 1]]),
    "frames": (lambda x: tf.shape(tf.signal.frame(x, 4, 3, pad_end=True)), [np.ones(10, np.float32)], [[4, 4]]),
    "padding": (lambda x: tf.size(tf.pad(x, [[0, -tf.shape(x)[0] % 8]])), [np.ones(11, np.float32)], [16]),
    "buckets": (lambda a: a % 1000003, [np.int64([-(2**62) - 12345])], [[149984]]),
    "int8": (lambda a, b: (a // b, a % b), [np.int8([-9, 9]), np.int8([4, 4])], [[-3, 2], [3, 1]]),
    "int16": (tf.math.floordiv, [np.int16([9, 17]), np.int16([4, 4])], [[2, 4]]),
    "one": (lambda n: 1 % n, [ints(1, 2, 5)], [[0, 1, 1]]),
    "minimum": (lambda a, b: (a // b, a % b), [ints(-(2**31), 6), ints(-1, 3)], [[-(2**31), 2], [0, 0]]),
    "Mod": (lambda a, b: tf.raw_ops.Mod(x=a, y=b), [NINES, FOURS], [[1, -1]]),
    "truncatemod": (tf.truncatemod, [NINES, FOURS], [[1, -1]]),
    "float truncatediv": (tf.truncatediv, [np.float32(NINES), np.float32(FOURS)], [[2, -2]]),
}


@pytest.mark.parametrize("row", FAILING_ON_STOCK)
def test_inputs_that_stock_gets_wrong(row):
    function, inputs, right = FAILING_ON_STOCK[row]
    assert as_lists(run(assert_exact(lambda *x: function(*x), *inputs, opset=13), inputs)) == right
    assert stock_answer(function, inputs, opset=13) != right


@pytest.mark.parametrize("name", ["FloorDiv", "FloorMod", "TruncateDiv", "TruncateMod"])
def test_a_zero_divisor_gives_no_number(name):
    a, b = ints(-(2**31), -7), ints(-1, 2)  # only a lowered model gets these right, so the error is the zero's
    model = assert_exact(lambda a, b: apply(name, a, b), a, b)
    with pytest.raises(RuntimeError, match=r"by zero|terminated abruptly"):
        run(model, [a, ints(-1, 0)])
    with pytest.raises(RuntimeError, match=r"zero|terminated abruptly"):
        run(export(lambda a: apply(name, a, ints(-1, 0)), a), [a])


@pytest.mark.parametrize("opset", [7, 10, 18])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_floats_truncate(dtype, opset):
    special = [0.0, -0.0, 0.1, -0.5, 1, -3, 9, 2047, 6e4, np.finfo(dtype).max, np.inf, -np.inf, np.nan]
    values = np.array([*special, *np.random.default_rng(0).normal(size=60) * 100], dtype)
    names = ["TruncateDiv"] + (["Mod", "TruncateMod"] if opset >= 10 and dtype != "float16" else [])
    assert_exact(lambda a, b: [apply(name, a, b) for name in names], values[:, None], values, opset=opset)


def test_a_float_remainder_before_opset_10_is_an_error():
    with pytest.raises(Error, match=r"'TruncateMod'.*opset 10"):
        export(lambda a, b: tf.truncatemod(a, b), np.float32([1]), np.float32([1]), opset=9)


@pytest.mark.parametrize(
    "function",
    [
        lambda n: 1 // n * 7,
        lambda n: tf.truncatediv(1, n) * n,
        lambda n: tf.truncatemod(1, n),
        lambda n: 1 % tf.maximum(n, 1),
        lambda n: 1 // tf.size(n) * 7,
        lambda n: tf.unstack(tf.shape(tf.ones([1, 1])[: tf.size(n)]))[1] % tf.maximum(n, 1),
    ],
)
def test_a_dividend_of_one_escapes_div_mul_fusion(function):
    n = ints(1, 2, 5, -3)
    model = assert_exact(function, n)
    assert_same(run(onnxslim.slim(model), [n]), in_tensorflow(function, n))


def test_a_size_that_an_optimizer_finds_to_be_one_escapes_fusion():
    x = np.ones((1, 5), np.float32)
    model = export(lambda x: tf.gather(tf.shape(x, tf.int64), 0) % tf.size(x, tf.int64), tf.TensorSpec([1, None]))
    assert as_lists(run(onnxslim.slim(model), [x])) == [1]


@pytest.mark.parametrize("dtype", ["int8", "int32"])
@pytest.mark.parametrize("constant", [False, True])
def test_a_transposed_dividend_with_a_divisor_of_higher_rank(dtype, constant):
    a = (np.arange(120).reshape(2, 3, 4, 5) - 60).astype(dtype)
    divisor = np.array([2, 3, 5, 7, 11, 13], dtype).reshape(2, 1, 1, 1, 3)

    def function(a, b):
        return every_division(tf.transpose(a, [0, 2, 3, 1]), divisor if constant else b)

    model = assert_exact(function, a, divisor)
    again = tf2onnx.graph.GraphUtil.optimize_model_proto(model, catch_errors=False)
    assert_same(run(again, [a, divisor]), in_tensorflow(function, a, divisor))


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: tf.cast(a * 3, tf.int8) // tf.cast(b + 256, tf.int8),
        lambda a, b: tf.cast(a, tf.int8) // tf.cast(b, tf.int8) % 7,
        lambda a, b: tf.cast(tf.truncatediv(tf.cast(a * 256, tf.int16), tf.cast(b, tf.int16)), tf.int64),
    ],
)
def test_narrow_values_wrap_between_casts(function):
    assert_exact(function, ints(-128, 100, -77), ints(-1, 7, 5))


def test_unknown_rank():
    model = export(every_division, *[tf.TensorSpec(None, tf.int32)] * 2)
    for a, b in [(np.array(-7, np.int32), ints(2, -2)), (ints(-7, 7).reshape(2, 1, 1), ints(2, -2))]:
        assert_same(run(model, [a, b]), in_python(a, b))


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: tf.map_fn(lambda row: row // b + row % 3, a),
        lambda a, b: tf.cond(b[0] < 0, lambda: a // b, lambda: a % b),
        lambda a, b: tf.while_loop(lambda x: tf.reduce_min(x) // 4 > -9, lambda x: [x // 2 * 3 - 1], [a]),
        # The first pass sees a size, and later ones a negative number.
        lambda a, b: tf.while_loop(lambda i, n: i < 3, lambda i, n: (i + 1, n // 3 - 8), (0, tf.size(a))),
    ],
)
def test_inside_control_flow(function):
    assert_exact(function, ints(-7, 8, -9, 10).reshape(2, 2), ints(-4, 3))


def test_inside_tensorflow_1_control_flow():
    tf.compat.v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            a = tf.compat.v1.placeholder(tf.int32, [None], "a")
            tf.identity(tf.while_loop(lambda i, x: i < 2, lambda i, x: (i + 1, x // 2), (0, a))[1], "y")
    finally:
        tf.compat.v1.enable_control_flow_v2()
    model = tf2onnx.tfonnx.process_tf_graph(graph, input_names=["a:0"], output_names=["y:0"]).make_model("")
    assert as_lists(run(model, [ints(-9, 9)])) == [[-3, 2]]


@settings(max_examples=80)
@given(st.data())
@pytest.mark.slow
def test_random_shapes_types_and_chains(data):
    dtype = np.dtype(data.draw(st.sampled_from(RUNNABLE)))
    shapes = data.draw(arrays.mutually_broadcastable_shapes(num_shapes=4, max_dims=3, min_side=0, max_side=3))
    values = st.one_of(arrays.from_dtype(dtype), st.sampled_from(edges(dtype).tolist()))
    a = data.draw(arrays.arrays(dtype, shapes.input_shapes[0], elements=values))
    divisors = [data.draw(arrays.arrays(dtype, s, elements=values.filter(bool))) for s in shapes.input_shapes[1:]]
    steps = data.draw(st.lists(st.tuples(st.sampled_from(names_for(dtype)), st.booleans()), min_size=1, max_size=3))

    def chain(x, *fed):  # ONNX Runtime 1.18 mishandles any Div by an empty constant
        for (name, is_constant), constant, tensor in zip(steps, divisors, fed):
            x = apply(name, x, constant if is_constant and constant.size else tensor)
        return x

    assert_exact(chain, a, *divisors, opset=data.draw(st.sampled_from(OPSETS)))
