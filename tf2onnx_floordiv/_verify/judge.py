"""Decides of each trial whether it shows a fault of the export, agreement, or nothing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._about import Error
from .._graph.index import Index
from .._lower.bounds import Bounds
from .._lower.workaround import find_workarounds
from .._trial.child import TooLarge
from .._trial.difference import Difference
from .._trial.search import NotCompared, shrink
from .._trial.signature import Axis, Inputs
from .decisions import Decisions
from .excuses import REASONS, Excuses
from .noise import Noise
from .pair import Outcome, Pair
from .tracing import Tracer

_BOTH_WRONG = "the models agree, but only because the export copies the known workaround: export again, or repair it"


class Failing(NamedTuple):
    """A trial that shows a fault."""

    outcome: Outcome
    position: int | None  # of the output; None where ONNX Runtime gave none, or where both sides are wrong


class Judge:
    """Applies the excuses to each trial, and counts them."""

    def __init__(
        self, pair: Pair, index: Index, excuses: Excuses, tracer: Tracer, decisions: Decisions, noise: Noise
    ) -> None:
        self._pair, self._excuses, self._tracer, self._noise = pair, excuses, tracer, noise
        found = find_workarounds(index, Bounds(index)) if any(node.op_type == "Abs" for node in index.nodes) else ()
        self._copies_workaround = any(x.has_its_condition and not x.is_right for x in found)
        self._decisions, self._compared = decisions, set(pair.random)
        self.excused = Counter[str]()  # inputs, by excuse
        self._uncompared = Counter[int]()  # trials that ran, by the output that was all excused
        self._only_nan: set[int] = set()  # in some trial

    def trial(self, inputs: Inputs) -> Failing | None:
        """The fault that this input shows, or None. Raises NotCompared if nothing could be compared."""
        self._noise.weigh(outcome := self._pair.compare(inputs))
        if isinstance(outcome.failure, TooLarge) and self._pair.is_made_up:
            raise NotCompared(str(outcome.failure), takes_a_trial=False)
        return self.weigh(outcome)

    def weigh(self, outcome: Outcome) -> Failing | None:
        if outcome.agrees and self._copies_workaround and self._differs_from_meant(outcome):
            return Failing(outcome, None)
        if not outcome.agrees and (excuse := self._excuses.for_input(outcome)):
            name, not_covered = excuse
            if not_covered:
                return Failing(outcome, not_covered[0])
            self.excused[name] += 1
            raise NotCompared(REASONS[name], takes_a_trial=False)
        if outcome.failure:
            return Failing(outcome, None)
        self._decisions.weigh(outcome)
        used: set[str] = set()
        compared = {i: bool((x == x).any()) for i, x in enumerate(outcome.expected)}  # has an element that is no NaN
        for position, mismatch in outcome.mismatches.items():
            compared[position] = self._excuse(outcome, position, used)
            if mismatch.wrong.any():
                return Failing(outcome, position)
        self.excused.update(used)
        if used and not any(compared.values()):
            raise NotCompared(REASONS[min(used)], takes_a_trial=True)
        self._uncompared.update(position for position in outcome.mismatches if not compared[position])
        self._only_nan.update(i for i, x in enumerate(outcome.expected) if x.size and not compared[i])
        self._compared.update(position for position in compared if compared[position])
        return None

    def require_every_output(self, ran: int) -> None:
        """Raises Error if no trial has compared some output, or if most have excused all of it."""
        excused = {position: count for position, count in self._uncompared.items() if count * 2 > ran}
        for position in (*excused, *self._only_nan - self._compared):
            what = f"excused in {excused[position]} of {ran} trials" if position in excused else "NaN every time"
            advice = "steer the inputs with {shapes} and {ranges}, or give real ones with {inputs}"
            raise Error(f"all of output {self._pair.output_names[position]!r} was {what}", advice=advice)

    def report(self, first: Failing, open_axes: Mapping[Axis, int]) -> Difference:
        """The difference on the smallest input that fails for the same reason, with its origin."""
        if first.outcome.agrees:
            return Difference(first.outcome.inputs, _BOTH_WRONG, origin_reason="it is the workaround, on both sides")
        is_plain = self._is_plain(self._weighed(first.outcome.inputs), first.position) if open_axes else True

        def attempt(inputs: Inputs) -> Failing | None:
            outcome = self._weighed(inputs)
            fails = outcome.failure if first.position is None else first.position in outcome.mismatches
            counts = fails and (not is_plain or self._is_plain(outcome, first.position))
            return Failing(outcome, first.position) if counts else None

        failing = shrink(first.outcome.inputs, first, attempt, open_axes)
        located = self._tracer.locate(*failing)
        is_incidental = located.is_only_noise or located.follows_an_overflow
        if not (located.operation or (is_plain and not is_incidental)):
            failing, located = first, self._tracer.locate(*first)
        outcome, position = failing
        mismatch = None if position is None else outcome.mismatches[position]
        found = mismatch.difference() if mismatch else Difference(outcome.inputs, str(outcome.failure))
        found = replace(found, problem=found.problem + ", on a second run of the same input" * outcome.is_second_run)
        return replace(found, origin=located.origin, origin_reason=located.reason)

    def _weighed(self, inputs: Inputs) -> Outcome:
        self._decisions.weigh(outcome := self._pair.compare(inputs), is_sampled=False)
        return outcome

    def _excuse(self, outcome: Outcome, position: int, used: set[str], may_locate: bool = True) -> bool:
        """Clears the excused elements of a mismatch. Returns whether the output has one that no excuse covers."""
        mismatch = outcome.mismatches[position]
        covered = np.zeros_like(mismatch.wrong)
        for name, elements in self._excuses.for_elements(outcome, position, may_locate):
            if (mismatch.wrong & elements).any():
                used.add(name)
            # An element within TFLite's spread, or that follows from a tipped step, has been compared with that.
            covered |= elements & (name not in ("quantization", "step"))
            mismatch.wrong = np.asarray(mismatch.wrong & ~elements)
            if not mismatch.wrong.any():
                break
        return not covered.all()

    def _is_plain(self, outcome: Outcome, position: int | None) -> bool:
        """Whether a difference counts without a look at its origin."""
        if self._excuses.is_unfit_for_window(outcome):
            return False
        if position is None or position not in outcome.mismatches:
            return bool(outcome.failure)
        self._excuse(outcome, position, set(), may_locate=False)
        return bool(outcome.mismatches[position].wrong.any())

    def _differs_from_meant(self, outcome: Outcome) -> bool:
        workarounds = self._tracer.workarounds
        meant = workarounds.as_meant(self._pair.arrays(outcome.inputs)) if workarounds else None
        return meant is not None and not self._pair.compare(outcome.inputs, meant.outputs).agrees
