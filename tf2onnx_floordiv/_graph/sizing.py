"""Follows the contents of tensors through a graph, as to the values that decide how large one becomes."""

from collections.abc import Collection, Iterable, Mapping

from .index import Index, Value

WINDOWED = ("Conv", "MaxPool", "AveragePool")
_ALL_BUT_DATA = slice(1, None)
# The inputs of each operator that set the size of its result.
SIZE_INPUTS = {
    "ConstantOfShape": slice(None),
    "Range": slice(None),
    "OneHot": slice(1, 2),
    "Pad": slice(1, 2),
    "Loop": slice(0, 2),
    **dict.fromkeys(("Reshape", "Expand", "Tile", "Slice", "Split", "TopK", "Resize", "Upsample"), _ALL_BUT_DATA),
}


def feeding(
    index: Index, sinks: Mapping[str, slice], others: Iterable[Value] = (), or_shapes: bool = False
) -> set[Value]:
    """The values whose contents, and on request whose shapes, reach these operators' inputs or the others."""
    found = set(others)
    for node in reversed(index.nodes):
        if node.op_type in sinks:
            found.update(node.inputs[sinks[node.op_type]])
        if found.intersection(node.outputs) and (or_shapes or node.op_type not in ("Shape", "Size")):
            found.update(node.inputs, (result for body in node.bodies for result in body.outputs))
    return found


def reached(index: Index, op_types: Collection[str], others: Iterable[Value] = ()) -> set[Value]:
    """The values whose contents, and not merely whose shapes, follow from these operators or from the others."""
    found = set(others)
    for node in index.nodes:
        read = (*node.inputs, *(result for body in node.bodies for result in body.outputs))
        if node.op_type in op_types or (found.intersection(read) and node.op_type not in ("Shape", "Size")):
            found.update(node.outputs)
    return found
