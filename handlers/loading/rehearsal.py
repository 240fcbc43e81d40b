"""Follows a model's variables through a few calls, without inputs, and notes what each read of one gives."""

from __future__ import annotations

import enum
import functools
from collections import Counter, defaultdict
from typing import Any, Callable

import numpy as np
import tensorflow as tf

from . import weights
from .folding import evaluated
from .scopes import CALLS, LOOPS, Scope, node_of, position_of

ADVANCES = ("RngReadAndSkip", "RngSkip")  # of a tf.random.Generator
OLD_STYLE = ("Assign", "AssignAdd", "AssignSub", "ScatterUpdate", "ScatterAdd", "ScatterSub", "ScatterNdUpdate")
_OPTIMIZERS = ("ResourceApply", "ResourceSparseApply")
_WRITES = (
    "Assign",
    "ResourceScatter",
    "ResourceStridedSliceAssign",
    "LookupTableInsert",
    "LookupTableRemove",
    *_OPTIMIZERS,
)
_READS = (
    "ReadVariableOp",
    "ResourceGather",
    "VariableShape",
    "LookupTableFind",
    "LookupTableSize",
    "LookupTableExport",
)
_GATES = ("Switch", "Enter")  # through which a variable reaches a branch or a loop of TensorFlow 1
_ROUNDING = 8  # times the machine epsilon: normalizing weights again may move them so far
_MOST_CALLS = 32  # in which a drift by the last bit passes that


class Unknown(enum.Enum):
    """Why a value is not the same in each call."""

    FED = enum.auto()
    CHANGING = enum.auto()


Value = Callable[[str], Any]  # computes an array or an Unknown, for a write of the named variable


def is_write(node: Any) -> bool:
    return bool(node.op.startswith(_WRITES) or node.op in (*ADVANCES, *OLD_STYLE))


def is_draw(node: Any) -> bool:
    return bool(node.op.startswith("Random") or node.op in ("Multinomial", "TruncatedNormal"))


def same(a: Any, b: Any) -> bool:
    if a is b or isinstance(a, Unknown) or isinstance(b, Unknown) or a.shape != b.shape:
        return a is b
    tolerance = _ROUNDING * np.finfo(a.dtype).eps if a.dtype.kind in "fc" else 0
    return bool(np.allclose(a, b, tolerance, 0, equal_nan=True) if tolerance else np.array_equal(a, b))


