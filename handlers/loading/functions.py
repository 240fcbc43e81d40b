"""Reads the function of each loop and branch anew for each call, with shapes that hold for that call in every round."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Callable

import tensorflow as tf
from tensorflow.python.framework.function_def_to_graph import function_def_to_graph
from tf2onnx import utils

from ..nodes import BRANCHES, CASES, LOOPS

_ROLES = ("body", "cond", "then_branch", "else_branch", "f")


def names_of_functions(stock: Callable[..., Any], op: Any, name: str) -> Any:
    """tf2onnx fails on an attribute that lists functions."""
    value = stock(op, name)
    return [function.name for function in value] if op.type in CASES and name == "branches" else value


def called_by(g: Any, library: Callable[[str], Any], read: Callable[[Any], Any]) -> Iterator[Any]:
    """The Graphs of the functions that this one calls, each after those that it calls itself."""
    for node in g.get_nodes():
        roles = [role for role in _ROLES if role in node.attr and node.attr[role].s]
        names = node.attr["branches"].strings if node.type in CASES else [node.attr[role].s for role in roles]
        functions = list(map(read, _as_called(node, [library(name.decode()) for name in names]))) if names else []
        for function in functions:
            function.graph_name, function._is_subgraph = utils.make_name(f"{node.name}/function"), True
            yield from called_by(function, library, read)
            yield function
        for role, function in zip(roles, functions):
            node.set_attr(role, function.graph_name)
        if node.type in CASES:
            node.set_attr("branches", [function.graph_name for function in functions])


def _as_called(call: Any, definitions: list[Any]) -> list[Any]:
    """A loop's body begins with the shapes of the first round, which are widened until a round keeps them."""
    shapes = [_as_shape(call.graph.get_shape(name)) for name in call.input[call.type in (*BRANCHES, *CASES) :]]
    if call.type not in LOOPS:
        return [_traced(definition, shapes) for definition in definitions]
    body, declared = _traced(definitions[0], shapes), list(map(_as_shape, call.output_shapes))
    while True:
        shapes = list(map(_covering, body.inputs, body.outputs, declared))
        if all(shape.is_subtype_of(given.shape) for shape, given in zip(shapes, body.inputs)):
            return [body, _traced(definitions[1], shapes)]
        body = _traced(definitions[0], shapes, is_exact=True)


def _traced(definition: Any, shapes: list[Any], is_exact: bool = False) -> Any:
    """A function's tf.Graph. Unless these shapes are exact, it also gets what was known of them when it was traced."""
    own = type(definition)()
    own.CopyFrom(definition)
    shapes = [*shapes, *[tf.TensorShape(None)] * len(own.signature.input_arg)][: len(own.signature.input_arg)]
    for position, argument in enumerate(own.signature.input_arg):
        attributes = own.arg_attr[position].attr
        known = [tf.TensorShape(x) for x in attributes["_output_shapes"].list.shape if not is_exact]
        del attributes["_output_shapes"]
        if known and argument.type != tf.resource.as_datatype_enum and known[0].is_compatible_with(shapes[position]):
            shapes[position] = known[0].merge_with(shapes[position])
    return function_def_to_graph(own, input_shapes=shapes)


def _covering(before: Any, after: Any, declared: Any) -> Any:
    """The shape that covers a loop's variable before and after a round. TensorFlow trusts the declared one too."""
    following = after.shape.merge_with(declared) if after.shape.is_compatible_with(declared) else after.shape
    return before.shape.most_specific_compatible_shape(following)


def _as_shape(sizes: Any) -> Any:
    return tf.TensorShape(sizes and [None if size < 0 else size for size in sizes])
