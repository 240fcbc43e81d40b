"""Runs a model beside its repaired self, to find an input on which a finding changes an output."""

from __future__ import annotations

import functools
import math
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from .._about import Error
from .._graph.external import data_files, gather_external
from .._graph.index import INTEGER_DTYPES, Index
from .._ops import FLOOR_DIV
from .._ops.division.integers import Hazard
from .._trial import progress
from .._trial.difference import Difference, compare
from .._trial.runtime import Runtime, RuntimeFailure
from .._trial.search import FIRST_RUN_SECONDS, Pace, Rejected, Trials, accepts, shrink
from .._trial.signature import Array, Axis, Inputs, onnx_inputs
from .._trial.steering import Steering
from .._trial.values import ENDS, Hints
from .findings import Witness, malformed_as_error, sites_of
from .mending import mark, write_recipes
from .sites import Site
from .taps import add_tap

_TOLERANCE = 1e-4, 1e-6  # both sides run the same kernels


class Evidence(NamedTuple):
    """How many trials ran, and the witnesses that they gave."""

    trials: int
    witnesses: dict[Site, Witness]


def gather_evidence(
    model: onnx.ModelProto, path: Path, index: Index, sites: list[Site], steering: Steering
) -> Evidence:
    """Searches for a witness of each doubted site.

    Raises Error if the model does not load, or if it has no witness and could not be tried in full.
    """
    doubted = [site for site in sites if site.verdict.status in ("at_risk", "unclear")]
    testable = [site for site in doubted if site.verdict.replacement]
    evidence = Evidence(0, {})
    with Runtime() as runtime, progress.shown():
        data_files(model, path)
        runtime.check_loads(path, index)
        if testable:
            evidence = _Experiment(model, path, runtime, sites, testable).run(index, steering)
        elif not steering.is_made_up:
            steering.check_samples(onnx_inputs(model.graph))
    untried = [site for site in doubted if not site.verdict.replacement]
    if untried and not evidence.witnesses:
        raise Error(f"node {untried[0].node.name!r} of {path} has no repaired self: {untried[0].verdict.reason}")
    return evidence


