"""The three ways to correct a model: a fix for one op, a pass over the model, and a guard on a step of tf2onnx's.

Each is declared with its ops, its condition and its least opset. `admits` then treats all alike.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Callable, NamedTuple

from .._emit.registry import MIN_OPSET
from .checks.faults import Fault
from .conversion import current

Condition = Callable[..., Any]  # (Graph, node) -> whether the node needs the correction
Convert = Callable[[], None]  # applies the op's later fixes, and then tf2onnx's handler
Mend = Callable[[Any, Any, Convert], None]
Pass = Callable[[list[Any]], None]  # takes all of a model's Graphs


class Fix(NamedTuple):
    """See `fix`."""

    mend: Mend
    when: Condition
    least_opset: int


FIXES: defaultdict[str, list[Fix]] = defaultdict(list)


def fix(*ops: str, when: Condition = lambda ctx, node: True, least_opset: int = MIN_OPSET) -> Callable[[Mend], Mend]:
    """Declares a function that converts a node itself, or changes it before or after it calls `convert`."""

    def declare(mend: Mend) -> Mend:
        for op in ops:
            FIXES[op].append(Fix(mend, when, least_opset))
        return mend

    return declare


def refusal(*ops: str, when: Condition, problem: str, cure: str) -> None:
    """Declares the fix of nodes that are known to differ from TensorFlow and cannot be mended: it refuses them."""

    @fix(*ops, when=when)
    def refuse(ctx: Any, node: Any, convert: Convert) -> None:
        current().faults.append(Fault(node.type, node.name, problem, cure))
        convert()


def model_pass(
    *ops: str, finds: Callable[[list[Any]], Iterable[Sequence[Any]]], least_opset: int = MIN_OPSET, named: str = ""
) -> Callable[[Callable[[Any], None]], Pass]:
    """Declares a function that corrects a group of nodes. `finds` yields the groups of a model's Graphs.

    A group is counted and skipped by those of its nodes that are one of `ops`, or else as the one op `named`.
    """

    def declare(mend: Callable[[Any], None]) -> Pass:
        def run(graphs: list[Any]) -> None:
            for group in finds(graphs):
                counted = [(named, group[0])] if named else [(x.type, x) for x in group if x.type in ops]
                is_ours = all(current().is_ours(op) for op, _ in counted)
                if is_ours and all([admits(op, node.graph, node, least_opset) for op, node in counted]):
                    mend(group)

        return run

    return declare


def guard(op: str = "", least_opset: int = MIN_OPSET) -> Callable[[Condition], Condition]:
    """Declares the condition under which a step of tf2onnx's would break a node. `op` is by default the node's.

    The result tells whether to stop that step. Where there is no Graph yet, it is given None and TensorFlow's node.
    """

    def declare(would_break: Condition) -> Condition:
        @functools.wraps(would_break)
        def stops(g: Any, node: Any, *details: Any) -> bool:
            name = op or node.type
            return current().is_ours(name) and would_break(g, node, *details) and admits(name, g, node, least_opset)

        return stops

    return declare


def admits(op: str, g: Any, node: Any, least_opset: int) -> bool:
    """Counts a correction that a node needs. If the opset is too low for that, it reports so and returns False."""
    conversion = current()
    if g is None or g.opset >= least_opset:
        conversion.corrected.add((op, g.graph_name if g and g.graph_name in conversion.functions else "", node.name))
        return True
    needs = f"an exact {op} of this type needs opset {least_opset} or newer, not {g.opset}"
    if op in conversion.stock_ops:
        conversion.waived.add(op)
        conversion.warnings.append(f"node {node.name!r} is left as tf2onnx converts it, and may be wrong: {needs}")
    else:
        conversion.faults.append(Fault(op, node.name, needs, f"export with --opset {least_opset}"))
    return False
