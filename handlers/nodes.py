"""Reads and adds the nodes of a Graph that is being converted."""

from typing import Any

from .._lower.marks import describing

LOOPS, BRANCHES = ("While", "StatelessWhile"), ("If", "StatelessIf")
CALLS = (*LOOPS, *BRANCHES)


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


def cast_input(ctx: Any, node: Any, code: int, shape: Any, position: int = 0) -> None:
    """Casts one of its inputs, and records this shape for that."""
    cast = ctx.insert_new_node_on_input(node, "Cast", node.input[position], input_index=position, to=code).output[0]
    ctx.set_dtype(cast, code)
    ctx.set_shape(cast, shape)


def add_mark(ctx: Any, mark: str, owner: Any, inputs: list[str], shape: Any, count: int = 1, **attributes: Any) -> Any:
    """A new step of `owner` that has a recipe. Its results have the type of its first input."""
    codes = list(map(ctx.get_dtype, inputs))
    attributes |= {x.name: x for x in describing(codes, codes[:1] * count, list(map(ctx.get_shape, inputs)))}
    options = {"shapes": [shape] * count, "dtypes": codes[:1] * count, "infer_shape_dtype": False}
    return ctx.make_node(mark, inputs, attributes, count, op_name_scope=owner.name, **options)
