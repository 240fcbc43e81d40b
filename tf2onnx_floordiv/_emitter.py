"""The recipes' emitter for ONNX: folds constants, and shares equal constants and equal expressions."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Callable

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ._about import NAME
from ._graph import INTEGERS, Index, Value

MARK = "/exact_"  # in the name of every node we emit; audit knows our Div nodes by it
_MAX_SHARED_BYTES = 4096
_FOLDS: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Less": np.less,
    "Greater": np.greater,
    "Equal": np.equal,
}


@dataclass(eq=False)
class Expression:
    dtype: np.dtype[Any]
    name: str = ""
    array: np.ndarray[Any, Any] | None = None
    op_type: str = ""  # empty for a constant or an operand, and once it is written
    inputs: tuple[Expression, ...] = ()
    attributes: dict[str, Any] = field(default_factory=dict)


class Constants:
    """The model's one pool of constants. New ones go in the main graph, which every body can see."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._names: dict[object, str] = {}
        for value in index.main.constants:
            is_small = value.tensor is not None and np.prod(value.tensor.dims) * 8 <= _MAX_SHARED_BYTES
            is_shadowed = index.definitions[value.name] > 1
            if value.dtype in INTEGERS and is_small and not is_shadowed:
                self._names[_key(np.asarray(value.array))] = value.name

    def name(self, array: np.ndarray[Any, Any]) -> str:
        key = _key(array)
        if key not in self._names:
            self._names[key] = self._index.fresh_name(f"{NAME}/constant")
            self._index.main.proto.initializer.append(numpy_helper.from_array(array, self._names[key]))
        return self._names[key]


class GraphEmitter:
    """Builds the expressions of one graph, then writes those that are needed."""

    def __init__(self, index: Index, constants: Constants) -> None:
        self._index = index
        self._constants = constants
        self._built: dict[object, Expression] = {}

    def operand(self, value: Value, dtype: np.dtype[Any]) -> Expression:
        array = value.array
        key = value if array is None else _key(array)
        return self._built.setdefault(key, Expression(dtype, value.name, array))

    def constant(self, value: Any, dtype: np.dtype[Any]) -> Expression:
        array = np.asarray(value).astype(dtype)
        return self._built.setdefault(_key(array), Expression(dtype, array=array))

    def cast(self, value: Expression, dtype: np.dtype[Any]) -> Expression:
        if value.dtype == dtype:
            return value
        if value.array is not None:
            return self.constant(value.array, dtype)
        return self._node(dtype, "Cast", (value,), {"to": helper.np_dtype_to_tensor_dtype(dtype)})

    def unfolded(self, value: Expression) -> Expression:
        """The same value, but what is computed from it stays a node even if it is a constant."""
        if value.array is None:
            return value
        name = value.name or self._constants.name(value.array)
        return self._built.setdefault(name, Expression(value.dtype, name))

    def __call__(self, op_type: str, *inputs: Expression, **attributes: int) -> Expression:
        dtype = np.dtype(bool) if op_type in ("Less", "Greater", "Equal") else inputs[0].dtype
        if op_type in _FOLDS and all(x.array is not None for x in inputs):
            return self.constant(_FOLDS[op_type](*(x.array for x in inputs)), dtype)
        return self._node(dtype, op_type, inputs, attributes)

    def _node(
        self, dtype: np.dtype[Any], op_type: str, inputs: tuple[Expression, ...], attributes: dict[str, Any]
    ) -> Expression:
        key = (op_type, inputs, *attributes.values())
        return self._built.setdefault(key, Expression(dtype, op_type=op_type, inputs=inputs, attributes=attributes))

    def claim(self, result: Expression, name: str) -> Expression:
        """Give a result the name that its consumers know."""
        if result.name:
            return Expression(result.dtype, name, op_type="Identity", inputs=(result,))
        result.name = name
        return result

    def write(self, expression: Expression, scope: str, nodes: list[onnx.NodeProto]) -> str:
        """Append what is still unwritten of an expression, named under `scope`, and return its value's name."""
        if expression.op_type:
            inputs = [self.write(x, scope, nodes) for x in expression.inputs]
            name = self._index.fresh_name(f"{scope}{MARK}{expression.op_type}")
            expression.name = expression.name or name
            nodes.append(helper.make_node(expression.op_type, inputs, [expression.name], name, **expression.attributes))
            expression.op_type = ""
        elif not expression.name and expression.array is not None:
            expression.name = self._constants.name(expression.array)
        return expression.name


def _key(array: np.ndarray[Any, Any]) -> object:
    return array.dtype, array.shape, array.tobytes()
