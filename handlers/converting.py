"""Begins and ends a conversion."""

import inspect
import traceback
from collections.abc import Iterator
from typing import Any, Callable

from .._about import NAME, Error
from .._emit.registry import MIN_OPSET
from .._graph.index import is_foreign
from .._plain_errors import plain_errors
from .._switch import enabled, is_strict, skipped_ops
from . import keras_3
from .captures import take_frozen
from .checking import left_ops
from .conversion import Conversion, Output, log
from .faults import refuse
from .ranks import shapeless_inputs

_APIS = ("tf2onnx.convert", keras_3.__name__)
_KNOWN_DOMAINS = ("", "ai.onnx.ml", "com.microsoft", "ai.onnx.contrib", NAME, NAME.replace("_", "-"))


@plain_errors()
def convert(stock: Callable[..., Any], main: Any, functions: list[Any], *args: Any, **kwargs: Any) -> Any:
    frozen = take_frozen()
    if not enabled():
        return stock(main, functions, *args, **kwargs)
    is_strict()  # a mistyped setting must not wait for the first warning
    if main.opset < MIN_OPSET:
        raise Error(f"{NAME} needs opset {MIN_OPSET} or newer, not {main.opset}")
    call = inspect.signature(stock).bind(main, functions, *args, **kwargs)
    options, graphs = call.arguments, [main, *functions]
    options["initialized_tables"] = frozen.tables | (options["initialized_tables"] or {})
    has_own_opset = any(opset.domain.strip().lower() not in _KNOWN_DOMAINS for opset in main.extra_opset or ())
    allows_left_ops = has_own_opset or (options["continue_on_error"] and not _is_in_python_api())
    tf_ops = {node.name: node.type for graph in graphs for node in graph.get_nodes()}
    conversion = Conversion(skipped_ops(), allows_left_ops, tf_ops, list(_outputs(main, options)))
    conversion.begin(graphs)
    faults = conversion.faults[main.graph_name]
    faults += frozen.faults if frozen.outputs == list(main.outputs) else ()
    try:
        converted = stock(*call.args, **call.kwargs)
    finally:  # after a fault the Graph may be broken, and tf2onnx may fail on it or on its way to the file
        if any(fault.op not in conversion.skipped for fault in faults):
            nodes = (x for graph in graphs for x in graph.get_nodes() if not (x.need_skip() or x.is_const()))
            left = [(x.type, x.name) for x in nodes if x.name in tf_ops and is_foreign(x.type, main.opset)]
            refuse([*faults, *left_ops(left, main.opset, conversion)], conversion.skipped, conversion.blameless)
    log(conversion)
    return converted


def _is_in_python_api() -> bool:
    """Whether from_function or one of its kin is under way. They set continue_on_error without being asked to."""
    callers = ((frame.f_globals.get("__name__"), frame.f_code.co_name) for frame, _ in traceback.walk_stack(None))
    return any(module in _APIS and name.lstrip("_").startswith("from_") for module, name in callers)


def _outputs(main: Any, options: dict[str, Any]) -> Iterator[Output]:
    """TFLite's records are not to be trusted, nor the shapes that a guessed rank or a changed layout leads to."""
    has_types = not options.get("is_tflite")
    has_shapes = has_types and not (options["outputs_as_nchw"] or shapeless_inputs(main))
    for name in main.outputs:
        node = main.get_node_by_output(name)
        while node.type == "Identity" and node.inputs[0]:
            node = node.inputs[0]
        code, shape = main.get_dtype(name) if has_types else None, main.get_shape(name) if has_shapes else None
        yield Output(node.type, node.name, code, shape and list(shape))
