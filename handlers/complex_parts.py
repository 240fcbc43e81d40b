"""Carries each complex tensor as two real ones. Its own name holds the real part, and a new one the imaginary."""

from __future__ import annotations

from typing import Any, Callable

from onnx import TensorProto

from .._ops.spectra import DFT_OPSET
from .complex_ops import FORMULAS, ONLY_COMPLEX, Parts, Steps, needs_dft
from .conversion import Conversion
from .faults import Fault
from .ranks import is_function

_PART_TYPES = {TensorProto.COMPLEX64: TensorProto.FLOAT, TensorProto.COMPLEX128: TensorProto.DOUBLE}
# These do to each part what they do to the whole.
_BY_PARTS = {
    *("Identity", "IdentityN", "StopGradient", "EnsureShape", "Reshape", "Flatten", "ExpandDims", "Squeeze"),
    *("Transpose", "Slice", "StridedSlice", "Split", "SplitV", "Unpack", "Pack", "Concat", "ConcatV2", "Tile"),
    *("Pad", "PadV2", "MirrorPad", "BroadcastTo", "ReverseV2", "Roll", "Gather", "GatherV2", "GatherNd", "Fill"),
    *("ZerosLike", "Select", "SelectV2", "Neg", "Add", "AddV2", "AddN", "Sub", "Sum", "Mean", "Cumsum", "ScatterNd"),
    *("TensorScatterUpdate", "TensorScatterAdd", "UnsortedSegmentSum"),
}
_CALLS = ("If", "StatelessIf", "While", "StatelessWhile")
_KNOWN = {*_BY_PARTS, *_CALLS, *FORMULAS, "Const", "Placeholder", "Shape", "ShapeN", "Size", "Rank"}
_BY_HAND = "work on tf.math.real and tf.math.imag of it"


def split(ctx: Any, conversion: Conversion, is_ours: Callable[[str], bool]) -> list[Fault]:
    """Splits all of a Graph's complex tensors, or none: if it finds faults, or the user claims an op on them."""
    nodes = [x for x in ctx.get_nodes() if any(ctx.get_dtype(name) in _PART_TYPES for name in (*x.input, *x.output))]
    faults = [Fault(node.type, node.name, *obstacle) for node in nodes if (obstacle := _obstacle(ctx, node))]
    if not nodes or not all(is_ours(node.type) or node.type in conversion.skipped for node in nodes):
        return []
    if faults:
        conversion.blameless |= {node.name for node in nodes} - {fault.node for fault in faults}
        faults = [fault for fault in faults if fault.op not in conversion.skipped and not conversion.allows_left_ops]
        for fault in faults:  # so that its handler adds no second fault
            ctx.get_node_by_name(fault.node).skip_conversion = True
        return faults
    if conversion.skipped.isdisjoint(node.type for node in nodes if node.type in ONLY_COMPLEX):
        imaginary: dict[str, str] = {}
        inputs = ctx.input_names
        conversion.replaced.update(node.type for node in nodes if node.type in ONLY_COMPLEX)
        for node in nodes:
            _split_node(ctx, node, imaginary)
        ctx.inputs += [ctx.get_node_by_output(imaginary[name]) for name in inputs if name in imaginary]
        ctx.outputs += [imaginary[name] for name in ctx.outputs if name in imaginary]
        ctx.topological_sort(ctx.get_nodes())
    return []


def _obstacle(ctx: Any, node: Any) -> tuple[str, str] | None:
    """Why this node keeps the Graph's tensors whole, and the cure."""
    is_border = node.is_graph_input() or any(name in ctx.outputs for name in node.output)
    if is_border and not is_function(ctx) and any(code in _PART_TYPES for code in node.output_dtypes):
        return "no runtime takes or gives complex numbers", "pass the real and the imaginary part as two tensors"
    if node.type not in _KNOWN or (node.type == "Cast" and node.output_dtypes == [TensorProto.BOOL]):
        return "it has no ONNX form for complex numbers", _BY_HAND
    if needs_dft(ctx, node) and ctx.opset < DFT_OPSET:
        return "its length is open or very large, which takes ONNX's DFT", f"export with --opset {DFT_OPSET}"
    return None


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
    elif node.type in _CALLS:  # the imaginary parts go last, as in the functions that it calls
        ctx.replace_inputs(node, [*node.input, *(imaginary[name] for name in node.input if name in imaginary)])
        imaginary.update({name: f"{name}/imaginary" for name in results})
        node.output = [*node.output, *map(imaginary.get, results)]
        for name in results:
            ctx.copy_dtype(name, imaginary[name])
            ctx.copy_shape(name, imaginary[name])
    elif node.is_const():
        value = node.get_tensor_value(as_list=False)
        node.set_tensor_value(value.real.copy())
        imaginary[node.output[0]] = steps.constant(value.imag.copy(), "imaginary")
    elif results:
        twins = steps.again(*(imaginary.get(name, name) for name in node.input))
        imaginary.update((name, twin) for name, twin in zip(node.output, twins) if name in results)
