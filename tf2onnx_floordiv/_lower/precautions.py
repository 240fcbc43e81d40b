"""Where a right formula would be made wrong by a runtime's optimizer."""

import functools
from enum import IntEnum

from .._emit.terms import INT32
from .._graph.index import INTEGER_DTYPES, Index, Node, Value
from .._graph.sizing import SIZE_INPUTS, WINDOWED, feeding
from .._ops import BY_MARK, CASTS
from .bounds import Bounds


class Source(IntEnum):
    """What a value is computed from. Each includes the ones before it."""

    CONSTANTS = 0
    SIZES = 1
    DATA = 2


class Precautions:
    """Answers, for one model, what a recipe must guard against."""

    def __init__(self, index: Index, bounds: Bounds) -> None:
        self._index = index
        self._bounds = bounds
        dimensions = (d for graph_input in index.main.proto.input for d in graph_input.type.tensor_type.shape.dim)
        self._has_fixed_one = any(dimension.dim_value == 1 for dimension in dimensions)

    def source(self, value: Value) -> Source:
        return self._sources.get(value, Source.DATA)

    def open_to_fusion(self, division: Node, is_remainder: bool) -> bool:
        """Whether ONNX Runtime's DivMulFusion may strike, which turns an integer `1 / n * k` into `k / n`."""
        (dividend, divisor), quotient = division.inputs, division.outputs[0]
        source = self.source(dividend)
        if source == Source.DATA or not self._bounds.of(dividend, quotient.dtype).holds(1):
            return False
        may_be_multiplied = is_remainder or any(u.op_type in ("Mul", "Cast", "Identity") for u in quotient.consumers)
        if divisor.tensor is not None:  # the fusion runs before constants are folded
            return source == Source.CONSTANTS and may_be_multiplied
        if source == Source.CONSTANTS:
            return True
        # A size becomes the constant 1 once an optimizer sees a fixed shape.
        return may_be_multiplied and (self._has_fixed_one or self.source(divisor) == Source.DATA)

    def is_strided_length(self, division: Node) -> bool:
        """Whether a tensor of this length may meet the result of a convolution or pool."""
        divisor, quotient = division.inputs[1].array, division.outputs[0]
        if divisor is None or not self._strides.issuperset(divisor.ravel().tolist()):
            return False
        return self.source(quotient) == Source.SIZES and quotient in self._sizing

    @functools.cached_property
    def _sources(self) -> dict[Value, Source]:
        sources = {value: Source.CONSTANTS for graph in self._index.graphs for value in graph.constants}
        for node in self._index.nodes:
            source = max((sources.get(x, Source.DATA) for x in node.inputs if x.name), default=Source.CONSTANTS)
            if node.op_type in ("Shape", "Size"):
                source = min(source, Source.SIZES)
            sources.update(dict.fromkeys(node.outputs, source))
        return sources

    @functools.cached_property
    def _strides(self) -> set[int]:
        windows = (node for node in self._index.nodes if node.op_type in WINDOWED)
        return {stride for node in windows for stride in node.attribute("strides", ())}

    @functools.cached_property
    def _sizing(self) -> set[Value]:
        return feeding(self._index, SIZE_INPUTS)


def cast_follows(node: Node) -> bool:
    """Whether a Cast may come to read the result, once optimizers have removed or moved what lies between."""
    result = node.outputs[0]
    is_narrow = result.dtype in INTEGER_DTYPES and INTEGER_DTYPES[result.dtype].itemsize < INT32.itemsize
    readers = list(result.consumers)
    for reader in readers:
        if reader.op_type in ("Identity", "Transpose"):
            readers += reader.outputs[0].consumers
    # A recipe begins by widening a narrow operand.
    return any(reader.op_type in CASTS or (is_narrow and reader.op_type in BY_MARK) for reader in readers)
