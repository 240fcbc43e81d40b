"""Each operation besides integer division against TensorFlow, bit for bit, with a stock control that fails."""

import itertools
import re

import numpy as np
import onnx
import pytest
import tensorflow as tf
from cases import IGNORING, ROWS, f32
from child import run
from edge_values import edges
from helpers import INTEGERS, ORT_VERSION, as_lists, export, in_tensorflow, ints, stock_answer
from sampling import sampled

FLOATS = ["float16", "float32", "float64"]
WIDE = ["int32", "int64", "uint32", "uint64"]
SURVIVES_NO_ROWS = ORT_VERSION > (1, 18)  # an older TopK kills the process, in stock's export too
# The runtime refuses its export or dies on it, or tf2onnx gives up on a graph that it has broken.
STOCK_FAILURES = r"^\[ONNXRuntimeError\]|terminated abruptly|make_sure failure: Cannot find node"
RANDOM = np.random.default_rng(0)


def bits(array):
    """All NaNs count as one."""
    if array.dtype.kind == "O":
        return array.shape, array.astype(bytes).tolist()
    canonical = np.where(np.isnan(array), np.nan, array).astype(array.dtype) if array.dtype.kind == "f" else array
    return array.dtype, array.shape, canonical.tobytes()


def check(function, *cases, stock_fails=True, specs=None, **options):
    """Each case is a list of inputs. The control is that stock fails on one of them."""
    specs = specs or cases[0]
    model = export(lambda *x: function(*x), *specs, **options)
    if all(output.type.tensor_type.HasField("shape") for output in model.graph.output):  # the checker wants a rank
        onnx.checker.check_model(model, full_check=True)
    expected = [in_tensorflow(function, *case) for case in cases]
    for case, right in zip(cases, expected):
        for optimize in (True, False):
            for got, wanted in zip(run(model, case, optimize), right):
                assert bits(got) == bits(wanted), np.testing.assert_array_equal(got, wanted)
    if stock_fails:
        try:
            stock = export(lambda *x: function(*x), *specs, stock=True, **options)
            answers = [list(map(bits, run(stock, case))) for case in cases]
        except (RuntimeError, ValueError) as error:
            assert re.search(STOCK_FAILURES, str(error)), error
        else:
            assert answers != [list(map(bits, right)) for right in expected]


def pairs(a, b):
    """Every pair by broadcasting, and an empty tensor."""
    return [a[:, None], b], [a[:0, None], b]


def is_right(answer, right):
    return answer is not None and np.shape(answer) == np.shape([right]) and np.allclose(answer, [right], 2e-7, 0)


@pytest.mark.parametrize("opset", sampled([11, 13, 18], 11))
@pytest.mark.parametrize("row", ROWS)
@pytest.mark.slow
def test_everyday_inputs(row, opset):
    op, function, inputs, right = ROWS[row]
    assert is_right(run(export(function, *inputs, opset=opset), inputs), right)
    if opset < 16 or not op.startswith(("Bitwise", "Invert", "TensorScatter")):  # stock has these at later opsets
        assert not is_right(stock_answer(function, inputs, opset=opset), right)


@pytest.mark.parametrize("dtype", FLOATS)
def test_select(dtype):
    values = edges(dtype)
    x = values[bits_differ(values, -0.0)]  # a stated limit, held by the next test
    condition = RANDOM.integers(2, size=(len(x), len(values))).astype(bool)
    check(tf.where, [condition, x[:, None], values], [condition[:0], x[:0, None], values], opset=9)
    rows = [condition[:, 0], np.tile(x[:, None], 3), np.tile(x[::-1, None], 3)]
    check(tf.compat.v1.where, rows, opset=9)
    of_unknown_rank = [*rows, ints(*rows[1].shape)]
    check(lambda c, x, y, shape: tf.compat.v1.where(c, tf.reshape(x, shape), tf.reshape(y, shape)), of_unknown_rank)


def bits_differ(values, number):
    return (values != number) | (np.signbit(values) != np.signbit(number))


