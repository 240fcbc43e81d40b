"""Keeps two of tf2onnx's optimizers off the nodes that they would break."""

from typing import Any, Callable

from onnx import helper

from .._emit.terms import Term
from .._ops.casts import may_lose
from .bfloat16 import is_bfloat16
from .conversion import conversion_of

_LOSSY = "tf2onnx_floordiv_lossy"  # an attribute outlives renaming, and tf2onnx saves none that ONNX lacks


def flag_if_lossy(ctx: Any, cast: Any) -> None:
    """Call it for the Casts that TensorFlow has. Those that tf2onnx adds are better dropped, as is one to bfloat16."""
    codes = ctx.get_dtype(cast.input[0]), ctx.get_dtype(cast.output[0])
    if all(codes) and not is_bfloat16(codes[1]):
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


def spare_outputs(stock: Callable[..., bool], optimizer: Any, reshape: Any, graph: Any) -> bool:
    """It may give an output a leading axis, without the Squeeze that removes it."""
    conversion = conversion_of(graph)
    is_spared = conversion and "Reshape" not in conversion.skipped and reshape.output[0] in graph.outputs
    return not is_spared and stock(optimizer, reshape, graph)
