"""Interval arithmetic over unbounded integers. Whether a result fits its type is for the caller to ask."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

# The one assumption, made of any tensor whose size the model computes with.
MAX_DIMENSION = 2**28
MAX_ELEMENTS = 2**30
_FLOAT32_FRACTION_BITS = 23


class Interval(NamedTuple):
    """The bounds of a tensor's elements: low..high, both included."""

    low: int
    high: int

    @staticmethod
    @functools.cache
    def of_type(dtype: np.dtype[Any]) -> Interval:
        return Interval(0, 1) if dtype.kind == "b" else Interval(int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))

    @classmethod
    def spanning(cls, numbers: Iterable[int]) -> Interval:
        ordered = sorted(numbers)
        return cls(ordered[0], ordered[-1])

    @property
    def magnitude(self) -> int:
        return max(-self.low, self.high)

    def holds(self, *values: int) -> bool:
        return not values or (self.low <= min(values) and max(values) <= self.high)


def rounded(a: Interval | None) -> Interval | None:
    """The interval after a cast, which may be to float32."""
    if a is None:
        return None
    low_error, high_error = (abs(end) >> _FLOAT32_FRACTION_BITS for end in a)
    return Interval(a.low - low_error, a.high + high_error)


def hull(*intervals: Interval | None) -> Interval | None:
    """A value that comes from any one of several."""
    known = [interval for interval in intervals if interval]
    if not known or len(known) < len(intervals):
        return None
    return Interval.spanning(end for interval in known for end in interval)


def add(a: Interval, b: Interval) -> Interval:
    return Interval(a.low + b.low, a.high + b.high)


def negate(a: Interval) -> Interval:
    return Interval(-a.high, -a.low)


def subtract(a: Interval, b: Interval) -> Interval:
    return add(a, negate(b))


def multiply(a: Interval, b: Interval) -> Interval:
    return Interval.spanning(x * y for x in a for y in b)


def absolute(a: Interval) -> Interval:
    return Interval(0, a.magnitude)


def maximum(*operands: Interval) -> Interval:
    return Interval(max(x.low for x in operands), max(x.high for x in operands))


def minimum(*operands: Interval) -> Interval:
    return Interval(min(x.low for x in operands), min(x.high for x in operands))


def floor_quotient(a: Interval, b: Interval) -> Interval | None:
    """The interval of a // b. Its extremes lie at the ends of b, or next to zero."""
    divisors = [y for y in (*b, -1, 1) if y and b.holds(y)]
    return Interval.spanning(x // y for x in a for y in divisors) if divisors else None


def any_quotient(a: Interval, b: Interval) -> Interval | None:
    """The interval of a floored or truncated quotient. A negative one is one more when truncated."""
    floored = floor_quotient(a, b)
    return floored and Interval(floored.low, floored.high + (floored.high < 0))


def floor_remainder(a: Interval, b: Interval) -> Interval:
    """The interval of a % b, which has the divisor's sign."""
    return Interval(min(b.low + 1, 0), max(b.high - 1, 0))


def any_remainder(a: Interval, b: Interval) -> Interval:
    """The interval of a floored or truncated remainder, so with the sign of either operand."""
    largest = max(b.magnitude - 1, 0)
    return Interval(0 if a.low >= 0 and b.low >= 0 else -largest, largest)
