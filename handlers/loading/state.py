"""Judges the state that a model changes. A file keeps none, so every call must give the same answer as the first."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..checks.faults import SAMPLING, SEEDED, Fault
from . import seeds
from .rehearsal import ADVANCES, OLD_STYLE, Rehearsal, Unknown, is_write, same
from .scopes import BRANCHES, LOOPS, Scope, Source, node_of, position_of
from .weights import AttrValue, Constant, set_constant

_CURES = {
    Unknown.FED: (
        "an output reads state that this changes by the model's inputs, which a file cannot keep",
        "pass the state in and out as tensors, or give the layer stateful=False",
    ),
    Unknown.CHANGING: (
        "an output reads state that this changes from call to call, which a file cannot keep",
        "pass the state in and out as tensors, or call the layer with training=False",
    ),
}
_TOO_LATE = (
    "an output reads state before this changes it, so the first call differs",
    "call the model once before the export",
)
_TWO_VALUES = (
    "outputs read two values of the variable that this changes",
    "compute them as tensors, without the variable",
)
_TABLE = "an output looks up a table that this changes, which a file cannot keep", "fill the table before the export"


def settle(main: Scope, outputs: list[str], constants: dict[str, Constant]) -> Iterator[Fault]:
    """Drops all writes, and gives each variable in `constants` the one value that the outputs read of it."""
    writes = [found for found in main.walk() if is_write(found.node)]
    rehearsal = Rehearsal(main, {name: constant.array for name, constant in constants.items()} if writes else None)
    seeds.draw_afresh(main, rehearsal)
    needed = _needed([(main, name) for name in outputs if writes])
    draws = [(scope, node) for scope, node in main.walk() if writes and SEEDED.search(node.op)]
    seeding = _needed([(scope, name) for scope, node in draws for name in node.input])
    for state, reads in rehearsal.reads.items():
        seen = [values for read, values in reads.items() if read in needed]
        own = [write for write in writes if seen and state in rehearsal.written_by(*write)]
        if own and (reason := _TABLE if state not in constants else _why_not(seen)):
            yield from (Fault(x.op, x.name, *(reason if seeding.isdisjoint(reads) else SAMPLING)) for _, x in own)
        elif own:
            constants[state] = constants[state]._replace(array=seen[0][0])
    for scope, write in writes:
        if write.op == ADVANCES[0]:
            set_constant(scope, write, Constant.of(np.zeros(3, np.int64)))
        elif write.op in OLD_STYLE:
            scope.become(write, "Identity", write.input[:1], T=AttrValue(type=write.attr["T"].type))
        elif is_write(write):  # a function that is called twice comes twice
            scope.become(write, "NoOp", [])


def _why_not(seen: list[list[Any]]) -> tuple[str, str] | None:
    """`seen` has, for each read, its value in each rehearsed call."""
    for kind, reason in _CURES.items():
        if any(value is kind for values in seen for value in values):
            return reason
    if not all(same(value, values[0]) for values in seen for value in values):
        return _TOO_LATE if all(same(values[-1], values[-2]) for values in seen) else _CURES[Unknown.CHANGING]
    return None if all(same(values[0], seen[0][0]) for values in seen) else _TWO_VALUES


def _needed(pending: list[tuple[Scope, str]]) -> set[tuple[Scope, str]]:
    """The nodes whose results reach these tensors, other than through a variable."""
    seen = set()
    while pending:
        if (item := pending.pop()) not in seen and not item[1].startswith("^"):
            seen.add(item)
            pending += _sources(*item)
    return {(scope, node_of(tensor)) for scope, tensor in seen}


def _sources(scope: Scope, tensor: str) -> Iterator[tuple[Scope, str]]:
    if scope.caller and tensor in scope.arguments:
        outer, call = scope.caller
        yield outer, scope.operand(tensor)
        yield from _results(Source(outer, call), scope.arguments.index(tensor)) if call.op in LOOPS else ()
    elif (node := scope.nodes.get(node_of(tensor))) is None or is_write(node):
        return
    elif node.name in scope.called:
        yield from _results(Source(scope, node), position_of(tensor))
        operands = [node.input[position_of(tensor)]] if node.op in LOOPS else node.input[: node.op in BRANCHES]
        yield from ((scope, name) for name in operands)
    elif _is_training_norm(node) and tensor.partition(":")[2] in ("", "0", "y:0"):
        yield from ((scope, name) for name in node.input[:3])  # the moving averages reach only its other results
    else:
        operands = [node.input[position_of(tensor)]] if node.op == "IdentityN" else node.input
        yield from ((scope, name) for name in operands)


def _results(call: Source, position: int) -> Iterator[tuple[Scope, str]]:
    """What gives a call's result, and for a loop also its condition."""
    inner = call.scope.called[call.node.name]
    return ((x, x.results[0 if call.node.op in LOOPS and x is inner[1] else position]) for x in inner)


def _is_training_norm(node: Any) -> bool:
    return bool(node.op.startswith("FusedBatchNorm") and node.attr["is_training"].b)
