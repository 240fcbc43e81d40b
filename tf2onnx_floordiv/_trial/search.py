"""The loop over trials, their time limits, and the shrinking of an input that fails."""

from __future__ import annotations

import itertools
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Callable, TypeVar

from .._about import Error
from . import progress
from .signature import Axis, Inputs
from .steering import Steering

FIRST_RUN_SECONDS = 60
_ATTEMPTS_PER_TRIAL = 8
_MAX_SHRINK_RUNS = 40
T = TypeVar("T")


class Rejected(Exception):
    """The side that is taken to be right gives no answer on an input."""


class Unfinished(Rejected):
    """It ran out of time or of memory, or its process ended."""


class NotCompared(Exception):
    """Both sides had the input, but nothing could be compared. The message says why."""

    def __init__(self, reason: str, takes_a_trial: bool) -> None:
        """Holds the reason. If it `takes_a_trial`, no other input is tried in its place."""
        super().__init__(reason)
        self.takes_a_trial = takes_a_trial


def accepts(run: Callable[[Inputs], object], inputs: Inputs) -> bool:
    with suppress(Rejected):
        run(inputs)
        return True
    return False


class Pace:
    """Time limits that follow the slowest run so far, because a made-up input can keep a loop from ending."""

    def __init__(self, first_seconds: float = FIRST_RUN_SECONDS) -> None:
        self._first_seconds = first_seconds
        self._slowest: float | None = None

    @property
    def has_run(self) -> bool:
        return self._slowest is not None

    def limit(self, seconds: float = 2, times_slowest: float = 20) -> float:
        return self._first_seconds if self._slowest is None else seconds + times_slowest * self._slowest

    def timed(self, run: Callable[[float], T]) -> T:
        """Calls `run` with its time limit, and learns from how long it takes, unless it raises."""
        start = time.monotonic()
        result = run(self.limit())
        self._slowest = max(self._slowest or 0, time.monotonic() - start)
        return result


class Trials:
    """Counts the inputs that ran, those that the `reference` side rejected, and those that gave nothing to compare."""

    def __init__(self, steering: Steering, reference: str) -> None:
        self.ran, self._first = 0, ""
        self._steering, self._count, self._reference = steering, steering.count, reference
        self._rejections, self._not_compared = Counter[str](), Counter[str]()

    @property
    def skipped(self) -> int:
        return sum(self._rejections.values())

    def results(self, candidates: Iterator[Inputs], attempt: Callable[[Inputs], T]) -> Iterator[T]:
        taken = 0
        for inputs in itertools.islice(candidates, self._count * _ATTEMPTS_PER_TRIAL):
            progress.show(f"trial {taken + 1} of {self._count} ({self.skipped} skipped)")
            try:
                result = attempt(inputs)
            except Rejected as rejection:
                self._rejections[str(rejection)] += 1
                self._first = self._first or f"{self._reference} rejects {self._steering.source}: {rejection}"
            except NotCompared as reason:
                self._not_compared[str(reason)] += 1
                self._first = self._first or f"in {self._steering.source}, {reason}"
                taken += reason.takes_a_trial
            else:
                self.ran, taken = self.ran + 1, taken + 1
                yield result
            if taken == self._count:
                return

    def require_enough(self) -> None:
        """Raises Error unless each real input ran, or half of the made-up ones, so that no find means something."""
        made_up = self._steering.is_made_up
        if self.ran * (2 if made_up else 1) >= self._count:
            return
        if not made_up:
            raise Error(f"{self._count - self.ran} of {self._count} given inputs could not be compared: {self._first}")
        kinds = {f"{self._reference} rejected": self._rejections, "nothing could be compared on": self._not_compared}
        causes = [f"{what} {sum(n.values())} ({n.most_common(1)[0][0]})" for what, n in kinds.items() if n]
        tried = self.ran + self.skipped + sum(self._not_compared.values())
        raise Error(
            f"too few trials ran: of {tried} input{'s' * (tried > 1)}, {', and '.join(causes)}",
            advice="steer them with {shapes} and {ranges}, or give real ones with {inputs}",
        )


def shrink(inputs: Inputs, found: T, attempt: Callable[[Inputs], T | None], least: Mapping[Axis, int]) -> T:
    """The last find of `attempt`, as the open axes are halved down to their `least` sizes while it finds any."""
    progress.show("looking for a smaller input")
    halves = _halves(inputs, least)
    for _ in range(_MAX_SHRINK_RUNS):
        if (smaller := next(halves, None)) is None:
            break
        with suppress(Rejected):
            if still := attempt(smaller):
                found, halves = still, _halves(smaller, least)
    return found


def _halves(inputs: Inputs, least: Mapping[Axis, int]) -> Iterator[Inputs]:
    """Copies with an axis halved. Open axes of equal size are cut together, since they may have to agree."""
    for size in sorted({inputs[name].shape[axis] for name, axis in least}, reverse=True):
        together = [(name, axis) for name, axis in least if inputs[name].shape[axis] == size]
        floor = max(1, *(least[axis] for axis in together))
        for half in (range(max(size // 2, floor)), range(min(size // 2, size - floor), size)) if size > floor else ():
            smaller = dict(inputs)
            for name, axis in together:
                smaller[name] = smaller[name].take(half, axis)
            yield smaller
