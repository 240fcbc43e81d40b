"""Carries each complex tensor as two real ones. Its own name holds the real part, and a new one the imaginary."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from onnx import TensorProto

from ..._emit.registry import USUAL_LEAST_OPSET
from ..._ops.spectra import DFT_OPSET
from ..checks.faults import Fault
from ..checks.validity import cure_for
from ..conversion import current
from ..corrections import model_pass
from ..flow import links, unused
from ..flow.bodies import Loop, add_input, add_result, bodies_of, outermost
from ..flow.nesting import set_apart
from ..nodes import source
from .complex_ops import FORMULAS, ONLY_COMPLEX, Parts, Steps, needs_dft

_PART_TYPES = {TensorProto.COMPLEX64: TensorProto.FLOAT, TensorProto.COMPLEX128: TensorProto.DOUBLE}
# These do to each part what they do to the whole.
_BY_PARTS = {
    *("Identity", "IdentityN", "StopGradient", "EnsureShape", "Reshape", "Flatten", "ExpandDims", "Squeeze"),
    *("Transpose", "Slice", "StridedSlice", "Split", "SplitV", "Unpack", "Pack", "Concat", "ConcatV2", "Tile"),
    *("Pad", "PadV2", "MirrorPad", "BroadcastTo", "ReverseV2", "Roll", "Gather", "GatherV2", "GatherNd", "Fill"),
    *("ZerosLike", "Select", "SelectV2", "Neg", "Add", "AddV2", "AddN", "Sub", "Sum", "Mean", "Cumsum", "ScatterNd"),
    *("TensorScatterUpdate", "TensorScatterAdd", "UnsortedSegmentSum", *links.OPS),
}
_KNOWN = {*_BY_PARTS, *FORMULAS, "Loop", "If", "Const", "Placeholder", "Shape", "ShapeN", "Size", "Rank"}
# What tf2onnx converts. It takes RFFT2D at open lengths without DFT.
_STOCKS = {"RFFT", "RFFT2D", "FFT", "Cast", "ComplexAbs"}
_AS_TWO = "pass the real and the imaginary part as two tensors"
_BY_HAND = "work on tf.math.real and tf.math.imag of it"


def _complex_nodes(graphs: list[Any]) -> Iterator[list[Any]]:
    """All of a model's, unless the user's handlers or tf2onnx's convert them."""
    nodes = [x for g in graphs for x in g.get_nodes() if _is_complex(x)]
    kinds, faults = {x.type for x in nodes}, {fault.op for x in nodes for fault in _obstacles(x.graph, x)}
    if nodes and kinds.isdisjoint(current().users_ops) and not (kinds <= _STOCKS and faults == {"RFFT2D"}):
        yield nodes


def _is_complex(node: Any) -> bool:
    return any(node.graph.get_dtype(name) in _PART_TYPES for name in (*node.input, *node.output))


@model_pass(*ONLY_COMPLEX, finds=_complex_nodes, least_opset=USUAL_LEAST_OPSET)
def split(nodes: list[Any]) -> None:
    """Splits all complex tensors, or none if there is an obstacle."""
    conversion, faults = current(), {fault: node for node in nodes for fault in _obstacles(node.graph, node)}
    for main in () if faults else outermost(nodes):
        set_apart(main, set())
        _split_all(main, set(nodes), {})
        unused.drop(main)
    conversion.blameless |= {node.name for node in nodes if faults} - {fault.node for fault in faults}
    for fault in (fault for fault in faults if fault.op not in conversion.skipped and not conversion.allows_left_ops):
        conversion.faults.append(fault)
        faults[fault].graph.get_node_by_name(fault.node).skip_conversion = True  # so its handler adds no second fault


def _obstacles(ctx: Any, node: Any) -> Iterator[Fault]:
    """Why this node keeps the Graph's tensors whole."""
    is_border = node.is_graph_input() or any(name in ctx.outputs for name in node.output)
    if is_border and ctx.parent_graph is None and any(code in _PART_TYPES for code in node.output_dtypes):
        owner = source(node, 0) if node.type == "Identity" else node
        yield Fault(owner.type, owner.name, "no runtime takes or gives complex numbers", _AS_TWO)
    elif (
        node.type not in _KNOWN
        or (node.type == "If" and not bodies_of(node))
        or (node.type == "Cast" and node.output_dtypes == [TensorProto.BOOL])
    ):
        yield Fault(node.type, node.name, "it has no ONNX form for complex numbers", cure_for(node.type, _BY_HAND))
    elif needs_dft(ctx, node) and ctx.opset < DFT_OPSET:
        problem = "its length is open, which takes ONNX's DFT"
        yield Fault(node.type, node.name, problem, f"export with --opset {DFT_OPSET}")


def _split_all(ctx: Any, nodes: set[Any], imaginary: dict[str, str]) -> None:
    for node in list(ctx.get_nodes()):
        if bodies_of(node):
            _split_bodies(node, nodes, imaginary)
        elif node in nodes and not node.is_graph_input():
            _split_node(ctx, node, imaginary)


def _split_bodies(node: Any, nodes: set[Any], imaginary: dict[str, str]) -> None:
    ctx, bodies = node.graph, bodies_of(node)
    variables = [x for x in Loop(node).variables if x.first in imaginary] if node.type == "Loop" else []
    for x in variables:
        bodies[0].set_dtype(x.current, ctx.get_dtype(x.first))
        imaginary[x.current] = add_input(bodies[0], ctx.get_dtype(x.first), bodies[0].get_shape(x.current))
    for body in bodies:
        _split_all(body, nodes, imaginary)
    for x in variables:
        imaginary[x.last] = Loop(node).carry(*(imaginary[name] for name in x[:3]))
    for row, rows in (stack for stack in Loop(node).stacks if stack.row in imaginary) if node.type == "Loop" else ():
        imaginary[rows] = Loop(node).collect(imaginary[row])
    for name, *values in list(zip(node.output, *(body.outputs for body in bodies))) if node.type == "If" else ():
        if values[0] in imaginary:
            imaginary[name] = add_result(node, [imaginary[value] for value in values], ctx.get_shape(name))
    for name in (name for name in node.output if name in imaginary):
        ctx.copy_dtype(imaginary[name], name)


def _split_node(ctx: Any, node: Any, imaginary: dict[str, str]) -> None:
    results = [name for name in node.output if ctx.get_dtype(name) in _PART_TYPES]
    for name in results:
        ctx.set_dtype(name, _PART_TYPES[ctx.get_dtype(name)])
    steps = Steps(ctx, node)
    if node.type in FORMULAS:
        result = FORMULAS[node.type](steps, *(Parts(name, imaginary.get(name, "")) for name in node.input))
        imaginary.update(zip(results, [result.imaginary]))
        node.type = "Identity"
        node.attr.clear()
        ctx.replace_inputs(node, [result.real])
    elif node.is_const():
        value = node.get_tensor_value(as_list=False)
        node.set_tensor_value(value.real.copy())
        imaginary[node.output[0]] = steps.constant(value.imag.copy(), "imaginary")
    elif results:
        twins = steps.again(*(imaginary.get(name, name) for name in node.input))
        imaginary.update((name, twin) for name, twin in zip(node.output, twins) if name in results)
