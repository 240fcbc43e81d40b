"""The trial of an export: a few ordinary inputs, of which only a certain fault counts."""

from __future__ import annotations

import functools
import re
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Callable, NamedTuple, NoReturn

import numpy as np
import onnx

from .._about import Error
from .._graph.defaults import index_of
from .._graph.index import Index
from .._trial import progress
from .._trial.child import RuntimeFailure, TooCostly
from .._trial.difference import Origin, show_inputs
from .._trial.generate import InputMaker
from .._trial.runtime import Runtime
from .._trial.search import NotCompared, Pace, Rejected, accepts
from .._trial.signature import Inputs, onnx_inputs
from .._trial.values import Hints
from .comparison import Comparison
from .judge import Failing
from .pair import Outcome, Pair
from .reference import LacksAnOp, NoOrigin, Reference

_INPUTS, _FEWEST_INPUTS = 3, 2
_RANKS = (2, 1, 3, 4, 0)  # for an input that declares none
_SECONDS_FOR_ONE_MORE = 5
_SECONDS_TO_BE_SURE = 120  # of a difference, and to find its origin
_FAR_BEYOND_ROUNDING = 10  # times verify's tolerance
_LEAST_DIFFERENCE = 1e-6  # a result that should be 0 has no scale of its own
_SHORT_FLOATS = (14, 19)  # bfloat16 and float16, in TensorFlow's DataType
# The runtime's own lack, and no fault of the file.
_LACKS = {
    "is too old for this opset or IR version": "Unsupported model IR version|ValidateOpsetForDomain",
    "lacks a kernel or an extension": "NOT_IMPLEMENTED|is not a registered function/op|Failed to construct locale",
}


class Failed(Exception):
    """The export is certainly wrong. The message has a line for each thing that is known of that."""

    def __init__(
        self,
        *lines: str,
        origin: Origin | None = None,
        is_sure: bool = True,
        has_run: bool = True,
        is_loud: bool = False,
    ) -> None:
        super().__init__("\n".join(lines))
        self.origin, self.has_run = origin, has_run
        self.is_loud = is_loud  # ONNX Runtime fails on the input
        self.is_sure = is_sure  # if not, it takes a second input: the op at fault is unknown, or lies in a body


class Unjudged(Exception):
    """The message says why the export could not be judged."""


class Export(NamedTuple):
    """The model under trial."""

    model: onnx.ModelProto
    path: Path  # in the runtime's scratch folder
    channels_first: Collection[str]  # the inputs and outputs whose layout the user has changed


def run_trial(export: Export, runtime: Runtime, open_source: Callable[[], Reference]) -> int:
    """The number of inputs on which the two agree. Raises Failed, Unjudged or OutOfTime."""
    index = index_of(export.model)
    try:
        runtime.load(export.path)
    except RuntimeFailure as failure:
        _require_able(failure)
        raise Failed(
            f"it does not load: {str(failure).rpartition(f'{export.path} failed:')[2]}", has_run=False
        ) from None
    try:
        pair = Pair(open_source(), export.model.graph, export.path, runtime, channels_first=export.channels_first)
    except (Error, Rejected, RuntimeFailure) as reason:
        _try_alone(export, index, runtime, reason)
    pair.pace = Pace((runtime.limits.deadline - time.monotonic()) / 2)
    _loosen(pair)
    try:
        return _compare(Comparison(pair, export.model, index, set(pair.feed_names)))
    except LacksAnOp as reason:
        _try_alone(export, index, runtime, reason)


def _try_alone(export: Export, index: Index, runtime: Runtime, reason: Exception) -> NoReturn:
    outcome = "runs" if _runs_alone(export, index, runtime) else "loads"
    raise Unjudged(f"the file {outcome}, but its source cannot be run beside it ({reason})") from None


def _loosen(pair: Pair) -> None:
    pair.looseness, pair.least_difference = _FAR_BEYOND_ROUNDING, _LEAST_DIFFERENCE
    with suppress(NoOrigin):
        types = {x.type for node in pair.reference.frozen().nodes for x in node.attr.values()}
        narrowest = np.dtype(np.float32 if types.isdisjoint(_SHORT_FLOATS) else np.float16)
        pair.precisions = dict.fromkeys(range(len(pair.output_names)), narrowest)


def _compare(comparison: Comparison) -> int:
    """Beside inputs with a shape, one without is most often a scalar. So failing on other ranks is no proof."""
    try:
        return _compare_at(comparison, _RANKS)
    except Failed as failed:
        if not (failed.is_loud and {x.shape is None for x in comparison.pair.specs} == {True, False}):
            raise
        try:
            _compare_at(comparison, [0])
        except Unjudged:
            raise failed from None
    raise Unjudged("it agrees where the inputs without a shape are scalars, and fails on another rank")