class _Experiment:
    """One model, and copies of it in which some of the testable sites are repaired."""

    def __init__(
        self, model: onnx.ModelProto, path: Path, runtime: Runtime, sites: list[Site], testable: list[Site]
    ) -> None:
        self._model, self._path, self._runtime, self._sites, self._testable = model, path, runtime, sites, testable
        self._outputs = [output.name for output in model.graph.output]
        self._axes: dict[Axis, int] = {}
        self._written = 0
        self._pace = Pace()
        gather_external(model, path, runtime.scratch / "weights")
        self._repaired = self._variant(testable)

    def run(self, index: Index, steering: Steering) -> Evidence:
        specs = onnx_inputs(self._model.graph)
        needs_ends = any(site.only_overflows for site in self._testable)
        hints = replace(Hints.of(index, {spec.name: spec.name for spec in specs}), further_families=[ENDS] * needs_ends)
        is_accepted = functools.partial(accepts, functools.partial(self._expected, self._repaired))
        candidates, self._axes = steering.candidates(specs, hints, is_accepted)
        tally = Trials(steering.count, "the repaired model")
        found = filter(None, tally.results(candidates, lambda x: self._compare(self._path, self._repaired, x)))
        failing = sorted((difference.inputs for difference in found), key=_smallest_but_not_empty)
        witnesses = {}
        for number, site in enumerate(self._testable if failing else (), 1):
            progress.show(f"finding {number} of {len(self._testable)}")
            if witness := self._witness(site, failing):
                witnesses[site] = witness
        if not witnesses:
            tally.require_enough(steering.is_made_up)
        return Evidence(tally.ran, witnesses)

    def _witness(self, site: Site, failing: list[Inputs]) -> Witness | None:
        """A witness for this site: with it alone mended, or if another fault hides the effect, with all but it."""
        others = [other for other in self._testable if other is not site]
        for mended in ([], others) if others else ([],):
            wrong = self._variant(mended) if mended else self._path
            right = self._variant([site]) if others and not mended else self._repaired

            def attempt(inputs: Inputs, wrong: Path = wrong, right: Path = right) -> Difference | None:
                with suppress(Rejected):
                    return self._compare(wrong, right, inputs)
                return None

            first = next(filter(None, map(attempt, failing)), None)
            smallest = first and shrink(first.inputs, first, attempt, self._axes)
            for variant in {wrong, right} - {self._path, self._repaired}:
                variant.unlink()
            if smallest and (witness := self._explained(site, [*mended, site], smallest)):
                return witness
        return None

    def _explained(self, site: Site, mended: list[Site], difference: Difference) -> Witness | None:
        """The witness, with the operands that the node gets wrong. None if it met none, as in a random model."""
        effect = _effect(difference)
        try:
            pairs = self._operands(site, mended, difference.inputs)
        except RuntimeFailure:
            pairs = None
        if pairs is None:
            return Witness(difference.inputs, None, None, None, effect)
        for a, b in pairs.tolist():
            if (answers := _answers(site, a, b)) is not None:
                return Witness(difference.inputs, (a, b), *answers, effect)
        return None

    def _operands(self, site: Site, mended: list[Site], inputs: Inputs) -> Array | None:
        path = self._variant(mended, tapped=site)
        results = self._runtime.run(path, inputs, FIRST_RUN_SECONDS)
        path.unlink()
        return results[-1] if len(results) > len(self._outputs) else None

    def _variant(self, mended: Collection[Site], tapped: Site | None = None) -> Path:
        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        self._written += 1
        path = self._runtime.scratch / f"{self._written}.onnx"
        with malformed_as_error(self._path):
            index, twins = sites_of(model)
            mark(index, twins, {twin for site, twin in zip(self._sites, twins) if site in mended})
            if tapped:
                result = tapped.division.outputs[0]
                add_tap(model, result.name, result.dtype not in INTEGER_DTYPES)
            write_recipes(model, self._path)
        path.write_bytes(model.SerializeToString())
        return path

    def _expected(self, model: Path, inputs: Inputs) -> list[Array]:
        try:
            return self._pace.timed(functools.partial(self._runtime.run, model, inputs))
        except RuntimeFailure as failure:
            raise Rejected(str(failure)) from None

    def _compare(self, wrong: Path, right: Path, inputs: Inputs) -> Difference | None:
        expected = self._expected(right, inputs)
        try:
            actual = self._runtime.run(wrong, inputs, self._pace.limit())
        except RuntimeFailure as failure:
            return Difference(inputs, str(failure))
        mismatches = (compare(inputs, *output, _TOLERANCE) for output in zip(self._outputs, expected, actual))
        return next((mismatch.difference() for mismatch in mismatches if mismatch), None)


def _smallest_but_not_empty(inputs: Inputs) -> tuple[bool, int]:
    sizes = [array.size for array in inputs.values()]
    return 0 in sizes, sum(sizes)


def _effect(difference: Difference) -> str:
    if difference.output is None:
        return f"{difference.problem}; the repaired model runs"
    what = f"at {list(difference.index)} " if difference.index else ""
    what += "has the shape" if difference.index is None else "is"
    return f"output {difference.output!r} {what} {difference.onnx}, and {difference.tensorflow} once repaired"


def _answers(site: Site, a: Any, b: Any) -> tuple[Any, Any] | None:
    """The node's answer and the repaired one's, or None if these operands are harmless."""
    if not b:
        return None
    if isinstance(a, float):
        return (a / b, float(np.trunc(a / b))) if math.isfinite(a / b) and (a / b) % 1 else None
    if site.is_workaround:  # whose own answer depends on its form
        return (None, a // b) if a * b < 0 else None
    floored, least = a // b, int(np.iinfo(INTEGER_DTYPES[site.division.outputs[0].dtype]).min)
    truncated = floored + (floored < 0 and a % b != 0)
    own, right = (floored if site.division.op_type == "Mod" else truncated), truncated
    if site.verdict.replacement is FLOOR_DIV:
        right = floored
    overflows = (a, b) == (least, -1)
    if site.is_remainder:
        own, right = a - own * b, a - right * b
    if overflows or (a == 1 and Hazard.FUSION in site.hazards):
        return None, least if overflows and not site.is_remainder else right
    return (own, right) if own != right else None
