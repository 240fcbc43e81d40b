"""Says what a located fault is, and what cures it."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx

from .._about import SKIPPED_KEY, VERSION
from .._emit.registry import Operation
from .._graph.files import opset_of, stamp_of
from .._lower.writer import INFIX
from .._ops import OPERATIONS
from .._trial.difference import Description, Origin, briefly, first_index
from .._trial.signature import show_shape
from .alignment import wrong_elements
from .frozen import Frozen
from .matching import Matching
from .origin import Fault

# TensorFlow's names for the operands of an element-wise op, and the other ops that use them.
_ELEMENT_WISE_OPERANDS = {"x", "y", "features", "condition", "t", "e"}
_NOT_ELEMENT_WISE = ("BatchMatMul", "Unique", "InvertPermutation")
_CURE = "export with the plugin"


def operation_at(fault: Fault, frozen: Frozen, matching: Matching) -> Operation | None:
    """The row of the table that mends this fault in stock's export, if there is one."""
    op = frozen.tensor(fault.tensor).op
    follows_a_cast = any(frozen.tensor(x).op.type == "Cast" for x in matching.operands(fault.tensor))
    if not (follows_a_cast if op.type == "Cast" else fault.is_exact):
        return None
    # A division of no elements can only fail, on a zero divisor, and the plugin's does so too.
    rows = (row for row in OPERATIONS if op.type in row.tf_ops and (fault.expected.size or not row.divides))
    return next((row for row in rows if _dtype(op, row) in row.types), None)


def cure(operation: Operation | None, op: Any, model: onnx.ModelProto) -> str | None:
    """The advice for a fault at this op, unless its recipe is what the model already has."""
    if operation is None:
        return None
    if opset_of(model) < operation.least_opset:
        return f"{_CURE}, at opset {operation.least_opset} or newer"
    if op.type in (stamp_of(model, SKIPPED_KEY) or "").split(","):
        return f"{_CURE}, and do not skip {op.type}"
    given = {name: op.get_attr(name) for name in operation.attributes if name in op.node_def.attr}
    is_stocks = operation.stock_serves(opset_of(model), _dtype(op, operation), given)
    has_recipe = any(f"{op.name}{INFIX}" in node.name for node in model.graph.node)
    is_ours = stamp_of(model) == VERSION and operation.name == "Cast"  # which mostly needs no steps of its own
    return None if is_stocks or has_recipe or is_ours else _CURE


def _dtype(op: Any, row: Operation) -> Any:
    return np.dtype(op.inputs[row.typed_by].dtype.as_numpy_dtype)


def describe(fault: Fault, frozen: Frozen, cure: str | None, is_private: bool) -> Origin:
    op, expected, actual = frozen.tensor(fault.tensor).op, fault.expected, fault.actual
    inputs = [briefly(operand, is_private) for operand in fault.operands]
    results: tuple[Any, Any]
    if actual is None:
        results = briefly(expected, is_private), None
    elif actual.shape != expected.shape:
        results = Description(f"shape {show_shape(expected.shape)}"), Description(f"shape {show_shape(actual.shape)}")
    else:
        wrong = wrong_elements(expected, actual)
        index = first_index(wrong if wrong.any() else wrong_elements(expected, actual, noise=0))
        results = expected[index].item(), actual[index].item()
        if _is_element_wise(op, fault):
            inputs = [np.broadcast_to(operand, expected.shape)[index].item() for operand in fault.operands]
    is_exact = fault.is_exact and not frozen.has_body(fault.tensor)
    return Origin(op.type, op.name, tuple(inputs), results[0], results[1], is_exact, cure)


def _is_element_wise(op: Any, fault: Fault) -> bool:
    if op.type == "Select" and fault.operands[0].shape not in ((), fault.expected.shape):  # it picks rows
        return False
    names = {argument.name for argument in op.op_def.input_arg}
    return names <= _ELEMENT_WISE_OPERANDS and not op.type.startswith(_NOT_ELEMENT_WISE)
