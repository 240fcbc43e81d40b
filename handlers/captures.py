"""Has from_function treat what a function captures as the SavedModel loader does: as constants and tables."""

import sys
import threading
from dataclasses import dataclass, field
from typing import Any, Callable

from .._plain_errors import plain_errors
from .._switch import enabled
from .faults import Fault
from .state import changed_state, refuse_nested_state


@dataclass
class Frozen:
    """What freezing a function has found, for the conversion that follows it on the same thread."""

    outputs: list[str] = field(default_factory=list)
    tables: dict[bytes, Any] = field(default_factory=dict)  # the keys and values of each, by shared name
    faults: list[Fault] = field(default_factory=list)


_lock = threading.RLock()  # held while a function lacks its tables
_thread = threading.local()


@plain_errors()
def freeze(
    stock: Callable[..., Any], func: Any, input_names: list[str], output_names: list[str], large_model: bool = False
) -> Any:
    if enabled() and not getattr(_thread, "is_reading_tables", False):
        with _lock:
            captured = {tensor.name for tensor in func.graph.internal_captures}
            variables = {id(variable.handle) for variable in func.graph.variables}
            has_tables = any(x.dtype.name == "resource" and id(x) not in variables for x in func.captured_inputs)
        input_names[:] = [name for name in input_names if name not in captured]  # the caller goes on with this list
        if has_tables:  # this comes back here, without them
            from_trackable = sys.modules["tf2onnx.tf_loader"].from_trackable
            graph_def, _thread.frozen.tables = from_trackable(None, func, input_names, output_names, large_model)
            return graph_def
    _thread.frozen = Frozen(list(output_names))
    try:
        graph_def = stock(func, input_names, output_names, large_model)
    except Exception:  # TensorFlow cannot freeze a variable that a loop or a branch assigns
        if enabled():
            refuse_nested_state(func.graph.as_graph_def())
        raise
    return note_state(lambda graph_def: graph_def, graph_def)


def note_state(stock: Callable[[Any], Any], graph_def: Any) -> Any:
    """tf2onnx removes each assignment to a variable, since it has made that a constant."""
    if frozen := getattr(_thread, "frozen", None):
        frozen.faults += changed_state(graph_def, frozen.outputs)
    return stock(graph_def)


def take_frozen() -> Frozen:
    frozen: Frozen = vars(_thread).pop("frozen", Frozen())
    return frozen


def read_tables(stock: Callable[..., Any], trackable: Any, concrete_func: Any, *args: Any, **kwargs: Any) -> Any:
    """tf2onnx takes the tables out of the function, and puts them back only on TensorFlow 2.12 and older."""
    with _lock:
        captures: Any = getattr(concrete_func.graph, "function_captures", None)
        held = [captures.by_val_internal, captures.by_val_external] if hasattr(captures, "by_val_internal") else []
        before, inputs = [dict(entries) for entries in held], list(concrete_func._captured_inputs)
        _thread.is_reading_tables = True
        try:
            return stock(trackable, concrete_func, *args, **kwargs)
        finally:
            _thread.is_reading_tables, concrete_func._captured_inputs = False, inputs
            for entries, saved in zip(held, before):
                entries.clear()
                entries.update(saved)
