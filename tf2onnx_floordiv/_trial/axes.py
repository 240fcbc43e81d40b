"""The sizes that each axis of a made-up input may take, and which axes must be equal."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Mapping, Sequence
from typing import Callable, NamedTuple, Union

from .._about import Error
from .signature import Axis, Spec, show_shape

Size = Union[int, str, range, tuple[int, int], None]  # as a user gives it
Layout = list[list[Axis]]  # groups of axes that are kept equal
_SIZE = re.compile(r"(?P<name>[^\W\d]\w*)|((?P<spanned>[^\W\d]\w*) *: *)?(?P<low>[0-9]+)( *\.\. *(?P<high>[0-9]+))?")

# A signature does not say which open axes must agree, so the model is asked about these, loosest first.
_TIES: list[Callable[[str, int, int], object]] = [
    lambda name, axis, rank: (name, axis),
    lambda name, axis, rank: (name, axis) if axis else "batch",
    lambda name, axis, rank: axis,
    lambda name, axis, rank: axis - rank,
    lambda name, axis, rank: min(axis, 1),
    lambda name, axis, rank: "all",
]


class Span(NamedTuple):
    """The sizes of one axis, both ends included. Axes of one name are equal."""

    low: int = 0
    high: float = math.inf
    name: str | None = None

    @property
    def is_fixed(self) -> bool:
        return self.low == self.high

    def within(self, other: Span) -> Span | None:
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Span(low, high, self.name) if low <= high else None

    def nearest(self, size: int) -> int:
        return int(min(max(size, self.low), self.high))


def span_of(size: Size) -> Span:
    """Reads 80, None or "?", a name such as "T", or a span: "4000..16000", "T:4000..16000" or (4000, 16000)."""
    text = size
    if isinstance(size, range) and size.step == 1:
        text = f"{size.start}..{size.stop - 1}"
    elif isinstance(size, (tuple, list)):
        text = "..".join(map(str, size))
    elif hasattr(size, "__index__"):
        text = None if operator.index(size) < 0 else operator.index(size)  # type: ignore[arg-type]
    if str(text).strip() in ("None", "?", "-1"):
        return Span()
    if match := _SIZE.fullmatch(str(text).strip()):
        if match["name"]:
            return Span(name=match["name"])
        if int(match["low"]) <= int(match["high"] or match["low"]):
            return Span(int(match["low"]), int(match["high"] or match["low"]), match["spanned"])
    raise Error(f"{size!r} is no size: write a number, ? for an open one, a name such as T, or a span such as 40..160")


class Axes:
    """Every axis of a model's inputs, as the model declares it and the user steers it."""

    def __init__(self, specs: Sequence[Spec], shapes: Mapping[str, Sequence[Size] | None]) -> None:
        if unknown := set(shapes) - {spec.name for spec in specs}:
            raise Error(f"the model has no input {min(unknown)!r}: it has {[spec.name for spec in specs]}")
        self.spans: dict[Axis, Span] = {}
        self.ranks: dict[str, int] = {}
        self._undeclared: list[Axis] = []
        for spec in specs:
            self._add(spec, shapes.get(spec.name))
        for name in sorted({span.name for span in self.spans.values() if span.name}):
            tied = [axis for axis, span in self.spans.items() if span.name == name]
            if not (shared := self.shared(tied)):
                raise Error(f"no one size fits all the axes named {name}: {', '.join(f'{x!r} {i}' for x, i in tied)}")
            self.spans |= dict.fromkeys(tied, shared)

    def shared(self, group: Sequence[Axis]) -> Span | None:
        """The sizes that all of them may take."""
        span: Span | None = self.spans[group[0]]
        for axis in group:
            span = span and span.within(self.spans[axis])
        return span

    def shapes(self, sizes: Mapping[Axis, int]) -> dict[str, tuple[int, ...]]:
        """The inputs' shapes, with each axis as near to its size as it may be, and at 1 if it has none."""
        return {
            name: tuple(self.spans[name, i].nearest(sizes.get((name, i), 1)) for i in range(rank))
            for name, rank in self.ranks.items()
        }

    def is_batch(self, group: Sequence[Axis]) -> bool:
        return all(axis == 0 for _, axis in group) and any(self.ranks[name] > 1 for name, _ in group)

    def layouts(self) -> list[Layout]:
        """Each way to tie the axes that the model leaves open. Axes of different names are never tied."""
        layouts: list[Layout] = []
        for tie in _TIES:
            keys = {(name, i): tie(name, i, self.ranks[name]) for name, i in self._undeclared}
            names = {keys[axis]: self.spans[axis].name for axis in reversed(keys) if self.spans[axis].name}
            groups: dict[object, list[Axis]] = {}
            for axis, key in keys.items():
                name = self.spans[axis].name or names.get(key)
                groups.setdefault((name,) if name else key, []).append(axis)
            if list(groups.values()) not in layouts:
                layouts.append(list(groups.values()))
        return layouts

    def _add(self, spec: Spec, wanted: Sequence[Size] | None) -> None:
        declared = spec.shape if spec.shape is not None else [None] * (1 if wanted is None else len(wanted))
        steered = [Span()] * len(declared) if wanted is None else list(map(span_of, wanted))
        spans = [span.within(span_of(size)) for span, size in zip(steered, declared)]
        if len(steered) != len(declared) or not all(spans):
            given = ", ".join("?" if span_of(size) == Span() else str(size) for size in wanted or ())
            raise Error(f"input {spec.name!r} has shape {show_shape(spec.shape)}, so it cannot be [{given}]")
        self.ranks[spec.name] = len(declared)
        self.spans |= {(spec.name, i): span for i, span in enumerate(spans) if span}
        self._undeclared += [(spec.name, i) for i, size in enumerate(declared) if size is None]