def _compare_at(comparison: Comparison, ranks: Collection[int]) -> int:
    pair, agreed, has_differed, started = comparison.pair, 0, False, time.monotonic()
    reason = "its source takes none of the inputs that were made up"
    hints, unranked = Hints.of(comparison.index, pair.feed_names), [x.name for x in pair.specs if x.shape is None]
    shapes = [dict.fromkeys(unranked, [None] * rank) for rank in (ranks if unranked else [0])]
    makers = (InputMaker(pair.specs, x, pair.reference.ranges, 0, hints) for x in shapes)
    accepted = functools.partial(_has_proper_lengths, pair) if _takes_lengths(comparison.index) else pair.accepts
    for inputs in (x for maker in makers for x in maker.ordinary_few(accepted, comparison.excuses.is_long_enough)):
        progress.show(f"trying the export on input {agreed + 1} of {_INPUTS}")
        try:
            _require_agreement(comparison, inputs)
            agreed += 1
        except (NotCompared, Rejected) as why_not:
            reason = f"no input could be compared ({why_not})"
        except Failed as failed:
            if failed.is_sure or has_differed:
                raise
            has_differed = True
        enough = _INPUTS if time.monotonic() < started + _SECONDS_FOR_ONE_MORE else _FEWEST_INPUTS
        if not has_differed and agreed >= enough:
            break
    if has_differed:
        raise Unjudged("it differs on one input alone, where rounding may have tipped a step")
    if not agreed:
        raise Unjudged(reason)
    return agreed


def _takes_lengths(index: Index) -> bool:
    return any(x.name for node in index.nodes if node.op_type in ("LSTM", "GRU", "RNN") for x in node.inputs[4:5])


def _has_proper_lengths(pair: Pair, inputs: Inputs) -> bool:
    """TensorFlow's RNNs take a length that is negative or past the sequence's end, which no real input has."""
    return pair.accepts(inputs) and "sequence_lens" not in str(pair.compare(inputs).failure)


def _require_agreement(comparison: Comparison, inputs: Inputs) -> None:
    pair, tracer = comparison.pair, comparison.tracer
    outcome = pair.compare(inputs)
    comparison.noise.weigh(outcome)
    if outcome.failure:
        _require_able(outcome.failure)
    if _meets_nan(comparison, outcome):
        raise NotCompared("the source meets a NaN", takes_a_trial=False)
    if outcome.agrees:
        return
    pair.runtime.limits.deadline = max(pair.runtime.limits.deadline, time.monotonic() + _SECONDS_TO_BE_SURE)
    differing = _count(outcome)
    if not (failing := comparison.judge.weigh(outcome)):
        return
    located = tracer.locate(*failing)
    if located.is_workaround:
        return
    if tracer.workarounds and not (located.origin and located.origin.exact):
        raise Unjudged("the source has the known workaround, and so differs on purpose")
    is_partly_unstable = _count(outcome) < differing and not (located.origin or pair.reference.is_quantized)
    if located.follows_an_overflow or located.is_only_noise or is_partly_unstable:
        raise NotCompared("rounding noise grows in it", takes_a_trial=False)
    if outcome.failure and located.fault and not all(map(np.size, located.fault.operands)):
        raise NotCompared("a tensor is empty on it", takes_a_trial=False)
    raise _failed(failing, located.origin, located.reason)


def _count(outcome: Outcome) -> int:
    """The elements that differ, and have no excuse so far."""
    return sum(int(mismatch.wrong.sum()) for mismatch in outcome.mismatches.values())


def _meets_nan(comparison: Comparison, outcome: Outcome) -> bool:
    """Such an input lies outside the model's domain, and proves nothing unless some numbers agree."""
    outputs = [x for x in outcome.expected if x.size]
    if outcome.agrees:
        return bool(outputs) and all((x != x).all() for x in outputs)
    with suppress(NoOrigin, Rejected):
        frozen, matching = comparison.tracer.frozen(), comparison.tracer.matching
        inner = list(filter(matching.is_readable, matching.history(frozen.output_spellings[0])))
        return frozen.has_nan(inner, frozen.feeds(comparison.pair.arrays(outcome.inputs)))
    return any((x != x).any() for x in outputs)


def _failed(failing: Failing, origin: Origin | None, reason: str | None) -> Failed:
    outcome, position = failing
    problem = str(outcome.failure) if position is None else outcome.mismatches[position].difference().headline()
    given = ", ".join(line.strip() for line in show_inputs(outcome.inputs, hides_values=True)) or "none"
    cause = str(replace(origin, cure=None)) if origin else f"origin: not named, since {reason}"
    return Failed(
        problem,
        f"input: {given}{', on its second run' * outcome.is_second_run}",
        cause,
        origin=origin,
        is_loud=position is None,
        is_sure=position is None or outcome.is_second_run or bool(origin and origin.exact),
    )


def _require_able(failure: RuntimeFailure) -> None:
    if isinstance(failure, TooCostly):
        raise Unjudged(str(failure))
    for lack, pattern in _LACKS.items():
        if re.search(pattern, str(failure)):
            raise Unjudged(f"ONNX Runtime {lack}")


def _runs_alone(export: Export, index: Index, runtime: Runtime) -> bool:
    """A failure is certain only where every input is right: one of floats, of a fixed shape."""
    specs, failures = onnx_inputs(export.model.graph), []

    def run(inputs: Inputs) -> None:
        try:
            runtime.run(export.path, inputs, np.inf)
        except RuntimeFailure as failure:
            _require_able(failure)
            failures.append(failure)
            raise Rejected from None

    maker = InputMaker(specs, {}, {}, 0, Hints.of(index, {spec.name: spec.name for spec in specs}))
    if any(accepts(run, inputs) for inputs in maker.ordinary_few(lambda inputs: accepts(run, inputs))):
        return True
    if failures and all(x.dtype.kind == "f" and x.shape is not None and None not in x.shape[1:] for x in specs):
        raise Failed(str(failures[0]))
    return False
