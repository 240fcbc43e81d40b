"""Follows element-wise operators upstream, to tell which values have one shape and which Transpose they come from."""

from .._graph.index import Index, Node, Value

_ELEMENT_WISE = {
    *("Identity", "Cast", "Not", "And", "Or", "Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual", "IsNaN"),
    *("Add", "Sub", "Mul", "Div", "Pow", "Min", "Max", "Clip", "Neg", "Abs", "Sqrt", "Exp", "Log", "Erf", "Where"),
    *("Relu", "LeakyRelu", "Elu", "Selu", "Sigmoid", "Tanh", "Softplus", "ExactSelectV2"),
}


class Layouts:
    """What the operators of one model prove about shapes, whatever shapes were recorded."""

    def __init__(self, index: Index) -> None:
        self._origins: dict[Value, Value] = {}  # the first value that has its shape
        self._permutations: dict[Value, list[int]] = {}
        for node in index.nodes:
            if node.op_type == "Transpose":
                self._permutations[node.outputs[0]] = node.attribute("perm", [])
            elif node.op_type in _ELEMENT_WISE:
                self._permutations[node.outputs[0]] = self.permutation(node)
                origins = {self._origin(x) for x in node.inputs if x.tensor is None or x.tensor.dims}
                if len(origins) == 1:
                    self._origins[node.outputs[0]] = origins.pop()

    def same_shape(self, node: Node) -> list[bool]:
        return [self._origin(value) is self._origin(node.inputs[0]) for value in node.inputs]

    def permutation(self, node: Node) -> list[int]:
        return next(filter(None, map(self._permutations.get, node.inputs)), [])

    def _origin(self, value: Value) -> Value:
        return self._origins.get(value, value)
