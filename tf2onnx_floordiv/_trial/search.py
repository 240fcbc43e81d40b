"""The loop over trials, and the shrinking of an input that fails."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Callable, TypeVar

from .._about import Error
from . import progress
from .signature import Inputs

DEFAULT_TRIALS = 40
_ATTEMPTS_PER_TRIAL = 8
_MAX_SHRINK_RUNS = 40
T = TypeVar("T")


class Rejected(Exception):
    """The side that is taken to be right does not accept an input."""


def check_options(inputs: object, shapes: Mapping[str, Any] | None, ranges: object, **numbers: float | None) -> None:
    if inputs is not None and (shapes or ranges):
        raise Error(
            "made-up inputs are not used where real ones are given",
            advice="leave out {shapes} and {ranges}, or {inputs}",
        )
    for name, value in numbers.items():
        least = 1 if name == "trials" else 0
        if value is not None and not value >= least:
            raise Error(f"{name} must be at least {least}, not {value}")


class Trials:
    """Counts the inputs that ran, and those that `judge` rejected."""

    def __init__(self, count: int, judge: str) -> None:
        self.ran = 0
        self._count, self._judge = count, judge
        self._rejections = Counter[str]()

    @property
    def skipped(self) -> int:
        return sum(self._rejections.values())

    def results(self, candidates: Iterator[Inputs], attempt: Callable[[Inputs], T]) -> Iterator[T]:
        for inputs in itertools.islice(candidates, self._count * _ATTEMPTS_PER_TRIAL):
            progress.show(f"trial {self.ran + 1} of {self._count} ({self.skipped} skipped)")
            try:
                result = attempt(inputs)
            except Rejected as rejection:
                self._rejections[str(rejection)] += 1
                continue
            self.ran += 1
            yield result
            if self.ran == self._count:
                return

    def require_enough(self, made_up: bool) -> None:
        """So that finding nothing means something."""
        if self.ran * 2 >= self._count:
            return
        cause = self._rejections.most_common(1)[0][0]
        if not made_up:
            raise Error(f"{self._judge} rejects the given inputs, so nothing was compared: {cause}")
        raise Error(
            f"too few trials ran: {self._judge} rejected {self.skipped} of {self.ran + self.skipped} inputs ({cause})",
            advice="steer them with {shapes} and {ranges}, or give real ones with {inputs}",
        )


def shrink(inputs: Inputs, found: T, attempt: Callable[[Inputs], T | None], axes: Sequence[tuple[str, int]]) -> T:
    """Halve the open axes for as long as `attempt` still finds something, and return the last that it found."""
    progress.show("looking for a smaller input")
    halves = _halves(inputs, axes)
    for _ in range(_MAX_SHRINK_RUNS):
        if (smaller := next(halves, None)) is None:
            break
        with suppress(Rejected):
            if still := attempt(smaller):
                found, halves = still, _halves(smaller, axes)
    return found


def _halves(inputs: Inputs, axes: Sequence[tuple[str, int]]) -> Iterator[Inputs]:
    """Open dimensions of equal size are cut together, since they may have to agree."""
    for size in sorted({inputs[name].shape[axis] for name, axis in axes} - {0, 1}, reverse=True):
        for half in (range(size // 2), range(size // 2, size)):
            smaller = dict(inputs)
            for name, axis in axes:
                if inputs[name].shape[axis] == size:
                    smaller[name] = smaller[name].take(half, axis)
            yield smaller
