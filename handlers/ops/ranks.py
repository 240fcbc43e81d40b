"""Ops whose handler needs a rank, after an input without a shape.

Such an input is most often a scalar, as a dropout's rate is, and leaves the rank of what it is combined with as it was.
The op is converted for that usual rank, and the file checks it on each run.
"""

from __future__ import annotations

from typing import Any, Callable

import numpy as np
from onnx import TensorProto
from tf2onnx import shape_inference, tf_loader
from tf2onnx.graph_builder import GraphBuilder

from ..conversion import current
from ..corrections import Convert, fix, model_pass
from ..flow.bodies import add, add_constant
from ..nodes import constant, nodes_of

_USUAL = "usual_ranks"  # an attribute, with 0 for each operand that needs none
_NEGATIVE_AXES_OPSET, _SOFTMAX_AXIS_OPSET = 11, 13
_AXIS_AT = {"Concat": 0, "ConcatV2": -1, "Roll": 2}
_LOOP_RESULTS = ("NextIteration", "TensorArrayWriteV3")  # of TensorFlow 1
_ALWAYS = (
    *("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", "MaxPoolWithArgmax", "AdjustContrastv2", "LogSoftmax"),
    *("SpaceToBatchND", "BatchToSpaceND", "MirrorPad", "ReverseV2", "DynamicPartition", "DenseBincount"),
    *("MatrixDiag", "MatrixDiagV2", "MatrixDiagV3", "MatrixDiagPartV2", "MatrixDiagPartV3"),
)


def _counts_from_the_back(node: Any) -> bool:
    axis = constant(node, _AXIS_AT[node.type]) if node.type in _AXIS_AT else node.get_attr_value("axis")
    return bool(np.min(axis or 0) < 0)


_SOMETIMES: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys((*_AXIS_AT, "Pack", "Unpack"), _counts_from_the_back),
    "GatherV2": lambda node: node.get_attr_value("batch_dims"),
}


def note_usual(g: Any, tf_graph: Any, shape_override: dict[str, Any]) -> None:
    """Notes the ranks that operands have if the inputs without a shape are scalars."""
    scalars = {x.output[0]: () for x in nodes_of([g], "Placeholder") if x.output_shapes == [None]}
    current().has_shapeless_input = bool(scalars)
    if not scalars:
        return
    needing = nodes_of([g], *_ALWAYS, *_LOOP_RESULTS) + [x for x in nodes_of([g], *_SOMETIMES) if _SOMETIMES[x.type](x)]
    needing = [node for node in needing if None in map(g.get_shape, node.input)]
    if not needing:
        return
    try:
        usual = shape_inference.infer_shape(tf_loader.tf_reload_graph(tf_graph), shape_override | scalars)
    except ValueError:  # they cannot be scalars
        return
    for node in needing:
        operands = zip(node.input, usual.get_operation_by_name(node.name).inputs)
        node.set_attr(_USUAL, [(g.get_shape(name) is None and x.shape.rank) or 0 for name, x in operands])


def _joins_from_the_back(ctx: Any, node: Any) -> bool:
    return ctx.opset >= _NEGATIVE_AXES_OPSET and _counts_from_the_back(node) and None in map(ctx.get_shape, node.input)


@fix("Concat", "ConcatV2", "Pack", when=_joins_from_the_back)
def _for_any_rank(ctx: Any, node: Any, convert: Convert) -> None:
    """ONNX counts from the back too."""
    parts = list(node.input)
    if node.type == "Pack":
        axis = node.get_attr_value("axis")
        parts = [GraphBuilder(ctx).make_unsqueeze({"data": part, "axes": [axis]}) for part in parts]
    else:
        axis = constant(node, _AXIS_AT[node.type])
        del parts[_AXIS_AT[node.type]]
    node.type = "Concat"
    node.set_attr("axis", axis)
    ctx.replace_inputs(node, parts)


def _lacks_a_usual_rank(ctx: Any, node: Any) -> bool:
    return any(node.get_attr_value(_USUAL, ())) and (node.type != "LogSoftmax" or ctx.opset < _SOFTMAX_AXIS_OPSET)


@fix(*_ALWAYS, *_SOMETIMES, when=_lacks_a_usual_rank)
def _for_the_usual_rank(ctx: Any, node: Any, convert: Convert) -> None:
    _require_usual([node])
    if node.type == "ReverseV2":  # its handler reads this shape too
        ctx.copy_shape(node.input[0], node.output[0])
    convert()


def _loop_results(graphs: list[Any]) -> list[list[Any]]:
    return [[node] for node in nodes_of(graphs, *_LOOP_RESULTS) if _lacks_a_usual_rank(node.graph, node)]


def _require_usual(nodes: list[Any]) -> None:
    for node in nodes:
        for position, rank in enumerate(node.get_attr_value(_USUAL)):
            if rank and node.graph.get_shape(node.input[position]) is None:
                _require_rank(node.graph, node, position, rank)


of_loop_results = model_pass(*_LOOP_RESULTS, finds=_loop_results)(_require_usual)  # which a rewriter converts


@fix("DenseBincount", when=lambda ctx, node: ctx.get_shape(node.input[0]) is None)
def _of_a_vector(ctx: Any, node: Any, convert: Convert) -> None:
    """The rows of a matrix would be counted as one."""
    _require_rank(ctx, node, 0, 1)
    convert()


def _require_rank(ctx: Any, node: Any, position: int, rank: int) -> None:
    name = node.input[position]
    sizes = [add(ctx, "Shape", [name], TensorProto.INT64, [-1]), add_constant(ctx, [rank])]
    described = {"shapes": [[rank]], "dtypes": [TensorProto.INT64], "op_name_scope": f"needs_rank_{rank}"}
    (checked,) = ctx.make_node("Reshape", sizes, **described).output
    ctx.replace_input(node, name, add(ctx, "Reshape", [name, checked], ctx.get_dtype(name), [-1] * rank), position)


def _may_lack_its_length(ctx: Any, node: Any) -> bool:
    return current().has_shapeless_input and constant(node, 1) is None


@fix("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", when=_may_lack_its_length)
def _with_two_sizes(ctx: Any, node: Any, convert: Convert) -> None:
    """ONNX Runtime loads no Resize whose sizes it cannot count."""
    size = add(ctx, "Reshape", [node.input[1], add_constant(ctx, [2])], ctx.get_dtype(node.input[1]), [2])
    ctx.replace_input(node, node.input[1], size, 1)
    convert()
