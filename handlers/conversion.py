"""All that one export knows. It ends with that export, and so do its changes to tf2onnx's globals."""

from __future__ import annotations

import gc
import itertools
import logging
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Optional

from tf2onnx import constants, tf_loader, utils
from tf2onnx.handler import tf_op

from .._about import NAME
from .._switch import enabled, is_tried, skipped_ops
from .._warning import warn
from .checks.faults import Fault

_ATTRIBUTE = "_tf2onnx_floordiv"
_lock = threading.RLock()  # tf2onnx keeps a model's functions and handlers in globals
_running: ContextVar[Optional[Conversion]] = ContextVar("conversion", default=None)  # noqa: UP045
_exports_so_far = itertools.count()
_logger = logging.getLogger(NAME)
_logger.setLevel(_logger.level or logging.INFO)


class Output(NamedTuple):
    """What TensorFlow says of one output, as far as it can be trusted, and the node that computes it."""

    op: str
    node: str
    code: int | None
    shape: list[int] | None


@dataclass(eq=False)
class Conversion:
    """One export. The user's choices are read once, so that they hold if a script saves the Graph later."""

    skipped: frozenset[str] = field(default_factory=skipped_ops)
    is_tried: bool = field(default_factory=is_tried)
    entry_point: str = ""  # such as from_function. It is empty where a script calls tf2onnx's stages one by one
    allows_left_ops: bool = False
    users_ops: dict[str, str] = field(default_factory=dict)  # the module of each handler that is not tf2onnx's
    stock_ops: set[str] = field(default_factory=set)  # those that tf2onnx converts at this opset
    tf_ops: dict[str, str] = field(default_factory=dict)  # the op of each of the source's nodes, by name
    outputs: list[Output] = field(default_factory=list)
    tables: dict[bytes, Any] = field(default_factory=dict)  # the keys and values of each, by shared name
    weights: dict[bytes, Any] = field(default_factory=dict)  # the arrays that are held aside
    functions: dict[str, Any] = field(default_factory=dict)  # the Graphs of loops and branches, by name
    has_stale_shapes: bool = True  # those of a loop's first round, as in TensorFlow 1's loops and TFLite
    has_shapeless_input: bool = False
    inferred: dict[str, Any] = field(default_factory=dict)  # the shapes and types that onnx has given, by question
    has_nested: bool = False  # whether flow/nesting.py has run, so that no two values share a name
    is_optimizing: bool = False
    match_guard: Any = None  # that of the rewriter that is running
    corrected: set[tuple[str, str, str]] = field(default_factory=set)  # op, graph and node
    warnings: list[str] = field(default_factory=list)  # they wait, since tf2onnx would swallow a strict export's error
    faults: list[Fault] = field(default_factory=list)
    blameless: set[str] = field(default_factory=set)  # nodes that fail only because of another's fault
    source: Any = None  # what checks/trial.py runs beside the export
    renamed: dict[str, str] = field(default_factory=dict)  # the names that a reader has given to its inputs and outputs
    handled: set[str] = field(default_factory=set)  # the ops that have met a handler
    waived: set[str] = field(default_factory=set)  # those that may be wrong, as the user has chosen or been told
    trusting: set[str] = field(default_factory=set)  # those that take an input's indices or sizes unchecked
    has_users_edits: bool = False  # by a rewriter or an optimizer of their own, or between two stages
    outline: int | None = None  # of the Graph, as the last stage left it

    def is_ours(self, op: str) -> bool:
        return op not in self.skipped and op not in self.users_ops

    def attach(self, graph: Any) -> None:
        setattr(graph, _ATTRIBUTE, self)

    def give_warnings(self) -> None:
        while self.warnings:
            warn(self.warnings.pop(0))

    def log(self, trial: str) -> None:
        counts, total = Counter(op for op, _, _ in self.corrected), len(self.corrected)
        listed = ", ".join(f"{count} {op}" for op, count in sorted(counts.items()))
        line = f"{NAME}: replaced {total} operation{'s' * (total != 1)}{listed and ': '}{listed}"
        if self.skipped:
            line += f"; skipped {', '.join(sorted(self.skipped))}"
        line += f"; {trial}"
        # A script that never set up logging shows only warnings.
        _logger.log(logging.INFO if _logger.hasHandlers() else logging.WARNING, "%s", line)

    def __deepcopy__(self, memo: object) -> Conversion:
        return self  # tf2onnx copies Graphs


def is_running() -> bool:
    return _running.get() is not None


def current() -> Conversion:
    conversion = _running.get()
    assert conversion, "a patch is called only within a conversion"
    return conversion


@contextmanager
def whole_export(entry_point: str) -> Iterator[None]:
    """Begins an export that leaves tf2onnx's globals as they were, and whose names depend on no earlier export."""
    with _running_as(Conversion(entry_point=entry_point) if enabled() else None) as conversion:
        opsets, domain = tf_op.get_opsets(), constants.TENSORFLOW_OPSET.domain  # where custom_op_handlers are kept
        custom, counter = [dict(handlers) for handlers in opsets.get(domain, ())], utils.INTERNAL_NAME
        if conversion:
            utils.INTERNAL_NAME = 1
        try:
            with _quick_collections() if conversion else nullcontext():
                yield
        finally:
            if conversion:
                opsets[domain], utils.INTERNAL_NAME = custom, max(counter, utils.INTERNAL_NAME)
                tf_loader.clear_functions()


@contextmanager
def _quick_collections() -> Iterator[None]:
    """Hides the objects so far from the garbage collector. Each pass over TensorFlow's takes a third of a second.

    Only a process's first export does so. Hiding resets the collector's counts, so a loop would free nothing.
    """
    if next(_exports_so_far) or gc.get_freeze_count():  # or the script has hidden them
        yield
        return
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def stage(subject: Any, or_new: bool = False) -> Any:
    """Enters the conversion that a Graph belongs to, or for anything else the running one, or else a new one."""
    while getattr(subject, "parent_graph", None) is not None and not hasattr(subject, _ATTRIBUTE):
        subject = subject.parent_graph
    if is_running() or hasattr(subject, _ATTRIBUTE):
        return _running_as(getattr(subject, _ATTRIBUTE, _running.get()))
    return _running_as(Conversion() if (subject is None or or_new) and enabled() else None)


@contextmanager
def _running_as(conversion: Conversion | None) -> Iterator[Conversion | None]:
    """Stock exports take the lock too, since they clear the same globals."""
    with _lock:
        token = _running.set(conversion)
        try:
            yield conversion
        finally:
            _running.reset(token)
