"""Keeps tf2onnx's optimizers off the nodes that they would break."""

from typing import Any, Callable

from onnx import helper

from .._emit.terms import Term
from .._ops.casts import may_lose
from .conversion import conversion_of

_LOSSY = "tf2onnx_floordiv_lossy"  # an attribute outlives renaming, and tf2onnx saves none that ONNX lacks


def flag_if_lossy(ctx: Any, cast: Any) -> None:
    """Call it for the Casts that are meant, as TensorFlow's are. Those that tf2onnx adds are better dropped."""
    codes = ctx.get_dtype(cast.input[0]), ctx.get_dtype(cast.output[0])
    if all(codes):
        source, target = map(helper.tensor_dtype_to_np_dtype, codes)
        if may_lose(Term(source), target):
            cast.set_attr(_LOSSY, 1)


def lossy_casts(ctx: Any) -> set[str]:
    """The names of the flagged nodes, in this Graph and its bodies."""
    bodies = (body for node in ctx.get_nodes() for body in (node.get_body_graphs() or {}).values())
    return {node.name for node in ctx.get_nodes() if _LOSSY in node.attr}.union(*map(lossy_casts, bodies))


def spare_lossy_casts(stock: Callable[..., list[str]], g: Any, cast: Any, readers: list[Any]) -> list[str]:
    """It drops a Cast that another follows, even if that loses something. It returns the values to look at next."""
    return [reader.output[0] for reader in readers] if _LOSSY in cast.attr else stock(g, cast, readers)


def spare_copied_sizes(stock: Callable[..., list[str]], g: Any, reshape: Any, readers: list[Any]) -> list[str]:
    """It drops a Reshape that another follows, though a 0 in that one's shape means a size of the first one's."""
    shapes = (x.inputs[1].get_tensor_value() for x in readers if x.type == "Reshape" and x.inputs[1].is_const())
    return [] if _guards(g, "Reshape") and any(0 in shape for shape in shapes) else stock(g, reshape, readers)


def spare_outputs(stock: Callable[..., bool], optimizer: Any, reshape: Any, graph: Any) -> bool:
    """It may give an output a leading axis, without the Squeeze that removes it."""
    return not (_guards(graph, "Reshape") and reshape.output[0] in graph.outputs) and stock(optimizer, reshape, graph)


def move_transpose(stock: Callable[..., bool], optimizer: Any, transpose: Any) -> bool:
    """It moves a Transpose past its one reader, or merges that reader into a convolution. Returns whether it did."""
    g = transpose.graph
    readers = set(g.find_output_consumers(transpose.output[0]))
    if len(readers) != 1 or not _guards(g, "Transpose"):
        return stock(optimizer, transpose)
    (reader,), permutation = readers, list(transpose.get_attr_value("perm"))
    if any((g.get_rank(name) or 0) > len(permutation) for name in reader.input):  # it would broadcast the other way
        return False
    if reader.type in ("Add", "Mul") and transpose.inputs[0].type in ("Conv", "ConvTranspose"):
        operand, convolution = reader.inputs[1], transpose.inputs[0]
        if (
            operand.is_const()
            and len(convolution.input) == 2
            and not _is_mergeable(g, reader, convolution, permutation)
        ):
            return bool(optimizer._handle_node_having_branches(transpose, reader))
    is_square, shape = reader.type == "Mul" and len(set(reader.input)) == 1, g.get_shape(transpose.input[0])
    has_moved = stock(optimizer, transpose)
    if has_moved and is_square:  # it leaves the old shape, from which the Transpose may later be taken for a Reshape
        g.set_shape(reader.output[0], shape)
    return has_moved


def _is_mergeable(g: Any, reader: Any, convolution: Any, permutation: list[int]) -> bool:
    """Whether the reader's constant has one value for each channel, and the weights that would change are its own."""
    sizes, result = g.get_shape(reader.input[1]), g.get_shape(convolution.output[0])
    along = {axis: size for axis, size in zip(permutation[::-1], sizes[::-1]) if size != 1}
    is_by_channel = bool(result) and along in ({}, {1: result[1]})
    changed = convolution.input[1] if reader.type == "Mul" else reader.input[1]
    is_shared = len(g.find_output_consumers(changed)) > 1 and (reader.type == "Mul" or permutation[-1] != 1)
    return is_by_channel and not is_shared and (bool(sizes) or reader.type == "Mul")


def _guards(g: Any, op_type: str) -> bool:
    conversion = conversion_of(g)
    return conversion is not None and op_type not in conversion.skipped