def test_only_a_mask_that_is_broadcast_drops_the_sign_of_a_zero_in_the_true_branch():
    branches = [f32([[-0.0, 1]]), f32([[1, -0.0]])]
    for mask, signs in (([[True, False]], [[True, True]]), ([True, False], [[False, True]])):
        inputs = [np.array(mask), *branches]
        assert np.signbit(run(export(lambda *x: tf.where(*x), *inputs), inputs)[0]).tolist() == signs


@pytest.mark.parametrize("dtype", FLOATS)
def test_select_where_open_sizes_look_equal_and_are_broadcast(dtype):
    full = RANDOM.choice(edges(dtype), (2, 3, 4))
    full[0, 0, 0] = np.inf  # which stock gets wrong
    mask = RANDOM.integers(2, size=(3, 4)).astype(bool)
    cuts = np.s_[:], np.s_[:1], np.s_[:, :1]
    cases = [[mask[i], full[0][j], full[1][k]] for i, j, k in itertools.product(cuts, repeat=3)]
    check(lambda c, x, y: (tf.where(c, x, y), tf.where(c, x, 2), tf.where(x > 0, y, x)), *cases)


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_comparisons_know_nan_at_opset_11(dtype):
    check(lambda a, b: (a <= b, a >= b), *pairs(edges(dtype), edges(dtype)), opset=11)


@pytest.mark.parametrize("opset", sampled([7, 9, 15], 7))
@pytest.mark.parametrize("dtype", INTEGERS)
def test_comparisons(dtype, opset):
    def function(a, b):
        return [a < b, a > b, a <= b, a >= b]

    check(function, *pairs(edges(dtype), edges(dtype)), stock_fails=dtype in WIDE, opset=opset)


@pytest.mark.parametrize("dtype", [*INTEGERS, "float64"])
def test_top_k_with_ties(dtype):
    values = edges(dtype)
    x = RANDOM.choice(values[values == values], (3, 300))
    cases = [[x, np.array(k, np.int32)] for k in (300, 7, 1, 0)] + [[x[:0], np.array(2, np.int32)]] * SURVIVES_NO_ROWS
    check(lambda x, k: tuple(tf.math.top_k(x, k)), *cases, stock_fails=np.dtype(dtype).itemsize > 2, opset=11)


@pytest.mark.skipif("index_type" not in tf.raw_ops.TopKV2.__doc__, reason="this TensorFlow has only int32 indices")
@pytest.mark.parametrize("index_type", ["int16", "int64"])
def test_top_k_with_other_types_of_index(index_type):
    def function(x, k):
        return [tf.math.top_k(tf.cast(x, dtype), k, index_type=index_type).indices for dtype in ("float32", "int32")]

    check(function, [ints(3, 9, 4), np.array(2, index_type)], stock_fails=False)


@pytest.mark.parametrize("dtype", ["int32", "int64", "float64"])
def test_sort_and_argsort(dtype):
    x = (1700000000 + RANDOM.integers(40, size=(9, 11))).astype(dtype)
    check(
        lambda x: [
            f(x, axis, way) for f in (tf.sort, tf.argsort) for axis in (0, 1) for way in ("ASCENDING", "DESCENDING")
        ],
        [x],
    )


@pytest.mark.parametrize("index_type", sampled(["uint8", "int32", "int64"], "int32"))
@pytest.mark.parametrize(
    "values",
    [
        f32([np.inf, -0.0]),
        f32([0, np.nan]),
        np.float16([0.1, 1]),
        np.float64([0.1, -2]),
        np.int8([0, 1]),
        np.int64([2**53 + 1, -1]),
        ints(5, 1),
        np.array([False, True]),
        np.array([b"on", b"off"], object),
    ],
    ids=str,
)
@pytest.mark.slow
def test_one_hot(values, index_type):
    indices, depth = np.resize(edges(index_type), (16, 16)), np.array(5, np.int32)

    def function(i, depth):
        return [
            tf.one_hot(x, depth, *values, axis)
            for x, axis in ((i, -1), (i, 0), (i, 1), (tf.reduce_sum(tf.shape(i)) - 33, 0))
        ]

    cases = [[indices, depth], [indices, np.array(0, np.int32)], [indices[:0], depth]]
    check(function, *cases, opset=11)
    vector = indices.ravel()
    check(lambda i: [tf.one_hot(i, n, *values, axis) for n, axis in ((5, 1), (2049, -1))], [indices], [indices[:0]])
    check(lambda i: tf.one_hot(i, 5, *values, axis=0), [vector], stock_fails=False)
    check(lambda i: tf.one_hot(i, 5, *values), [vector], [vector[:0]])


