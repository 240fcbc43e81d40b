"""Runs a model beside its repaired self, to find an input on which a finding changes an output."""

from __future__ import annotations

import copy
import functools
import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from .._about import Error
from .._graph.external import data_files, gather_external
from .._graph.index import INTEGER_DTYPES, Index
from .._ops import FLOOR_DIV
from .._ops.division.integers import Hazard
from .._trial import progress
from .._trial.child import Limits, RuntimeFailure
from .._trial.difference import Difference, compare
from .._trial.runtime import Runtime
from .._trial.search import Pace, Rejected, Trials, accepts, shrink
from .._trial.signature import Array, Inputs, onnx_inputs
from .._trial.steering import Steering
from .._trial.values import ENDS, Hints
from .findings import Finding, Witness, malformed_as_error, sites_of
from .mending import doubted_operations, write_mended, write_recipes
from .sites import Site
from .switches import MENDED, WATCHED, Switches

_TOLERANCE = 1e-5, 0  # both sides run the same kernels
_INPUTS_FOR_EACH = 4  # of the failing ones, once one witness has settled the exit code


def gather_evidence(
    model: onnx.ModelProto, path: Path, index: Index, findings: dict[Site, Finding], steering: Steering
) -> tuple[int, dict[Site, Witness]]:
    """How many trials ran, and the witnesses that they gave.

    Raises Error if the model does not load, or if it has no witness and could not be tried in full.
    """
    ran, witnesses = 0, dict[Site, Witness]()
    with Runtime(Limits(is_private=not steering.is_made_up)) as runtime, progress.shown():
        data_files(model, path)
        runtime.check_loads(path, index)
        if any(site.is_doubted and site.has_a_right_self for site in findings):
            gather_external(model, path, runtime.scratch / "weights")
            ran, witnesses = _Experiment(model, path, runtime, findings).run(index, steering)
        elif not steering.is_made_up:
            steering.check_samples(onnx_inputs(model.graph))
    untried = [site for site in findings if site.is_doubted and not site.has_a_right_self]
    if untried and not witnesses:
        raise Error(f"node {untried[0].node.name!r} of {path} has no repaired self: {untried[0].verdict.reason}")
    return ran, witnesses


class _Experiment:
    """One model, its repaired self, and a copy in which each division can be switched between the two."""

    def __init__(self, model: onnx.ModelProto, path: Path, runtime: Runtime, findings: dict[Site, Finding]) -> None:
        self._model, self._path, self._runtime, self._pace = model, path, runtime, Pace()
        self._findings = {site: x for site, x in findings.items() if site.is_doubted and site.has_a_right_self}
        self._numbers = {node: i for i, node in enumerate(dict.fromkeys(site.division for site in self._findings))}
        self._outputs = [output.name for output in model.graph.output]
        self._switchable = functools.cache(self._write_switchable)
        with malformed_as_error(path):
            self._repaired = write_mended(model, path, runtime.scratch / "repaired.onnx")

    def run(self, index: Index, steering: Steering) -> tuple[int, dict[Site, Witness]]:
        specs = onnx_inputs(self._model.graph)
        needs_ends = any(site.only_overflows for site in self._findings)
        hints = replace(Hints.of(index, {spec.name: spec.name for spec in specs}), further_families=[ENDS] * needs_ends)
        candidates, axes = steering.candidates(specs, hints, functools.partial(accepts, self._expected))
        tally, witnesses = Trials(steering, "the repaired model"), dict[Site, Witness]()
        found = tally.results(candidates, lambda x: (x, steering.source, self._differences(x, self._expected(x))))
        failing = sorted((trial for trial in found if trial[2]), key=lambda trial: _smallest_but_not_empty(trial[0]))
        for number, (site, finding) in enumerate(self._findings.items() if failing else (), 1):
            progress.show(f"finding {number} of {len(self._findings)}")
            near = [trial for trial in failing if not trial[2].keys().isdisjoint((None, *finding.outputs))]
            for inputs, source, _ in near[:: -(-len(near) // _INPUTS_FOR_EACH) if near and witnesses else 1]:
                attempt = functools.partial(self._witness, site)
                if first := attempt(inputs):
                    witnesses[site] = replace(shrink(inputs, first, attempt, axes), source=source)
                    break
        if not witnesses:
            tally.require_enough()
        return tally.ran, witnesses

    def _witness(self, site: Site, inputs: Inputs) -> Witness | None:
        """The effect of this division: with it alone mended, or if another fault hides that, with all but it."""
        is_it = np.arange(len(self._numbers)) == self._numbers[site.division]
        switchable = self._switchable(site.division.outputs[0].dtype in INTEGER_DTYPES)
        try:
            *alone, pairs = self._expected(inputs | {MENDED: is_it, WATCHED: is_it}, switchable)
        except Rejected:  # for the fault of another
            alone, pairs = [], np.empty((0, 2))
        met = next(((a, b) for a, b in pairs.tolist() if _answers(site, a, b)), None)
        if pairs.size and not met:  # as where only a random draw differs
            return None
        differences = self._differences(inputs, alone) if alone else {}
        if not differences and len(is_it) > 1:
            others = {MENDED: ~is_it, WATCHED: np.zeros_like(is_it)}
            with suppress(Rejected):
                differences = self._differences(inputs | others, self._expected(inputs), switchable)
        effects = (differences[name] for name in (None, *self._findings[site].outputs) if name in differences)
        if not (effect := next(effects, None)):
            return None
        onnx_gives, repaired = (met and _answers(site, *met)) or (None, None)
        return Witness(inputs, met, onnx_gives, repaired, _effect(effect))

    def _write_switchable(self, watches_integers: bool) -> Path:
        model, path = copy.deepcopy(self._model), self._runtime.scratch / f"{watches_integers}.onnx"
        index, sites = sites_of(model)
        divisions = {site.division: operation for site, operation in doubted_operations(sites).items()}
        Switches(index, divisions, onnx.TensorProto.INT64 if watches_integers else onnx.TensorProto.DOUBLE)
        write_recipes(model, self._path)
        path.write_bytes(model.SerializeToString())
        return path

    def _expected(self, inputs: Inputs, model: Path | None = None) -> list[Array]:
        try:
            return self._pace.timed(functools.partial(self._runtime.run, model or self._repaired, inputs))
        except RuntimeFailure as failure:
            raise Rejected(str(failure)) from None

    def _differences(
        self, inputs: Inputs, expected: list[Array], model: Path | None = None
    ) -> dict[str | None, Difference]:
        """By output, or under None if the runtime fails."""
        try:
            actual = self._runtime.run(model or self._path, inputs, self._pace.limit())
        except RuntimeFailure as failure:
            return {None: Difference(inputs, str(failure))}
        mismatches = (compare(inputs, *output, _TOLERANCE) for output in zip(self._outputs, expected, actual))
        return {mismatch.output: mismatch.difference() for mismatch in mismatches if mismatch}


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
