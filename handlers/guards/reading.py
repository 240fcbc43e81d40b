"""Guards on how tf2onnx reads TensorFlow's graph: the ranks that it guesses, and the ops that it folds."""

from typing import Any, Callable

from tf2onnx import tf_loader, tf_utils

from ..corrections import guard


@guard()
def _would_guess_a_rank(_: None, op: Any) -> bool:
    """It calls an input without a shape a scalar, and takes two operands that broadcast for being of one shape.

    It fails on the axis of TensorFlow 1's Concat.
    """
    if op.type == "Placeholder":
        return op.outputs[0].shape.rank is None and tf_utils.get_tf_shape_attr(op) is None
    return op.type in ("SelectV2", "Pow", "Concat") and any(operand.shape.rank is None for operand in op.inputs)


def keep_ranks_unknown(stock: Callable[[Any], bool], op: Any) -> bool:
    return not _would_guess_a_rank(None, op) and stock(op)


@guard()
def _would_lose_its_shape(_: None, op: Any) -> bool:
    """Freezing loses the shape of a lookup, and tf2onnx would guess the ranks that follow."""
    if op.type != "LookupTableFindV2":
        return False
    keys, default, result = (tensor.shape.rank for tensor in (*op.inputs[1:], op.outputs[0]))
    return result is None and keys is not None and default == 0


def with_lookup_shapes(tf_graph: Any) -> Any:
    while shapeless := [op for op in tf_graph.get_operations() if _would_lose_its_shape(None, op)]:
        for op in shapeless:
            op.outputs[0].set_shape(op.inputs[1].shape)
        tf_graph = tf_loader.tf_reload_graph(tf_graph)  # which passes them on
    return tf_graph


@guard()
def _would_fold_a_draw(_: None, op: Any) -> bool:
    """It takes a draw from constant operands for a constant, unless its op's name begins with Random."""
    draws = op.op_def.is_stateful and any(attribute.name == "seed2" for attribute in op.op_def.attr)
    return bool(draws and op.outputs) and not op.type.startswith("Random")


def spare_draws(stock: Callable[..., Any], tf_graph: Any, constants: Any, outputs: Any) -> Any:
    spared = [op.outputs[0].name for op in tf_graph.get_operations() if _would_fold_a_draw(None, op)]
    return stock(tf_graph, constants, [*outputs, *spared])
