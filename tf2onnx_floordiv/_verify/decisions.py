"""Holds the integers, booleans and sizes inside a model to equality, whatever floats they flow into."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from onnx import TensorProto

from .._graph.index import INTEGER_DTYPES, Index, Value
from .._graph.sizing import reached
from .._trial.child import RuntimeFailure
from .._trial.difference import Mismatch, mismatches
from .._trial.search import Rejected
from .._trial.signature import Array
from .alignment import align
from .frozen import MEASURING
from .pair import SMALL_TRIAL, Outcome, Pair
from .reference import NoOrigin
from .stability import distance
from .tracing import Tracer

_MOVING = ("Identity", "Reshape", "Squeeze", "Unsqueeze", "Transpose", "Concat", "Expand")
_SIZED = ("Range", "Resize", "Slice")  # how the ops begin whose result may be of another length
_LARGE_ONE_IN = 4  # looking inside costs another run, so not every large input gets it
_BY_A_STEP = ", since an operation gets equal operands and gives another integer, boolean or shape"
_BY_A_DIVISION = ", and far less once the divisions that audit doubts are exact"


class Decisions:
    """Finds which differences come from a wrong step, and which from a step that rounding noise has tipped."""

    def __init__(self, pair: Pair, index: Index, tracer: Tracer, random: set[Value]) -> None:
        """`random` holds the values that no two runs share."""
        self._pair, self._tracer, self._random, self._large_ones = pair, tracer, random, 0
        self.mended: Path | None = None  # the export with exact divisions
        fed = reached(index, (), index.main.inputs)
        results = ((node.op_type, x) for node in index.main.nodes if node.op_type not in _MOVING for x in node.outputs)
        self._has_steps = any(
            x in fed if x.dtype in (*INTEGER_DTYPES, TensorProto.BOOL) else kind in _SIZED for kind, x in results
        )

    def weigh(self, outcome: Outcome, is_sampled: bool = True) -> None:
        """Adds to the outcome's mismatches, or gives them their cause or their explanation."""
        if outcome.failure or all(map(np.array_equal, outcome.expected, outcome.actual)):
            return
        is_quiet = is_sampled and self._pair.is_made_up and outcome.agrees
        is_large = is_quiet and sum(x.size for x in outcome.inputs.values()) > SMALL_TRIAL
        self._large_ones += is_large
        if self._has_steps and not (is_large and self._large_ones % _LARGE_ONE_IN != 1):
            with suppress(NoOrigin, Rejected, RuntimeFailure):  # then only the outputs count
                self._compare_steps(outcome)
        if self.mended and not any(mismatch.cause for mismatch in outcome.mismatches.values()):
            mended = self._pair.compare(outcome.inputs, outcome.expected, path=self.mended).actual
            for position, (own, exact) in enumerate(zip(outcome.actual, mended)):
                if (changed := _if_nearer(own, exact, outcome.expected[position])) is not None:
                    self._blame(outcome, position, changed, _BY_A_DIVISION)

    def _compare_steps(self, outcome: Outcome) -> None:
        pair, frozen, candidates = self._pair, self._tracer.frozen(), self._tracer.matching.candidates
        (steps, floats), feeds = self._watched, frozen.feeds(pair.arrays(outcome.inputs))
        expected, values = frozen.read([*steps, *floats], feeds), [x for y in (*steps, *floats) for x in candidates[y]]
        read = self._tracer.probes.read(values, pair.feeds(outcome.inputs), pair.runtime_seconds, again=True)

        def differs(name: str, array: Array) -> bool:
            if array.shape != actual[name].shape or (name in steps and array.dtype.kind == "f"):
                return array.size != actual[name].size  # an optimizer may have dropped a Reshape
            return bool(align(array, actual[name]).wrong)

        options = {name: [align(array, read[x]) for x in candidates[name]] for name, array in expected.items()}
        actual = {name: min(options[name], key=lambda option: option.wrong).array for name in expected}
        if not (differing := {name: actual[name] for name in steps if differs(name, expected[name])}):
            return
        operands = {name: actual[name] for name in floats if actual[name].shape == expected[name].shape}
        # Given ONNX Runtime's own operands, TensorFlow repeats a step that noise has tipped, and no wrong one.
        again = {x: frozen.read([x], feeds | {y: operands[y] for y in operands if y != x})[x] for x in differing}
        unexplained = [name for name in differing if differs(name, again[name])]
        wrong = [name for name in unexplained if steps[name] and all(np.isfinite(x).all() for x in operands.values())]
        outputs = frozen.output_spellings[0]
        try:
            after = frozen.read([*outputs, *floats], feeds | ({name: differing[name] for name in wrong} or differing))
        except (Rejected, ValueError):  # they have other shapes, which TensorFlow does not take there
            after = {}
        is_noise = not unexplained and after and not any(differs(name, after[name]) for name in floats)
        for position, (name, ours, theirs) in enumerate(zip(outputs, outcome.expected, outcome.actual)):
            mismatch = outcome.mismatches.get(position)
            # A step that TensorFlow cannot take over may be matched wrongly, so it needs an output that differs.
            is_suspect = wrong and (after or mismatch)
            if is_suspect and (changed := _if_nearer(ours, after.get(name, theirs), theirs)) is not None:
                self._blame(outcome, position, changed, _BY_A_STEP, wrong)
            elif is_noise and mismatch and after[name].shape == theirs.shape and ours.dtype == theirs.dtype:
                agrees = ~mismatches(after[name], theirs, mismatch.tolerance)
                mismatch.explained = np.asarray(agrees if mismatch.is_in_values else agrees.all())

    def _blame(self, outcome: Outcome, position: int, wrong: Array, cause: str, suspects: Sequence[str] = ()) -> None:
        if position not in self._pair.random:
            sides = self._pair.output_names[position], outcome.expected[position], outcome.actual[position]
            outcome.mismatches[position] = Mismatch(outcome.inputs, *sides, wrong, (0, 0), cause, suspects)

    @functools.cached_property
    def _watched(self) -> tuple[dict[str, bool], list[str]]:
        """The last steps before each float or output, with whether each can be blamed; and their float operands."""
        frozen, matching = self._tracer.frozen(), self._tracer.matching
        history = matching.history(outputs := [matching.original(name) for name in frozen.output_spellings[0]])
        whole = {x for x in history if frozen.tensor(x).dtype.is_integer or frozen.tensor(x).dtype.is_bool}
        inexact, measures = set(history) - whole, {x for x in whole if frozen.tensor(x).op.type in MEASURING}
        readable = {name for name, values in matching.candidates.items() if self._random.isdisjoint(values)}
        last = [*outputs, *(x for name in inexact for x in matching.operands(name))]
        nameless = matching.history(last, inexact | readable)
        ends = whole.intersection([*last, *(x for name in nameless for x in matching.operands(name))])
        ends.update(name for name in history if frozen.tensor(name).op.type.startswith(_SIZED))
        steps, floats = {}, set[str]()
        for step in sorted(ends & readable):
            cone = matching.history([step], (inexact - {step}) | measures)
            read = inexact.intersection(x for name in cone for x in matching.operands(name))
            is_sure = step in whole or not _has_moved(matching.candidates[step][0])
            steps[step] = is_sure and read <= readable and not any(map(frozen.has_body, cone))
            floats |= read & readable
        return steps, sorted(floats)


def _has_moved(value: Value) -> bool:
    """Whether an optimizer has taken the Transpose that ends a resize, and with it the name, past further ops."""
    return any(not source.operands("Resize") for source in value.operands("Transpose"))


def _if_nearer(before: Array, after: Array, goal: Array) -> Array | None:
    """The elements that have changed, if that has at least halved their distance from the goal."""
    if before.shape != goal.shape:
        return np.array(True) if after.shape == goal.shape else None
    changed = distance(before, after) > 0 if after.shape == goal.shape else np.array(False)
    is_nearer = changed.any() and 2 * distance(after, goal)[changed].sum() < distance(before, goal)[changed].sum()
    return np.asarray(changed & (distance(before, goal) > 0)) if is_nearer else None
