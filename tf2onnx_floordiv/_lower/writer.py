"""Turns terms into ONNX nodes and initializers."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .._about import NAME
from .._emit.tape import UNFOLDED, array_key
from .._emit.terms import Array, Body, Term
from .._graph.index import INTEGER_DTYPES, Index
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
            attributes = _attributes(term)
            if body := attributes.get("body"):
                attributes["body"] = self._write_body(body, scope, nodes)
            nodes.append(helper.make_node(term.op_type, inputs, outputs, name, **attributes))
            self._written.update(results)
        elif value := self._operands.values.get(term):
            return value.name
        elif term.array is not None:
            return self._constants.name(term.array)
        return self._names[term]

    def _write_body(self, body: Body, scope: str, outer: list[onnx.NodeProto]) -> onnx.GraphProto:
        """The graph of a Loop. The steps that no round changes are appended to `outer`."""
        varying, inner = set(body.inputs), list[onnx.NodeProto]()
        self._names.update({term: self._index.fresh_name(f"{scope}{INFIX}state") for term in body.inputs})
        for step in steps_to(body.outputs):
            if step in varying or varying.intersection(step.inputs):
                varying.add(step)
            self.write(step, scope, inner if step in varying else outer)

        def declared(term: Term, shape: list[int] | None) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(self._names[term], helper.np_dtype_to_tensor_dtype(term.dtype), shape)

        inputs = [declared(term, [] if position < 2 else None) for position, term in enumerate(body.inputs)]
        return helper.make_graph(inner, "round", inputs, [declared(term, None) for term in body.outputs])


def steps_to(results: Iterable[Term]) -> list[Term]:
    """These terms and all that they depend on, each after its inputs."""
    ordered: dict[Term, None] = {}

    def visit(term: Term) -> None:
        if term not in ordered:
            for x in term.inputs:
                visit(x)
            ordered[term] = None

    for result in results:
        visit(result)
    return list(ordered)


def _attributes(term: Term) -> dict[str, Any]:
    if term.op_type == "Cast":
        return {"to": helper.np_dtype_to_tensor_dtype(term.dtype)}
    return {name: numpy_helper.from_array(x) if isinstance(x, np.ndarray) else x for name, x in term.attributes.items()}