def test_one_hot_of_a_scalar_has_its_classes_in_order():
    check(lambda i: tf.one_hot(i, 3), [np.array(1, np.int32)], [np.array(-1, np.int32)])


def test_one_hot_with_fed_values_at_opset_9():
    check(lambda i, on, off: tf.one_hot(i, 3, on, off), [ints(-1, 2, 3), np.array(7), np.array(-7)], opset=9)


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_floor_mod(dtype):
    values = edges(dtype)
    check(lambda a, b: a % b, *pairs(values, values), opset=10)
    check(lambda a: (a % 60.0, a % -0.7, a[:, None] % [3.0, -3.0]), [values])


def test_half_floor_div():
    values = np.concatenate([edges("float16"), RANDOM.integers(1, 99, 99).astype(np.float16) / np.float16(10)])
    a, b = (x.ravel() for x in np.meshgrid(values, values))
    if ORT_VERSION == (1, 18):  # a stated limit
        with np.errstate(all="ignore"):
            a, b = (x[bits_differ(a / b, -0.0)] for x in (a, b))
    check(lambda a, b: a // b, [a, b], opset=7)
    check(lambda a, b: a // b, *pairs(np.float16([7, -1, 3]), np.float16([0.7, 0.1])), opset=7)
    check(lambda a, b: (a + a) // b + a, *pairs(np.arange(9, dtype=np.float16), np.float16([0.7, 0.1, 1.4])))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.slow
def test_float_range(dtype):
    ranges = [(0, 1, 1 / n) for n in range(1, 99)] + [(3, 3, 1), (2**24, 2**24 + 8, 0.5), (-0.0, 1, 9)]
    ranges += [(s / 10, s / 10 - n / 10, -d / 100) for s, n, d in RANDOM.integers(1, 40, (60, 3))]
    check(tf.range, *([np.array(x, dtype) for x in case] for case in ranges), opset=11)


@pytest.mark.parametrize("opset", sampled([11, 18], 11))
@pytest.mark.parametrize("dtype", sampled(["float16", "float32", "float64", "int8", "int32", "int64"], "float32"))
def test_segments(dtype, opset):
    """Small whole numbers, whose sum does not depend on the order."""
    data = RANDOM.choice([-2, -1, 1, 2, 3], (9, 2)).astype(dtype)
    ordered, shuffled = ints(1, 1, 1, 1, 3, 4, 4, 7, 7), ints(2, -1, 0, 2, -5, 5, 2, -1, 0)
    names = ["max", "min"] + ([] if dtype == "int8" else ["sum", "prod"])
    for name in names + ["mean"] * (dtype != "int8"):
        check(getattr(tf.math, f"segment_{name}"), [data, ordered], [data[:0], ordered[:0]], opset=opset)
    for name in names:
        cases = (
            [data, shuffled, np.array(7)],
            [data, -abs(shuffled) - 1, np.array(2)],
            [data[:0], shuffled[:0], np.array(0)],
        )
        check(getattr(tf.math, f"unsorted_segment_{name}"), *cases, opset=opset)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_segment_extremes(dtype):
    values = edges(dtype)
    values = values[values == values]
    ids = np.arange(len(values)) * 2
    check(lambda x, s: [tf.math.segment_max(x, s), tf.math.segment_min(x, s)], [values, ids])
    check(
        lambda x, s: [tf.math.unsorted_segment_max(x, s - 2, 999), tf.math.unsorted_segment_min(x, s - 2, 999)],
        [values, ids],
    )


@pytest.mark.parametrize("name", ["sum", "mean", "sqrt_n"])
def test_sparse_segments(name):
    function, case = (
        getattr(tf.sparse, f"segment_{name}"),
        [f32([[1, 2], [3, 4], [8, 6]]), ints(2, 0, 1, 1, 0), ints(0, 0, 0, 0, 3)],
    )
    check(lambda *x: [function(*x), function(*x, num_segments=6)], case, stock_fails=name != "sum")


@pytest.mark.parametrize("merges", [False, True])
@pytest.mark.parametrize(("blank", "dtype"), [(0, "float32"), (None, "float32"), (-2, "float64")])
def test_ctc_greedy_decoder(blank, dtype, merges):
    def function(logits, lengths):
        (labels,), scores = tf.nn.ctc_greedy_decoder(logits, lengths, merges, blank)
        return labels.indices, labels.values, labels.dense_shape, scores + 0.5  # which has no -0

    tied, lengths = RANDOM.integers(-2, 2, (30, 4, 3)).astype(dtype), ints(30, 0, 7, 1)
    padded = np.where(np.arange(30)[:, None, None] < lengths[:, None], tied, -np.inf)
    silent = np.zeros_like(tied) + np.eye(3, dtype=dtype)[-1 if blank is None else blank]
    check(function, [tied, lengths], [padded, lengths], [silent, lengths], [tied, lengths * 0], opset=11)


def test_sparse_segments_of_constant_rows():
    rows, picked = f32([[1, 2], [3, 4], [8, 6]]), ints(2, 0, 1)
    check(lambda ids: tf.sparse.segment_sum(rows, picked, ids), [ints(0, 0, 2)], stock_fails=False)


def test_segments_with_ids_of_higher_rank_and_data_of_unknown_rank():
    data, ids = np.arange(12, dtype=f32).reshape(2, 3, 2), np.int64([[0, -1, 2], [2, 2, 0]])
    check(lambda x, s: tf.math.unsorted_segment_sum(x, s, 4), [data, ids])
    check(lambda x, s, shape: tf.math.segment_mean(tf.reshape(x, shape), s), [data, ints(1, 1), ints(2, 3, 2)])


@pytest.mark.parametrize("opset", sampled([11, 15], 15))
@pytest.mark.parametrize("dtype", sampled(INTEGERS, "int32", "uint8"))
def test_shifts(dtype, opset):
    values = edges(dtype)
    counts = np.concatenate([values, np.arange(65).astype(dtype)])
    check(lambda a, b: (tf.bitwise.left_shift(a, b), tf.bitwise.right_shift(a, b)), *pairs(values, counts), opset=opset)
    check(
        lambda a: [
            tf.cast(f(a, n), tf.int64) for f in (tf.bitwise.left_shift, tf.bitwise.right_shift) for n in (3, 99)
        ],
        [values],
    )


@pytest.mark.parametrize(
    ("chain", "values"),
    [
        (["float32", "int32", "bool"], [0.5, -0.5, 1.5, 0]),
        (["int32", "int8", "bool"], [256, 257, 0]),
        (["float32", "float16", "float32"], edges("float32")),
        (["float64", "float32", "float64"], edges("float64")),
        (["float64", "float32", "int32"], [0.99999999999, 2**24 + 1]),
        (["int64", "float32", "int64"], [2**24 + 1, 2**53 + 1, -7]),
        (["int64", "float64", "int64"], [2**53 + 1, 7]),
        (["int32", "float16", "float32", "int32"], [2049, 7]),
        (["float32", "float16", "bool"], [1e-10, 1]),
    ],
    ids=lambda chain: "-".join(chain) if isinstance(chain[0], str) else "",
)
def test_chains_of_casts(chain, values):
    def function(x):
        for dtype in chain[1:]:
            x = tf.identity(tf.cast(x, dtype))
        return x

    values = np.array(values, chain[0])
    check(function, [values], [values[:0]], opset=7)
    check(function, [values], specs=[tf.TensorSpec(values.shape, chain[0])])


@pytest.mark.parametrize("dtype", FLOATS)
def test_band_part(dtype):
    x = RANDOM.choice(edges(dtype), (2, 9, 11))

    def function(x, n):
        return [tf.linalg.band_part(x, *limits) for limits in ((-1, 0), (0, -1), (1, 2), (n, n))]

    check(function, [x, np.array(3, np.int32)], [x[:0], np.array(-1, np.int32)], opset=11)


@pytest.mark.parametrize("opset", sampled([11, 15, 16, 18], 15, 18))
@pytest.mark.parametrize("dtype", sampled([*FLOATS, *INTEGERS, "bool"], "float32", "int64", "uint8", "bool"))
def test_scatters_combine_at_a_repeated_index(dtype, opset):
    def function(tensor, indices, updates):
        names = ["add", "sub", "max", "min"] * (dtype != "bool")
        combined = [getattr(tf, f"tensor_scatter_nd_{name}")(tensor, indices, updates) for name in names]
        return [*combined, tf.scatter_nd(indices, updates, tf.shape(tensor))]

    values = edges(dtype) if dtype in INTEGERS else np.arange(-2, 3).astype(dtype)
    tensor, updates = RANDOM.choice(values, (3, 4, 2)), RANDOM.choice(values, (5, 8, 2))
    indices = RANDOM.integers(2, size=(5, 8, 2), dtype=np.int32) * ints(2, 3)
    cases = [tensor, indices, updates], [tensor, indices * 0, updates], [tensor, indices[:0], updates[:0]]
    if dtype != "bool" or ORT_VERSION > (1, 18):  # older releases of TensorFlow scatter no booleans
        check(function, *cases, stock_fails=opset < 16 and dtype != "bool", opset=opset)


@pytest.mark.skipif(not IGNORING, reason="this TensorFlow has no bad_indices_policy")
@pytest.mark.parametrize("opset", [11, 18])
def test_bad_indices_are_ignored_where_that_is_asked(opset):
    def function(x, i, y):
        names = [f"TensorScatter{name}" for name in ("Add", "Sub", "Max", "Min", "Update")]
        return [
            *(getattr(tf.raw_ops, name)(tensor=x, indices=i, updates=y, **IGNORING) for name in names),
            tf.raw_ops.ScatterNd(indices=i, updates=y, shape=tf.shape(x), **IGNORING),
            tf.raw_ops.GatherNd(params=x, indices=i, **IGNORING),
        ]

    x, indices = f32([[1, 2, 3], [4, 5, 6]]), ints([0, -1], [1, 1], [-1, 0], [0, 3], [2, 0])
    check(function, [x, indices, f32([7, 8, 9, 1, 2])], [x, indices[2:], f32([7, 8, 9])], opset=opset)


ROUNDED = {
    "cross entropy": (
        lambda x, i: tf.nn.sparse_softmax_cross_entropy_with_logits(i, x),
        [f32([[1, 2, 3], [0, 200, -1e9]]), ints(2, 0)],
    ),
    "its gradient": (
        lambda x, i: tf.raw_ops.SparseSoftmaxCrossEntropyWithLogits(features=x, labels=i)[1],
        [f32([[1, 2, 3], [0, 200, -1e9]]), ints(2, 0)],
    ),
    "a float64 NaN": (
        lambda x, i: tf.nn.sparse_softmax_cross_entropy_with_logits(i, x),
        [np.float64([[0, np.nan], [0, 200]]), ints(0, 0)],
    ),
    "saturation": (
        lambda x: [tf.image.adjust_saturation(x, factor) for factor in (0, 0.3, 9)],
        [RANDOM.integers(0, 5, (9, 9, 3)).astype(f32) / 4],
    ),
}


@pytest.mark.parametrize("opset", [11, 18])
@pytest.mark.parametrize("name", ROUNDED)
def test_formulas_that_are_right_up_to_rounding(name, opset):
    function, inputs = ROUNDED[name]
    expected, stock = in_tensorflow(function, *inputs), stock_answer(function, inputs, opset=opset)
    np.testing.assert_allclose(run(export(function, *inputs, opset=opset), inputs), expected, 1e-6, 1e-6)
    assert stock is None or not np.allclose(stock, expected, atol=1e-3)


def dim(x):
    return tf.shape(x)[0]


STOCK_IS_RIGHT = {
    "finite constants": lambda x, i: tf.where(x > 0, 1.0, np.arange(99, dtype=f32)[:, None]),
    "integers selected": lambda x, i: tf.where(x > 0, i, -i),
    "floats compared": lambda x, i: x < x * x,
    "one small side": lambda x, i: (i < 1000, i > dim(x) % 9),
    "native or-equal": lambda x, i: i <= i * i,
    "float32 top-k": lambda x, i: tf.math.top_k(x, 1).indices,
    "small top-k": lambda x, i: tf.math.top_k(tf.cast(x > 0, tf.int32), 1).values,
    "one_hot of an argmax": lambda x, i: tf.one_hot(tf.argmax(x[None], 1), 4),
    "one_hot inside its depth": lambda x, i: tf.one_hot(tf.cast(x > 0, tf.int32), 2, dtype=tf.int32),
    "float32 floordiv": lambda x, i: x // 0.7,
    "integer range": lambda x, i: tf.range(dim(x)),
    "a shift in range": lambda x, i: tf.bitwise.right_shift(dim(x), 2),
    "a band of ones": lambda x, i: tf.linalg.band_part(tf.ones([dim(x), dim(x)]), -1, 0),
    "distinct indices": lambda x, i: tf.scatter_nd([[2], [0]], x, [3]),
    "a lone cast": lambda x, i: tf.cast(x, tf.int32),
    "casts that lose nothing": lambda x, i: tf.cast(tf.cast(x, tf.float64), tf.int32),
    "casts of a size": lambda x, i: tf.cast(tf.cast(tf.shape(x, tf.int64), tf.int32), tf.float32),
}


@pytest.mark.parametrize("name", STOCK_IS_RIGHT)
def test_where_stock_is_right_ours_is_too(name):
    function, inputs = STOCK_IS_RIGHT[name], [f32([-1.5, 2]), ints(7, -7)]
    check(function, inputs, stock_fails=False)


def test_inside_control_flow():
    def function(x, t):
        guarded = tf.map_fn(lambda row: tf.where(row > 0, tf.sqrt(row), 0.0), x)
        return tf.cond(t[0] > t[1], lambda: guarded % 1.5, lambda: x)

    check(function, [f32([[-1, 4], [9, -9]]), ints(1700000060, 1700000001)])


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_ragged_range(dtype):
    def function(*operands):
        rows = tf.ragged.range(*operands, row_splits_dtype="int64" if dtype == "int32" else "int32")
        return rows.row_splits, rows.flat_values

    starts, limits, deltas = RANDOM.integers(-9, 9, (3, 99)).astype(dtype)
    deltas[deltas == 0] = 2
    one = np.array(1, dtype)
    for case in ([starts, limits, deltas], [one, limits, one + one], [starts, one, -one], [one, one, one]):
        case = [np.asarray(x) for x in case]
        model = export(function, *case, opset=11)
        for inputs in (
            case,
            [x[:0] if x.ndim else x for x in case],
            [case[0], case[0] if case[0].ndim == case[1].ndim else case[1], case[2]],
        ):
            assert list(map(bits, run(model, inputs))) == list(map(bits, in_tensorflow(function, *inputs)))
    empty_row = [ints(5, 0), ints(4, 3)]
    assert stock_answer(lambda a, b: tf.ragged.range(a, b, 2).flat_values, empty_row) == [[5, 0, 2]]
    assert as_lists(run(export(lambda a, b: tf.ragged.range(a, b, 2).flat_values, *empty_row), empty_row)) == [[0, 2]]


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_unravel_index(dtype):
    def function(i, dims):
        return [tf.unravel_index(x, d) for x in (i, i[1]) for d in (dims, np.array([3, 1, 4, 5], dtype))]

    inputs = [np.array([5, 11, 0, 59], dtype), np.array([2**20, 3, 7], dtype)]
    for opset in (11, 18):
        assert list(map(bits, run(export(function, *inputs, opset=opset), inputs))) == list(
            map(bits, in_tensorflow(function, *inputs))
        )
    assert stock_answer(function, inputs) is None
