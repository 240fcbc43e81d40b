"""Strings, on which tf2onnx's nodes do not always do what they do to numbers."""

from collections.abc import Iterator
from typing import Any, Callable

from onnx import TensorProto

from .._emit.registry import USUAL_LEAST_OPSET
from .._graph.index import INTEGER_DTYPES
from .._lower.marks import describing
from .conversion import Conversion
from .faults import Fault

CASE_OPS = ("StringLower", "StringUpper")


def mend_gathers(g: Any, conversion: Conversion) -> Iterator[Fault]:
    """Marks each Gather of whole rows in a converted Graph and its bodies, whichever handler has written it."""
    for node in g.get_nodes():
        for body in (node.get_body_graphs() or {}).values():
            yield from mend_gathers(body, conversion)
        if node.type != "Gather" or node.output_dtypes != [TensorProto.STRING] or _picks_single_strings(g, node):
            continue
        if (tf_op := conversion.tf_ops.get(node.name, "GatherV2")) in conversion.skipped | conversion.users_ops:
            continue
        if g.opset < USUAL_LEAST_OPSET:
            problem = "of each row of strings, ONNX Runtime would gather only the first"
            yield Fault(tf_op, node.name, problem, f"export with --opset {USUAL_LEAST_OPSET}")
            continue
        node.type = "ExactGatherStrings"
        node.set_attr("axis", node.get_attr_value("axis", 0))
        for attribute in describing([TensorProto.STRING, g.get_dtype(node.input[1])], node.output_dtypes):
            node.set_attr_onnx(attribute)
        conversion.replaced[tf_op] += 1


def _picks_single_strings(g: Any, gather: Any) -> bool:
    """Whether its axis is the last. A loop's body knows the rank of a row, and not that of the list."""
    axis = gather.get_attr_value("axis", 0)
    table, indices, result = map(g.get_rank, (*gather.input, *gather.output))
    return axis == -1 or axis + 1 == table or (axis == 0 and result is not None and result == indices)


def change_case(ctx: Any, node: Any, convert: Callable[[], None]) -> None:
    """Without an encoding, TensorFlow changes only ASCII. So does this locale, which every machine has."""
    if not node.get_attr_value("encoding"):
        node.set_attr("locale", "C")
    convert()


def known_differences(ctx: Any, node: Any) -> Iterator[Fault]:
    if node.type == "MirrorPad" and node.output_dtypes == [TensorProto.STRING]:
        yield Fault(node.type, node.name, "tf2onnx would pad the strings as floats", "join slices with tf.concat")
    elif node.type == "DenseToDenseSetOperation" and ctx.get_dtype(node.input[0]) == TensorProto.STRING:
        yield Fault(node.type, node.name, "tf2onnx would compare the strings as integers", "look up their ids first")
    elif node.type == "AsString" and not _is_written_plainly(ctx, node):
        problem = "ONNX writes only plain integers as TensorFlow does, and no floats, booleans or widths"
        yield Fault(node.type, node.name, problem, "cast to an integer first, or format outside the model")


def _is_written_plainly(ctx: Any, node: Any) -> bool:
    is_plain = ctx.get_dtype(node.input[0]) in (*INTEGER_DTYPES, TensorProto.STRING)
    return is_plain and node.get_attr_value("width", -1) <= 1
