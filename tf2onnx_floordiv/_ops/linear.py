"""Sums such as `2 * h - w + 3`, which let a recipe merge its own constants and negations with its neighbours'."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from . import intervals
from .intervals import Interval
from .tape import DType, Tape, Term


@dataclass(frozen=True)
class Linear:
    """A sum of scaled terms and a constant. A term that has cancelled stays, since it may give the sum its shape."""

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

    def build(self, op: Tape, dtype: DType) -> Term:
        """What is added, then the constant, then what is subtracted: so no step is a mere negation."""

        def times(term: Term, factor: int) -> Term:
            return term if factor == 1 else op("Mul", term, op.constant(factor, dtype))

        constant, added, subtracted = op.constant(self.constant, dtype), [], []
        for term, factor in self.factors.items():
            if term.array is not None:
                constant = op("Add", constant, times(term, factor))
            elif factor >= 0:
                added.append(times(term, factor))
            else:
                subtracted.append(times(term, -factor))
        if not added or constant is not op.constant(0, dtype):
            added.append(constant)
        total = added[0]
        for op_type, terms in (("Add", added[1:]), ("Sub", subtracted)):
            for term in terms:
                total = op(op_type, total, term)
        if total.array is None and total not in self.factors and self.fits(dtype):
            total.linear, total.known = self, self.bounds()
        return total

    @property
    def cost(self) -> int:
        """The nodes that `build` makes."""
        factors = [factor for term, factor in self.factors.items() if term.array is None]
        has_constant = self.constant != 0 or len(factors) < len(self.factors) or all(f < 0 for f in factors)
        return len(factors) + has_constant - 1 + sum(abs(factor) != 1 for factor in factors)
