"""One conversion: what the Graphs of a model share, and the line that it logs."""

from __future__ import annotations

import logging
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._about import NAME
from .faults import Fault

_ATTRIBUTE = "_tf2onnx_floordiv"
_logger = logging.getLogger(NAME)
_logger.setLevel(_logger.level or logging.INFO)


class Output(NamedTuple):
    """What TensorFlow says of one output, as far as it can be trusted, and the node that computes it."""

    op: str
    node: str
    code: int | None
    shape: list[int] | None


@dataclass
class Conversion:
    """The user's choices are read once, so that they hold when the Graph is optimized and saved later."""

    skipped: frozenset[str]
    allows_left_ops: bool
    tf_ops: dict[str, str]  # by the name of its node
    outputs: list[Output]
    graphs: list[Any] = field(default_factory=list)  # all of the model's, until the first is converted
    users_ops: set[str] = field(default_factory=set)  # those with a handler that is not tf2onnx's
    blameless: set[str] = field(default_factory=set)  # nodes that fail only because of another's fault
    replaced: Counter[str] = field(default_factory=Counter)
    # By Graph, with those of the functions that it calls. A function that a rewriter has made needless is no fault.
    faults: defaultdict[str, list[Fault]] = field(default_factory=lambda: defaultdict(list))
    loop_bodies: dict[str, Any] = field(default_factory=dict)  # by function: see loops.py

    def begin(self, graphs: list[Any]) -> None:
        self.graphs = graphs
        for graph in graphs:
            setattr(graph, _ATTRIBUTE, self)

    def __deepcopy__(self, memo: object) -> Conversion:
        return self  # tf2onnx copies the Graph before each optimizer


def conversion_of(ctx: Any) -> Conversion | None:
    """None for a Graph that was converted with the plugin off."""
    while ctx is not None and not hasattr(ctx, _ATTRIBUTE):
        ctx = ctx.parent_graph
    return getattr(ctx, _ATTRIBUTE, None)


def log(conversion: Conversion) -> None:
    total = sum(conversion.replaced.values())
    listed = ", ".join(f"{count} {tf_op}" for tf_op, count in sorted(conversion.replaced.items()))
    line = f"{NAME}: replaced {total} operation{'s' * (total != 1)}{listed and ': '}{listed}"
    if conversion.skipped:
        line += f"; skipped {', '.join(sorted(conversion.skipped))}"
    # A script that never set up logging shows only warnings.
    _logger.log(logging.INFO if _logger.hasHandlers() else logging.WARNING, "%s", line)
