"""Finds the first TensorFlow operation whose inputs agree and whose result does not."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .._graph.index import Value
from .._trial import progress
from .._trial.child import RuntimeFailure
from .._trial.difference import finite_on_one_side
from .._trial.probes import Probes
from .._trial.search import Rejected
from .._trial.signature import Array
from .alignment import Aligned, align
from .frozen import Frozen
from .matching import Matching
from .reference import NoOrigin

_BATCHES = 6  # so a sixth of a large model's activations is held at a time
_LEAST_BATCH_ELEMENTS = 2**22
_MAX_UNNAMED = 40  # how many of tf2onnx's own values are searched for an operand that has lost its name


class NoFault(Exception):
    """No operation was found at fault. It `has_noise` if some tensors differ, though each is right for its inputs."""

    def __init__(self, has_noise: bool = False) -> None:
        self.has_noise = has_noise


class Fault(NamedTuple):
    """An operation that gives a wrong result for the operands that it gets."""

    tensor: str
    operands: list[Array]
    expected: Array
    actual: Array | None  # None where ONNX Runtime fails
    is_exact: bool  # all its operands are known to agree


class Locator:
    """Searches the two graphs for the fault that one input shows."""

    def __init__(
        self,
        frozen: Frozen,
        matching: Matching,
        probes: Probes,
        arrays: Sequence[Array],
        feeds: dict[str, Array],
        seconds: float,
        noise: float,
    ) -> None:
        """Prepares a search. `noise` is the share of a tensor's largest value by which an element may differ."""
        self._align = functools.partial(align, noise=noise)
        self._frozen, self._matching, self._probes = frozen, matching, probes
        self._inputs, self._feeds, self._seconds = frozen.feeds(arrays), feeds, seconds
        self._agreeing: set[str] = set()
        self._counterparts: dict[str, Value] = {}  # of every tensor that was compared

    def locate(self, outputs: list[str], runtime_fails: bool, has_lost_a_number: bool, deadline: float) -> Fault:
        """The fault behind these outputs. Noise is none, unless it has made a finite output infinite or NaN."""
        targets = [self._matching.original(name) for name in outputs]
        matched = [name for name in self._matching.history(targets) if name in self._matching.candidates]
        if runtime_fails:
            matched, failing = self._split_at_failure(matched)
            targets = [failing]
        self._survey(matched, deadline)
        suspects = [name for name in self._matching.history(targets, self._agreeing) if name in self._counterparts]
        for name in suspects:
            _check(deadline)
            if fault := self._examine(name):
                return fault
        if runtime_fails:
            is_exact = all(self._is_compared(operand) for operand in self._matching.operands(failing))
            return self._fault(failing, self._inputs, None, is_exact)
        for name in suspects if has_lost_a_number else ():
            expected, value = self._frozen.read([name], self._inputs)[name], self._counterparts[name]
            actual = self._align(expected, self._read([value])[value]).array
            if finite_on_one_side(expected, actual).any():
                return self._fault(name, self._inputs, actual, is_exact=False)
        if self._matching.given.issuperset(targets):
            raise NoOrigin("no operation of TensorFlow's computes this output")
        raise NoFault(has_noise=bool(suspects))

    def _read(self, values: Sequence[Value]) -> dict[Value, Array]:
        return self._probes.read(values, self._feeds, self._seconds)

    def _split_at_failure(self, names: list[str]) -> tuple[list[str], str]:
        """The tensors that ONNX Runtime can compute, and the first that it cannot."""
        first, end = 0, len(names)
        while first < end:
            middle = (first + end) // 2
            try:
                values = [self._matching.candidates[name][0] for name in names[: middle + 1]]
                self._probes.run_up_to(values, self._feeds, self._seconds)
                first = middle + 1
            except RuntimeFailure:
                end = middle
        if first == len(names):
            raise NoFault
        return names[:first], names[first]

    def _survey(self, names: list[str], deadline: float) -> None:
        """Sort these tensors into agreeing and differing."""
        for batch in self._batches(names):
            _check(deadline)
            progress.show(f"locating: {len(self._counterparts)} of {len(names)} tensors")
            actual = self._read_candidates(batch)
            readings = {name: [name, *self._matching.fused_after(name)] for name in batch}
            expected = self._frozen.read([x for options in readings.values() for x in options], self._inputs)
            for name in batch:
                values = [value for value in self._matching.candidates[name] if value in actual]
                closest = {x: self._closest(expected[x], values, actual) for x in readings[name]}
                # The last of the fused ones that the value agrees with is the one that it stands for.
                meant = next((x for x in reversed(readings[name]) if not closest[x][1].wrong), name)
                self._counterparts[meant], aligned = closest[meant]
                if not aligned.wrong:
                    self._agreeing.add(meant)

    def _read_candidates(self, names: list[str]) -> dict[Value, Array]:
        chains = [self._matching.candidates[name] for name in names]
        try:
            return self._read([value for chain in chains for value in chain])
        except RuntimeFailure:  # a trailing value may belong to the operation that fails
            return self._read([chain[0] for chain in chains])

    def _closest(self, expected: Array, values: list[Value], actual: Mapping[Value, Array]) -> tuple[Value, Aligned]:
        """The value that matches best. Of equally close ones, it is the first that has TensorFlow's type."""
        options = [(value, self._align(expected, actual[value])) for value in values]
        return min(options, key=lambda option: (option[1].wrong, actual[option[0]].dtype != expected.dtype))

    def _batches(self, names: list[str]) -> Iterator[list[str]]:
        sizes = {name: math.prod(shape) for name, shape in self._frozen.shapes(names, self._inputs).items()}
        budget, batch, held = max(sum(sizes.values()) / _BATCHES, _LEAST_BATCH_ELEMENTS), [], 0
        for name in names:
            batch.append(name)
            held += sizes[name]
            if held >= budget or name == names[-1]:
                yield batch
                batch, held = [], 0

    def _is_compared(self, name: str) -> bool:
        return name in self._counterparts or name in self._matching.given

    def _examine(self, name: str) -> Fault | None:
        """The fault at this tensor. None if the two agree once TensorFlow is given what ONNX Runtime had before it."""
        matching, value = self._matching, self._counterparts[name]
        between = matching.history([name], set(self._counterparts) - {name})
        operands = {x for inner in between for x in matching.operands(inner)}
        edge = {x: self._counterparts[x] for x in operands if x in self._counterparts}
        unnamed = _values_before(value, set(edge.values()))
        actual, feeds = self._read([value, *unnamed, *edge.values()]), dict(self._inputs)
        for x, expected in self._frozen.read(list(edge), self._inputs).items():
            if (aligned := self._align(expected, actual[edge[x]])).wrong < np.inf:
                feeds[x] = aligned.array
        readings = self._frozen.read([name, *matching.fused_after(name)], feeds)
        if any(not self._align(expected, actual[value]).wrong for expected in readings.values()):
            return None
        return self._narrow(name, value, unnamed, actual, feeds)

    def _narrow(
        self, name: str, value: Value, unnamed: list[Value], actual: dict[Value, Array], feeds: dict[str, Array]
    ) -> Fault | None:
        """The fault here, or at an operand if a value nearby is its wrong version: one that gives the wrong result.

        None if the result is right for values nearby that agree with the operands that have lost their names.
        """
        matching, is_exact, renamed = self._matching, True, {}
        for operand in (x for x in matching.operands(name) if x not in matching.given):
            if not matching.is_readable(operand):
                is_exact = False
                continue
            expected = self._frozen.read([operand], feeds)[operand]
            is_found = False
            for candidate in self._nearby(name, operand, unnamed):
                array, wrong = self._align(expected, actual[candidate])
                if is_found := not wrong:
                    if not self._is_compared(operand):
                        renamed[operand] = array
                    break
                fits = actual[candidate].dtype == expected.dtype
                if fits and self._gives(name, {**feeds, operand: array}, actual[value]):
                    earlier = unnamed[unnamed.index(candidate) + 1 :]
                    others = {x: feeds[x] for x in feeds if x != operand}
                    return self._narrow(operand, candidate, earlier, actual, others)
            is_exact &= is_found or self._is_compared(operand)
        if renamed and self._gives(name, feeds | renamed, actual[value]):
            return None
        return self._fault(name, feeds, actual[value], is_exact)

    def _nearby(self, name: str, operand: str, unnamed: list[Value]) -> list[Value]:
        """The values that may stand for an operand. One that reads another operand is a step of the operation."""
        if operand in self._matching.candidates:
            return [value for value in unnamed if value in self._matching.candidates[operand]]
        others = set(self._matching.operands(name)).difference(self._matching.history([operand]))
        theirs = {self._counterparts[other] for other in others if other in self._counterparts}
        return [value for value in unnamed if theirs.isdisjoint(_values_before(value, theirs))]

    def _gives(self, name: str, feeds: Mapping[str, Array], result: Array) -> bool:
        try:
            return not self._align(self._frozen.read([name], feeds)[name], result).wrong
        except (Rejected, ValueError):  # the candidate does not fit there
            return False

    def _fault(self, name: str, feeds: Mapping[str, Array], actual: Array | None, is_exact: bool) -> Fault:
        operands = [x for x in self._matching.operands(name) if self._matching.is_readable(x)]
        arrays = self._frozen.read([name, *operands], feeds)
        aligned = None if actual is None else self._align(arrays[name], actual).array
        return Fault(name, [arrays[x] for x in operands], arrays[name], aligned, is_exact)


def _values_before(value: Value, ends: set[Value]) -> list[Value]:
    """What a value is computed from, the nearest first, back to these ends."""
    found = [value]
    for known in found:
        if known.producer and known not in ends:
            found += [x for x in dict.fromkeys(known.producer.inputs) if x.name and x.tensor is None and x not in found]
        if len(found) > _MAX_UNNAMED:
            break
    return found[1:]


def _check(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise NoOrigin("locating it would take more than three times as long as the search")
