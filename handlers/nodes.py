"""Reads the nodes of a Graph that still holds TensorFlow's ops."""

from typing import Any


def source(node: Any, position: int) -> Any:
    """The node that computes one of this node's inputs, with copies skipped."""
    found = node.inputs[position]
    while found is not None and found.type == "Identity":
        found = found.inputs[0]
    return found


def constant(node: Any, position: int) -> Any:
    """One of this node's inputs as a number or a list, or None unless it is a constant."""
    found = source(node, position)
    return found.get_tensor_value() if found is not None and found.is_const() else None
