"""Holds a TensorArray as one tensor, where tf2onnx cannot convert it. Each write then copies the whole.

tf2onnx takes a list that loops only read, and one that a single loop only fills: see ops/loops.py.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import helper

from ..._emit.registry import USUAL_LEAST_OPSET
from ..._emit.terms import ANY_TYPE
from ..conversion import current
from ..corrections import model_pass
from ..nodes import BRANCHES, CALLS, LOOPS, add_mark, constant, source

_RESERVE, _FROM_TENSOR, _WRITE, _READ = (f"TensorList{x}" for x in ("Reserve", "FromTensor", "SetItem", "GetItem"))
_STACK, _GATHER, _LENGTH, _RESIZE = (f"TensorList{x}" for x in ("Stack", "Gather", "Length", "Resize"))
_KNOWN = {_RESERVE, _FROM_TENSOR, _WRITE, _READ, _STACK, _GATHER, _LENGTH, _RESIZE, *CALLS}
_ROW_TYPES = set(map(helper.np_dtype_to_tensor_dtype, ANY_TYPE))
_ROW_SHAPE_AT = {_RESERVE: 0, _STACK: 1, _READ: 2, _GATHER: 2}
Value = tuple[Any, str]  # a Graph, and a name in it


def _unsuited(graphs: list[Any]) -> Iterator[list[Any]]:
    """The nodes of each list that tf2onnx cannot convert, and last its values."""
    for values in _lists(graphs):
        readers = (node for g, name in values for node in (g.get_node_by_output(name), *g.find_output_consumers(name)))
        nodes = [node for node in dict.fromkeys(readers) if node.type not in ("Identity", "Placeholder")]
        codes = {node.get_attr_value("element_dtype") for node in nodes} - {None}
        is_known = len(codes) == 1 and codes <= _ROW_TYPES and all(x.type in _KNOWN for x in nodes)
        if is_known and all(current().is_ours(x.type) for x in nodes) and not _suits_stock(nodes):
            yield [*nodes, values]


@model_pass(finds=_unsuited, named=_WRITE, least_opset=USUAL_LEAST_OPSET)
def hold_as_tensor(found: list[Any]) -> None:
    *nodes, values = found
    code, rank = next(filter(None, (node.get_attr_value("element_dtype") for node in nodes))), _row_rank(nodes)
    zeros = _zero_row(nodes, code, rank)
    for g, name in values:
        g.set_dtype(name, code)
        g._output_shapes[name] = None if rank is None else [-1] * (rank + 1)  # set_shape takes no None
    for node in (node for node in nodes if node.type not in CALLS):
        _replace(node.graph, node, zeros)
    for g in dict.fromkeys(g for g, _ in values):
        g.topological_sort(g.get_nodes())


def _lists(graphs: list[Any]) -> Iterator[list[Value]]:
    """For each list, all the values that stand for it."""
    functions, links = {g.graph_name: g for g in graphs}, defaultdict[Value, list[Value]](list)
    made = [(g, x.output[0]) for g in graphs for x in g.get_nodes() if x.type in (_RESERVE, _FROM_TENSOR)]
    for node in (node for g in graphs for node in g.get_nodes()) if made else ():
        for first, second in _handed_on(node, functions):
            links[first].append(second)
            links[second].append(first)
    seen: set[Value] = set()
    for values in ([start] for start in made if start not in seen):
        seen.update(values)
        for value in values:
            fresh = [other for other in dict.fromkeys(links[value]) if other not in seen]
            seen.update(fresh)
            values += fresh
        yield values


def _handed_on(node: Any, functions: dict[str, Any]) -> Iterator[tuple[Value, Value]]:
    """The pairs of values that are the same list, if either is one."""
    inputs, outputs = ([(node.graph, name) for name in names] for names in (node.input, node.output))
    if node.type in ("Identity", _WRITE, _RESIZE, *LOOPS):
        yield from zip(inputs, outputs)
    for role in ("cond", "body", "then_branch", "else_branch") if node.type in CALLS else ():
        if role in node.attr and (called := functions.get(node.get_attr_str(role))):
            given = inputs[1:] if node.type in BRANCHES else inputs
            yield from zip(given, ((called, name) for name in called.input_names))
            yield from zip(outputs, ((called, name) for name in called.outputs if role != "cond"))


def _suits_stock(nodes: list[Any]) -> bool:
    loops, kinds = [node for node in nodes if node.type in LOOPS], Counter(node.type for node in nodes)
    if not kinds[_WRITE]:
        return bool(loops) and not any(kinds[op] for op in (_RESERVE, _STACK, _GATHER, _LENGTH))
    if len(loops) != 1 or kinds[_FROM_TENSOR]:
        return False
    loop, body = loops[0], loops[0].get_attr_str("body")
    inner = [node for node in nodes if node.graph is not loop.graph]
    early = [node for node in nodes if node.graph is loop.graph and node.type == _WRITE]
    later = [node for node in nodes if node not in (*inner, *early, loop) and node.type != _RESERVE]
    # Older TensorFlow grows a list before each write: by its length, in an If.
    growth = Counter(dict.fromkeys((_LENGTH, _RESIZE, *BRANCHES), 0 if early else kinds[_RESIZE]))
    return (
        Counter(node.type for node in inner) - growth == {_WRITE: 1}
        and all(node.graph.graph_name == body for node in inner if node.type == _WRITE)
        and all(node.type in (_READ, _STACK) and source(node, 0) is loop for node in later)
        and all(source(node, 0) is not loop for node in early)
    )


def _row_rank(nodes: list[Any]) -> int | None:
    ranks = {node.graph.get_rank(node.input[2]) for node in nodes if node.type == _WRITE}
    return ranks.pop() if len(ranks) == 1 else None


def _zero_row(nodes: list[Any], code: int, rank: int | None) -> Any:
    """What a row holds until it is written. It has no cells unless some node knows its whole shape."""
    shapes = (constant(node, _ROW_SHAPE_AT[node.type]) for node in nodes if node.type in _ROW_SHAPE_AT)
    whole = (shape for shape in shapes if isinstance(shape, list) and -1 not in shape)
    shape = next(whole, [0] * (1 if rank is None else rank))
    dtype = helper.tensor_dtype_to_np_dtype(code)
    return np.full(shape, b"" if dtype.kind == "O" else 0, dtype)


def _replace(g: Any, node: Any, zeros: Any) -> None:
    op_type, inputs = "Identity", node.input[:1]  # a list grows as it is written, so Resize has nothing to do
    if node.type in (_READ, _GATHER):
        op_type, inputs = "Gather", node.input[:2]
    elif node.type == _RESERVE:
        row = g.make_const(f"{node.name}/zeros", zeros).output[0]
        inputs = add_mark(g, "ExactBlankList", node, [row, node.input[1]], None).output
    elif node.type == _WRITE:
        inputs = add_mark(g, "ExactListWrite", node, node.input, None).output
    elif node.type == _LENGTH:
        shape = g.make_node("Shape", inputs, shapes=[[-1]], dtypes=node.output_dtypes, skip_conversion=False)
        op_type, inputs = "Gather", [*shape.output, *g.make_const(f"{node.name}/first", np.array(0, np.int64)).output]
    node.type = op_type
    node.attr.clear()
    g.replace_inputs(node, list(inputs))
