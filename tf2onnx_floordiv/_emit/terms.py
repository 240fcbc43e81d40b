"""The values that a recipe computes with. They are then written as ONNX nodes, or handed to z3."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from . import intervals
from .intervals import Interval

Array = np.ndarray[Any, Any]
DType = np.dtype[Any]

BOOL, INT32, INT64, FLOAT16, FLOAT32, FLOAT64 = map(np.dtype, ("?", "i4", "i8", "f2", "f4", "f8"))
UINT8, UINT32, UINT64, STRING = map(np.dtype, ("u1", "u4", "u8", "O"))
INTEGERS = tuple(np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64))
INDICES, FLOATS = (INT32, INT64), (FLOAT16, FLOAT32, FLOAT64)
NUMBERS = (*INTEGERS, *FLOATS)
ANY_TYPE = (*NUMBERS, BOOL, STRING)


@dataclass(eq=False, repr=False)
class Term:
    """An operand, a constant, or the result of one ONNX operator."""

    dtype: DType
    op_type: str = ""
    inputs: tuple[Term, ...] = ()
    attributes: dict[str, Any] = field(default_factory=dict)
    siblings: tuple[Term, ...] = ()  # all results of its operator, if there are several
    array: Array | None = None  # of a constant
    was_narrowed: bool = False  # by a Cast that ONNX Runtime may drop if another follows
    has_distinct_rows: bool = False  # as the places that a NonZero has found
    known: Interval | None = None
    linear: Linear | None = None  # the sum that it is known to equal

    @property
    def bounds(self) -> Interval:
        return self.known or Interval.of_type(self.dtype)


class Body(NamedTuple):
    """One round of a Loop."""

    inputs: tuple[Term, ...]
    outputs: tuple[Term, ...]


@dataclass(frozen=True)
class Linear:
    """A sum such as `2 * h - w + 3`, which lets a recipe merge its constants and negations with its neighbours'.

    A term that has cancelled stays, since it may give the sum its shape.
    """

    factors: Mapping[Term, int] = field(default_factory=dict)
    constant: int = 0

    @classmethod
    def of(cls, term: Term) -> Linear:
        if term.array is not None and term.array.ndim == 0:
            return cls(constant=int(term.array))
        return term.linear or cls({term: 1})

    def __add__(self, other: Linear | int) -> Linear:
        if isinstance(other, int):
            return Linear(self.factors, self.constant + other)
        merged = {term: self.factors.get(term, 0) + factor for term, factor in other.factors.items()}
        return Linear({**self.factors, **merged}, self.constant + other.constant)

    def __sub__(self, other: Linear | int) -> Linear:
        return self + other * -1

    def __mul__(self, number: int) -> Linear:
        return Linear({term: factor * number for term, factor in self.factors.items()}, self.constant * number)

    def bounds(self, positive: Term | None = None) -> Interval:
        """The sum's interval, without wrap-around. `positive` is a term that is known to be at least 1."""
        total = Interval(self.constant, self.constant)
        for term, factor in self.factors.items():
            known = intervals.maximum(term.bounds, Interval(1, 1)) if term is positive else term.bounds
            total = intervals.add(total, intervals.multiply(known, Interval(factor, factor)))
        return total

    def fits(self, dtype: DType) -> bool:
        """Whether this type computes the sum itself, and not what is left of it after wrapping."""
        return Interval.of_type(dtype).holds(*self.bounds(), self.constant, *self.factors.values())

    @property
    def cost(self) -> int:
        """The nodes that `Tape.sum` makes."""
        factors = [factor for term, factor in self.factors.items() if term.array is None]
        has_constant = self.constant != 0 or len(factors) < len(self.factors) or all(f < 0 for f in factors)
        return len(factors) + has_constant - 1 + sum(abs(factor) != 1 for factor in factors)
