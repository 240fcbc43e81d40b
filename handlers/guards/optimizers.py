"""Guards on tf2onnx's optimizers. In each docstring, "it" is the optimizer."""

from typing import Any, Callable

from onnx import TensorProto, helper

from ..._emit.terms import Term
from ..._ops.casts import may_lose
from ..conversion import current
from ..corrections import guard
from ..nodes import graphs_in_use

_LOSSY = "tf2onnx_floordiv_lossy"  # an attribute outlives renaming, and tf2onnx saves none that ONNX lacks


def flag_lossy_casts(ctx: Any) -> None:
    """Flags the Casts that are meant, as TensorFlow's are. Those that tf2onnx adds are better dropped."""
    for node in ctx.get_nodes():
        if node.type == "Cast" and not node.need_skip() and current().is_ours("Cast"):
            flag_if_lossy(ctx, node)


def flag_if_lossy(ctx: Any, cast: Any) -> None:
    codes = ctx.get_dtype(cast.input[0]), ctx.get_dtype(cast.output[0])
    if all(codes):
        source, target = map(helper.tensor_dtype_to_np_dtype, codes)
        if may_lose(Term(source), target):
            cast.set_attr(_LOSSY, 1)


def lossy_casts(ctx: Any) -> set[str]:
    """The names of the flagged nodes of a model. _lower/export.py gives each its recipe where that is needed."""
    return {node.name for g in graphs_in_use(ctx) for node in g.get_nodes() if _LOSSY in node.attr}


@guard("Cast")
def _would_drop_a_loss(g: Any, cast: Any) -> bool:
    """It drops a Cast that another follows, even if the first loses something."""
    return _LOSSY in cast.attr


def spare_lossy_casts(stock: Callable[..., list[str]], g: Any, cast: Any, readers: list[Any]) -> list[str]:
    """Returns the values that the optimizer is to look at next."""
    return [reader.output[0] for reader in readers] if _would_drop_a_loss(g, cast) else stock(g, cast, readers)


@guard("Reshape")
def _would_drop_copied_sizes(g: Any, reshape: Any, readers: list[Any]) -> bool:
    """It drops a Reshape that another follows, though a 0 in the second's shape means a size of the first's result."""
    return any(0 in x.inputs[1].get_tensor_value() for x in readers if x.type == "Reshape" and x.inputs[1].is_const())


def spare_copied_sizes(stock: Callable[..., list[str]], g: Any, reshape: Any, readers: list[Any]) -> list[str]:
    return [] if _would_drop_copied_sizes(g, reshape, readers) else stock(g, reshape, readers)


@guard("Reshape")
def _would_reshape_an_output(g: Any, reshape: Any) -> bool:
    """It may give an output a leading axis, without the Squeeze that removes it."""
    return reshape.output[0] in g.outputs and not reshape.inputs[1].is_const()


def spare_outputs(stock: Callable[..., bool], optimizer: Any, reshape: Any, graph: Any) -> bool:
    return not _would_reshape_an_output(graph, reshape) and stock(optimizer, reshape, graph)


@guard("Mean")
def _would_pool_doubles(g: Any, reduction: Any) -> bool:
    """It makes a pool of a mean or a maximum over the last axes, and ONNX Runtime pools no float64."""
    is_pooling = len(reduction.get_attr_value("axes", ())) == (g.get_rank(reduction.input[0]) or 0) - 2
    return is_pooling and bool(g.get_dtype(reduction.output[0]) == TensorProto.DOUBLE)


def spare_doubles(stock: Callable[..., bool], optimizer: Any, reduction: Any, g: Any) -> bool:
    return not _would_pool_doubles(g, reduction) and stock(optimizer, reduction, g)


@guard("Transpose")
def _would_leave_its_graph(g: Any, reader: Any) -> bool:
    """It takes a reader in a loop or a branch for one beside the Transpose."""
    return reader.graph is not g


@guard("Transpose")
def _would_broadcast_otherwise(g: Any, reader: Any, rank: int) -> bool:
    return any((g.get_rank(name) or 0) > rank for name in reader.input)


@guard("Transpose")
def _would_merge_what_is_no_bias(g: Any, reader: Any, convolution: Any, permutation: list[int]) -> bool:
    if reader.type not in ("Add", "Mul") or convolution.type not in ("Conv", "ConvTranspose"):
        return False
    would_merge = reader.inputs[1].is_const() and len(convolution.input) == 2
    return would_merge and not _is_mergeable(g, reader, convolution, permutation)


@guard("Transpose")
def _would_keep_a_stale_shape(g: Any, reader: Any) -> bool:
    """A square keeps its old shape, from which the Transpose may later be taken for a Reshape."""
    return reader.type == "Mul" and len(set(reader.input)) == 1


def move_transpose(stock: Callable[..., bool], optimizer: Any, transpose: Any) -> bool:
    """It moves a Transpose past its one reader, or merges that reader into a convolution. Returns whether it did."""
    g = transpose.graph
    if len(readers := set(g.find_output_consumers(transpose.output[0]))) != 1:
        return stock(optimizer, transpose)
    (reader,), permutation, shape = readers, list(transpose.get_attr_value("perm")), g.get_shape(transpose.input[0])
    if _would_leave_its_graph(g, reader) or _would_broadcast_otherwise(g, reader, len(permutation)):
        return False
    if _would_merge_what_is_no_bias(g, reader, transpose.inputs[0], permutation):
        return bool(optimizer._handle_node_having_branches(transpose, reader))
    is_square, has_moved = _would_keep_a_stale_shape(g, reader), stock(optimizer, transpose)
    if has_moved and is_square:
        g.set_shape(reader.output[0], shape)
    return has_moved


def _is_mergeable(g: Any, reader: Any, convolution: Any, permutation: list[int]) -> bool:
    """Whether the reader's constant has one value for each channel, and the weights that would change are its own."""
    sizes, result = g.get_shape(reader.input[1]), g.get_shape(convolution.output[0])
    along = {axis: size for axis, size in zip(permutation[::-1], sizes[::-1]) if size != 1}
    is_by_channel = bool(result) and (
        along == {1: result[1]} or (not along and (reader.type == "Mul" or result[1] == 1))
    )
    changed = convolution.input[1] if reader.type == "Mul" else reader.input[1]
    is_shared = len(g.find_output_consumers(changed)) > 1 and (reader.type == "Mul" or permutation[-1] != 1)
    return is_by_channel and not is_shared and (bool(sizes) or reader.type == "Mul")


def write_later(stock: Callable[..., None], g: Any, *args: Any, **kwargs: Any) -> None:
    """Each optimizer writes all nodes out as protobuf, which none reads."""
    if not current().is_optimizing:
        stock(g, *args, **kwargs)


def needed_nodes(
    stock: Callable[..., list[Any]],
    g: Any,
    outputs_name: Any,
    input_checker: Any = None,
    remove_unused_inputs: bool = True,
) -> list[Any]:
    """It searches anew for each output, and lists the nodes by their addresses, so two exports would differ."""
    needed, pending = set(), [*outputs_name, *(() if remove_unused_inputs else g.input_names)]
    while pending:
        node = g.get_node_by_output_in_current_graph(pending.pop())
        if node and node not in needed and not (input_checker and input_checker(node) is False):
            needed.add(node)
            pending += [*node.input, *(node.get_implicit_inputs() if node.name in g.contained_graphs else ())]
    return [node for node in dict.fromkeys(g.get_nodes()) if node in needed]
