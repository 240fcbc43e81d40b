"""Turns terms into ONNX nodes and initializers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .._about import NAME
from .._graph.index import INTEGER_DTYPES, Index
from .._ops.tape import UNFOLDED, Array, Term, array_key
from .operands import Operands

INFIX = "/exact_"  # in the name of every node that we write; audit knows our Div nodes by it
_MAX_SHARED_ELEMENTS = 512


class Constants:
    """The model's one pool of constants. New ones go in the main graph, which every body can see."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._names: dict[object, str] = {}
        for value in index.main.constants:
            is_small = value.tensor is not None and math.prod(value.tensor.dims) <= _MAX_SHARED_ELEMENTS
            is_shadowed = index.definitions[value.name] > 1
            if value.dtype in INTEGER_DTYPES and is_small and not is_shadowed:
                self._names[array_key(numpy_helper.to_array(value.tensor))] = value.name  # type: ignore[arg-type]

    def name(self, array: Array) -> str:
        key = array_key(array)
        if key not in self._names:
            self._names[key] = self._index.fresh_name(f"{NAME}/constant")
            self._index.main.proto.initializer.append(numpy_helper.from_array(array, self._names[key]))
        return self._names[key]


class Writer:
    """Writes the terms that the results of one graph depend on."""

    def __init__(self, index: Index, constants: Constants, operands: Operands) -> None:
        self._index = index
        self._constants = constants
        self._operands = operands
        self._names: dict[Term, str] = {}
        self._written: set[Term] = set()

    def claim(self, result: Term, name: str) -> Term:
        """Give a result the name that its consumers know."""
        if result in self._names or not result.op_type:
            result = Term(result.dtype, "Identity", (result,))
        self._names[result] = name
        return result

    def write(self, term: Term, scope: str, nodes: list[onnx.NodeProto]) -> str:
        """Append what is still unwritten of a term, named under `scope`, and return its value's name."""
        if term.op_type == UNFOLDED:
            return self.write(term.inputs[0], scope, nodes)
        if term.op_type and term not in self._written:
            inputs = [self.write(x, scope, nodes) for x in term.inputs]
            name = self._index.fresh_name(f"{scope}{INFIX}{term.op_type}")
            results = term.siblings or (term,)
            for position, result in enumerate(results):
                self._names.setdefault(result, self._index.fresh_name(f"{name}:{position}") if position else name)
            outputs = [self._names[result] for result in results]
            nodes.append(helper.make_node(term.op_type, inputs, outputs, name, **_attributes(term)))
            self._written.update(results)
        elif value := self._operands.values.get(term):
            return value.name
        elif term.array is not None:
            return self._constants.name(term.array)
        return self._names[term]


def _attributes(term: Term) -> dict[str, Any]:
    if term.op_type == "Cast":
        return {"to": helper.np_dtype_to_tensor_dtype(term.dtype)}
    return {name: numpy_helper.from_array(x) if isinstance(x, np.ndarray) else x for name, x in term.attributes.items()}