class Rehearsal:
    """Nobody knows which branches and rounds a call takes. So it is rehearsed with all their writes, and with none."""

    def __init__(self, main: Scope, initial: dict[str, Any] | None) -> None:
        self.reads = defaultdict[str, dict[Any, list[Any]]](lambda: defaultdict(list))  # by variable, scope and node
        self.versions = defaultdict[tuple[Scope, str], list[Any]](list)  # for each of those values, the write before it
        self._optional: set[str] = set()  # the variables that a branch or a loop changes
        self._writes, self.written_in = 0, set[tuple[Scope, str]]()
        for keeps_optional_writes in (True, False) if initial is not None else ():
            self._keeps = keeps_optional_writes
            self._state, self._last_write, self._changes = dict(initial or {}), dict[str, int](), Counter[str]()
            self._rehearse(main)
            if not self._optional:
                break

    def _rehearse(self, main: Scope) -> None:
        first: dict[str, Any] = {}
        for call in range(_MOST_CALLS):
            before = dict(self._state)
            self._run(main, {})
            first = first or dict(self._state)
            moved = [name for name, value in self._state.items() if value is not before.get(name)]
            self._state |= {
                name: Unknown.CHANGING
                for name in moved
                if not same(self._state[name], first[name]) and self._state[name] is not Unknown.FED
            }
            if call > 1 and all(np.array_equal(self._state[name], before.get(name)) for name in moved):  # type: ignore[arg-type]
                return

    def written_by(self, scope: Scope, write: Any) -> list[str]:
        handles = [x for x in write.input if not x.startswith("^")][: None if write.op.startswith(_OPTIMIZERS) else 1]
        return [scope.origin(handle).name for handle in handles]

    def _run(self, scope: Scope, values: dict[str, Any]) -> None:
        """`values` has an Unknown or a Value for each argument, and gets one for each node."""
        for node in scope.in_order:
            operands = [name for name in node.input if not name.startswith("^")]
            given = [_at(scope, name, values.get(node_of(name), Unknown.FED)) for name in operands]
            if is_write(node):
                self._write(scope, node, given)
            if node.op.startswith(_READS) or node.op in ("VariableV2", ADVANCES[0], *OLD_STYLE):
                values[node.name] = self._read(scope, node)
            elif node.name in scope.called:
                self._call(scope, node, given)
            elif node.op in ("Const", weights.HELD):
                values[node.name] = lambda _, node=node: [weights.array_in(node)]
            elif is_draw(node):
                values[node.name] = Unknown.CHANGING
            elif given and node.op not in ("PlaceholderWithDefault", "Switch", "Merge"):
                values[node.name] = _unknown(given) or functools.cache(functools.partial(_compute, node, given))

    def _read(self, scope: Scope, node: Any) -> Any:
        name = scope.origin(node.input[0] if node.op != "VariableV2" else node.name).name
        value, optional = self._state.get(name, Unknown.FED), self._optional
        self.reads[name][scope, node.name].append(value)
        self.versions[scope, node.name] += [self._last_write.get(name)] * self._keeps
        if isinstance(value, Unknown) or node.op not in ("ReadVariableOp", "VariableV2", *OLD_STYLE):
            return value if isinstance(value, Unknown) else Unknown.FED
        return lambda written: Unknown.CHANGING if name != written and name in optional else [value]

    def _write(self, scope: Scope, node: Any, given: list[Any]) -> None:
        for name in self.written_by(scope, node):
            self.written_in.add((scope, name))
            old, self._writes = self._state.get(name, Unknown.FED), self._writes + 1
            is_whole = node.op in ("Assign", "AssignVariableOp")
            if node.op in ADVANCES or node.op.startswith((*_OPTIMIZERS, "LookupTable")):
                new: Any = Unknown.CHANGING if node.op in ADVANCES else Unknown.FED
            elif not (new := _unknown(given[1:] if is_whole else [old, *given[1:]])):
                operands = [value(name) for value in given[1:]]
                new = _unknown(operands) or (operands[0] if is_whole else _written(node, old, operands))
            self._changes[name] += not same(old, new)
            if not same(old, new) and _is_optional(scope):
                self._optional.add(name)
            is_restless = name in self._optional and self._changes[name] > 1
            handle = scope.nodes.get(node_of(node.input[0]))
            is_gated = not same(old, new) and handle is not None and handle.op.endswith(_GATES)
            self._state[name] = Unknown.CHANGING if (is_restless or is_gated) and new is not Unknown.FED else new
            self._last_write[name] = self._writes

    def _call(self, scope: Scope, node: Any, given: list[Any]) -> None:
        inner = scope.called[node.name]
        before = dict(self._state), dict(self._last_write), self._changes.copy()
        for function in inner * (1 + (node.op in LOOPS)):
            operands = given[len(given) - len(function.arguments) :]
            kept = [node.op not in LOOPS or inner[0].passes_on(i) for i in range(len(operands))]
            values = [functools.partial(_listed, x) if callable(x) else x for x in operands]
            self._run(function, {name: x for name, x, is_kept in zip(function.arguments, values, kept) if is_kept})
            if not self._keeps and node.op not in (*LOOPS, *CALLS):
                self._state, self._last_write, self._changes = (x.copy() for x in before)  # type: ignore[assignment]
        if not self._keeps and node.op in LOOPS:
            self._state, self._last_write, self._changes = before


def _is_optional(scope: Scope) -> bool:
    return bool(scope.caller and (scope.caller.node.op not in CALLS or _is_optional(scope.caller.scope)))


def _unknown(values: list[Any]) -> Unknown | None:
    return next((kind for kind in Unknown if any(value is kind for value in values)), None)


def _listed(value: Value, written: str) -> Any:
    return result if isinstance(result := value(written), Unknown) else [result]


def _at(scope: Scope, tensor: str, results: Any) -> Any:
    """One of a node's results. A function names that of a node with several kinds of them in its own way."""

    def value(written: str) -> Any:
        arrays = results(written)
        if isinstance(arrays, Unknown) or (scope.function and len(arrays) > 1 and ":output:" not in tensor):
            return arrays if isinstance(arrays, Unknown) else Unknown.FED
        return arrays[position_of(tensor)]

    return results if isinstance(results, Unknown) else value


def _compute(node: Any, given: list[Value], written: str) -> Any:
    operands = [value(written) for value in given]
    if node.op in ("Identity", "IdentityN") or _unknown(operands):
        return _unknown(operands) or operands
    return evaluated(node, operands, [tf.as_dtype(x.dtype) for x in operands]) or Unknown.FED


def _written(node: Any, old: Any, operands: list[Any]) -> Any:
    """The variable after a write of a part or of a difference."""
    arrays = [old, *operands]
    results = evaluated(node, arrays, [tf.as_dtype(x.dtype) for x in arrays], is_write=True)
    return results[0] if results else Unknown.FED
