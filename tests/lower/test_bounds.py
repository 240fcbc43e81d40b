import numpy as np
import pytest
from child import run
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

from tf2onnx_floordiv._graph.index import Index
from tf2onnx_floordiv._lower.bounds import Bounds

TYPES = {TensorProto.INT32: np.int32, TensorProto.INT64: np.int64}
NUMBERS = st.sampled_from([0, 1, -1, 2, -3, 7, 127, 128, 46341, 2**24 + 1, 2**30, 2**31 - 1, -(2**31)])
STEPS = ["Mul", "Add", "Sub", "Max", "Min", "Neg", "Abs", "Cast", "Div", "Mod", "%", "Where", "Concat"]
DIVISORS = st.sampled_from([1, 2, 7, -2, -7, 2**30])


class RandomGraph:
    """One-element vectors of one type, each made from earlier ones."""

    def __init__(self, draw):
        self.draw, self.nodes, self.constants = draw, [], []
        self.dtype = draw(st.sampled_from(list(TYPES)))
        shapes = [self.node("Cast", self.node("Shape", name), to=self.dtype) for name in "xy"]
        self.values = [self.node("Gather", shape, self.constant(i, np.int64)) for shape in shapes for i in (0, 1, -2)]
        self.values += ["a", self.node("ReduceProd", shapes[0]), self.constant(draw(NUMBERS))]
        for _ in range(draw(st.integers(1, 12))):
            self.values.append(self.step())

    def node(self, op_type, *inputs, **attributes):
        self.nodes.append(helper.make_node(op_type, inputs, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def constant(self, value, dtype=None):
        array = np.array([value], dtype or TYPES[self.dtype])
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def step(self):
        x, y = (self.draw(st.sampled_from(self.values[::-1])) for _ in "xy")
        if self.draw(st.booleans()):
            y = self.constant(self.draw(NUMBERS))
        op_type = self.draw(st.sampled_from(STEPS))
        if op_type in ("Neg", "Abs"):
            return self.node(op_type, x)
        if op_type == "Cast":
            detour = self.draw(st.sampled_from(["INT8", "UINT16", "INT32", "INT64", "BOOL", "FLOAT"]))
            narrow = self.node("Cast", x, to=getattr(TensorProto, detour))
            return self.node("Cast", self.node("Transpose", narrow), to=self.dtype)  # ONNX Runtime 1.14 merges Casts
        if op_type == "Where":
            return self.node("Where", self.node("Less", "a", x), x, y)
        if op_type == "Concat":
            return self.node("Gather", self.node("Concat", x, y, axis=0), self.constant(self.draw(st.integers(0, 1))))
        if op_type not in ("Div", "Mod", "%"):
            return self.node(op_type, x, y)
        y = self.constant(self.draw(DIVISORS))
        if op_type == "%":
            return self.node("Sub", x, self.node("Mul", self.node("Div", x, y), y))
        return self.node(op_type, x, y)

    def model(self):
        inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * 3) for name in "xy"]
        inputs.append(helper.make_tensor_value_info("a", self.dtype, [1]))
        outputs = [helper.make_tensor_value_info(v, self.dtype, None) for v in self.values if v.startswith("v")]
        graph = helper.make_graph(self.nodes, "random", inputs, outputs, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)


@settings(max_examples=600)
@given(st.data())
@pytest.mark.slow
def test_every_value_lies_in_its_interval(data):
    graph = RandomGraph(data.draw)
    # Empty tensors cost nothing, however large their other dimensions are.
    shapes = st.sampled_from([(0, 0, 0), (1, 3, 2), (2**28, 4, 0), (4, 2**28, 0), (2**15, 2**15, 0), (200, 50000, 0)])
    feeds = [np.zeros(data.draw(shapes), np.float32) for _ in "xy"] + [
        np.array([data.draw(NUMBERS)], TYPES[graph.dtype])
    ]
    model = graph.model()
    index = Index(model.graph, 13, ())
    bounds = Bounds(index)
    for value, result in zip(index.main.outputs, run(model, feeds, optimize=False)):
        assert bounds.of(value, graph.dtype).holds(result.item()), str(model.graph)


def test_a_deep_chain_needs_no_recursion():
    nodes = [helper.make_node("Size", ["x"], ["v0"])]
    nodes += [helper.make_node("Add", [f"v{i}", "v0"], [f"v{i + 1}"]) for i in range(20000)]
    graph = helper.make_graph(nodes, "deep", [], [helper.make_empty_tensor_value_info("v20000")])
    index = Index(graph, 13, ())
    low, high = Bounds(index).of(index.main.outputs[0], TensorProto.INT64)
    assert low == 0
    assert high < 2**63 - 1
