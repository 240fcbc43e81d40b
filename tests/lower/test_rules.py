"""Each operator's rule alone: its interval is the one written here, and holds what ONNX Runtime computes."""

import numpy as np
import onnx
import pytest
from child import run
from onnx import TensorProto, helper, parser

from tf2onnx_floordiv._graph.index import Index
from tf2onnx_floordiv._lower.bounds import Bounds
from tf2onnx_floordiv._lower.dimensions import picked_position
from tf2onnx_floordiv._lower.rules import COUNT, RULES

ANY, DIMENSION = (-(2**63), 2**63 - 1), (0, 2**28)
CONSTANTS = """
    int64[4] a = {-7, 2, 5, -1}, int64[4] b = {3, 4, 9, 3}, int64[4] n = {-9, -8, -3, -3}, int64[1] zero = {0},
    int64[1] one = {1}, int64[1] two = {2}, int64[2] square = {2, 2}, int64 s = {3}, int64 t = {-4}, int64 u = {1},
    int64[1] odd = {16777217}, int64[1] minus_odd = {-16777219}, float[1] half = {-0.5}, float[1] large = {2.5}
"""
BRANCHES = """
    then_branch = t () => (int64[4] p) {{ p = Identity({}) }},
    else_branch = e () => (int64[4] q) {{ q = Identity({}) }}
"""
CASES = {
    "y = Add(a, b)": (-4, 14),
    "y = Sub(a, b)": (-16, 2),
    "y = Mul(a, n)": (-45, 63),
    "y = Div(a, b)": (-3, 1),
    "y = Div(n, b)": (-3, 0),
    "y = Mod(a, b)": (-8, 8),
    "y = Mod(b, b)": (0, 8),
    "q = Div(x, b) p = Mul(q, b) y = Sub(x, p)": (-8, 8),
    "q = Div(a, b) p = Mul(q, b) y = Sub(n, p)": (-18, 24),
    "q = Div(a, b) p = Mul(q, n) y = Sub(a, p)": (-34, 14),
    "y = Sub(x, x)": (0, 0),
    "y = Clip(x, t, s)": (-4, 3),
    "y = Clip(b, t, s)": (3, 3),
    "y = Clip(b, t)": ANY,
    "c = Less(x, a) y = CastLike(c, s)": (0, 1),
    "y = Neg(a)": (-5, 7),
    "y = Neg(x)": ANY,
    "y = Abs(a)": (0, 7),
    "y = Abs(x)": ANY,
    "i = Cast<to=6>(a) r = Relu(i) y = Cast<to=7>(r)": (0, 5),
    "i = Cast<to=6>(n) r = Relu(i) y = Cast<to=7>(r)": (0, 0),
    "i = Cast<to=6>(b) r = Relu(i) y = Cast<to=7>(r)": (3, 9),
    "y = Max(a, n)": (-7, 5),
    "y = Min(a, n)": (-9, -3),
    "y = ReduceSum(b)": (0, 9 * 2**30),
    "y = ReduceSum(n, zero)": (-9 * 2**30, 0),
    "y = Range(t, s, u)": (-4, 3),
    "y = Range(s, t, t)": (-4, 3),
    "y = Range(s, t, u)": (3, 3),
    "y, i = TopK(a, two)": (-7, 5),
    "v, y = TopK(a, two)": DIMENSION,
    "y = Concat<axis=0>(b, n)": (-9, 9),
    "c = Less(x, a) y = Where(c, b, n)": (-9, 9),
    "c = Less(x, a) y = Where(c, b, b)": (3, 9),
    "c = Less(s, t) y = If<" + BRANCHES.format("b", "n") + ">(c)": (-9, 9),
    "c = Less(t, s) y = If<" + BRANCHES.format("n", "x") + ">(c)": ANY,
    "y = ConstantOfShape<value = int64[1] {-5}>(two)": (-5, -5),
    "y = Shape(x)": DIMENSION,
    "y = ArgMax(f)": DIMENSION,
    "y = ArgMin(f)": DIMENSION,
    "y = NonZero(f)": DIMENSION,
    "y = Size(x)": COUNT,
    "c = Less(x, a) y = Cast<to=7>(c)": (0, 1),
    "y = Cast<to=7>(f)": ANY,
    "g = Cast<to=1>(odd) y = Cast<to=7>(g)": (2**24 - 1, 2**24 + 3),
    "g = Cast<to=1>(minus_odd) y = Cast<to=7>(g)": (-(2**24) - 5, -(2**24) - 1),
    "g = Max(half, large) y = Cast<to=7>(g)": (2, 3),
    "g = Min(half, large) y = Cast<to=7>(g)": (-1, 0),
    "g = Max(f, large) y = Cast<to=7>(g)": ANY,
    "g = Div(large, half) y = Cast<to=7>(g)": ANY,
    "g = Concat<axis=0>(f, large) y = Cast<to=7>(g)": ANY,
    "i = Add(a, x) y = Identity(i)": ANY,
    **dict.fromkeys(
        [
            *("y = Reshape(a, square)", "i = Unsqueeze(a, zero) y = Squeeze(i)", "y = Flatten(a)", "y = Transpose(a)"),
            *("y = Expand(a, one)", "y = Tile(a, two)", "y = Slice(a, zero, two)", "i, y = Split(a)"),
            *("y = Gather(a, two)", "y = GatherND(a, two)", "y = GatherElements(a, two)"),
            "c = Less(x, a) y = Compress(a, c)",
        ],
        (-7, 5),
    ),
}


def model_of(nodes):
    graph = parser.parse_graph(f"g (int64[4] x, float[2] f) => (int64 y) <{CONSTANTS}> {{ {nodes} }}")
    graph.output[0].type.tensor_type.ClearField("shape")
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 15)], ir_version=8)


@pytest.mark.parametrize("nodes", CASES)
def test_rule(nodes):
    model = model_of(nodes)
    index = Index(model.graph, 15, ())
    interval = Bounds(index).of(index.main.outputs[0], TensorProto.INT64)
    assert interval == CASES[nodes]
    (result,) = run(model, [np.int64([-(2**40), 0, 77, -9]), np.float32([-30, 1e9])], optimize=False)
    assert interval.holds(*result.ravel().tolist())


def test_every_rule_has_a_case():
    assert set(RULES) <= {node.op_type for nodes in CASES for node in model_of(nodes).graph.node}
    assert all(onnx.defs.has(op_type) for op_type in RULES)


@pytest.mark.parametrize(("step", "position"), [(1, 1), (-1, None)])
def test_a_slice_picks_one_dimension_only_going_forward(step, position):
    constants = ", ".join(f"int64[1] {name} = {{{n}}}" for name, n in dict(start=1, end=2, axis=0, step=step).items())
    text = f"g (int64[3] x) => (int64[n] y) <{constants}> {{ y = Slice(x, start, end, axis, step) }}"
    assert picked_position(Index(onnx.parser.parse_graph(text), 15, ()).nodes[0]) == position
