"""Exports the known workaround as the a // b that it stands for, and not as what TensorFlow makes of it."""

from __future__ import annotations

from typing import Any

from .._lower.bounds import Bounds
from .._lower.workaround import find_workarounds
from .._ops.table import FLOOR_DIV
from .._warning import warn
from ._outline import outline

_ADVICE = "Remove the workaround and write a // b (in RETURNN, set onnx_export=False)."


def replace(ctx: Any) -> None:
    """Puts a // b in each formula's place. Call it once the nodes are mapped, before an optimizer moves them."""
    if not {"Abs", FLOOR_DIV.mark} <= {node.type for node in ctx.get_nodes()}:
        return
    index = outline(ctx, {})
    for workaround in find_workarounds(index, Bounds(index)):
        divisions = [node.name for node in workaround.negative_branch if node.op_type == FLOOR_DIV.mark]
        if not divisions or not workaround.plain_division:
            continue
        subject = f"node {divisions[0]!r} is part of a workaround for tf2onnx's division bug"
        if not workaround.has_its_condition:
            warn(f"{subject}, but under another condition. An exact export makes it WRONG. {_ADVICE}")
            continue
        where = ctx.get_node_by_name(workaround.where.name)
        where.type = "Identity"
        ctx.replace_inputs(where, [workaround.plain.name])
        warn(f"{subject}. It is exported as the a // b that it stands for, so TensorFlow's answer differs. {_ADVICE}")
    ctx.delete_unused_nodes(ctx.outputs)
