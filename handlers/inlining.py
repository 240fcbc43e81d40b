"""Has TensorFlow inline the functions that are compiled with XLA, since tf2onnx cannot convert a call."""

from typing import Any, Callable

from .._about import NAME
from .._plain_errors import plain_errors
from .._switch import enabled, skipped_ops

_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_KEEP_AS_CALL = ("_XlaMustCompile", "_noinline")  # Keras 2 sets these on a grouped convolution
_LEAST_NODES = 4  # TensorFlow does not optimize a smaller graph


@plain_errors()
def optimize(stock: Callable[..., Any], input_names: Any, output_names: Any, graph_def: Any, *args: Any) -> Any:
    is_on = enabled() and skipped_ops().isdisjoint(_CALLS)
    return stock(input_names, output_names, _inlinable(graph_def) if is_on else graph_def, *args)


def _inlinable(graph_def: Any) -> Any:
    if not _compiled(graph_def):
        return graph_def
    copy = type(graph_def)()  # the original is the caller's
    copy.CopyFrom(graph_def)
    for attributes in _compiled(copy):
        for name in set(_KEEP_AS_CALL).intersection(attributes):
            del attributes[name]
    for number in range(len(copy.node), _LEAST_NODES):
        copy.node.add(name=f"{NAME}/filler_{number}", op="NoOp")
    return copy


def _compiled(graph_def: Any) -> list[Any]:
    """The attributes of each compiled function, and of each call of one."""
    functions = graph_def.library.function
    nodes = (*graph_def.node, *(node for function in functions for node in function.node_def))
    holders = (*functions, *(node for node in nodes if node.op in _CALLS))
    return [holder.attr for holder in holders if _KEEP_AS_CALL[0] in holder.attr and holder.attr[_KEEP_AS_CALL[0]].b]
