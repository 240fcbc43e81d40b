"""Draws the shapes of made-up inputs: sizes that divide by nothing, from the least that the model takes."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Callable

import numpy as np

from .._about import Error
from .axes import Axes, Layout, Span
from .signature import Axis, Spec

Shapes = dict[str, tuple[int, ...]]
MAX_BYTES = 2**28  # of one trial's inputs; more is refused
_ELEMENT_BUDGET = 2**20  # open axes shrink until a trial has no more
# Mostly odd, prime or just off round. The few round ones serve models that accept nothing else.
SIZES = (1, 2, 3, 5, 7, 8, 11, 13, 17, 24, 31, 32, 33, 63, 64, 65, 97, 127, 129, 224, 257, 401, 1023, 1280, 1601, 4001)
_NEAR_LOW_END = 8  # a size up to this is counted from the low end of a span; a larger one stands for any in it
_SIDE_SIZE = 257  # the most for an axis that is not the one under trial
_SIDE_CHOICES = 5  # it takes one of this many sizes, the largest that are allowed
_BATCHES = (1, 2, 3, 4, 5)
_BATCH_TIMES_SIZE = 2048
_COVERED_SIZE = 8
_MOST_GUESSES = 64
_NEAR = ((3, 1, 1), (1, 1, -3), (1, 2, 0), (3, 1, 0), (1, 1, 0))  # a batch, and a factor and a step for other axes
_LONE_BATCH_ELEMENTS = 2**13  # where only batches are open, one grows as long as an input stays below this


class Sizes:
    """Chooses one size for each group of a layout."""

    def __init__(self, axes: Axes, specs: Sequence[Spec], random: np.random.Generator) -> None:
        self._axes, self._specs, self._random = axes, specs, random
        self._least: dict[Axis, int] = {}  # as learned from the model
        if self._is_too_large(axes.shapes({})):
            advice = "set smaller {shapes}, or give {inputs}"
            raise Error(f"one trial's inputs would exceed {MAX_BYTES >> 20} MiB", advice=advice)

    def probe(self, layout: Layout, unit: int) -> Shapes:
        """Shapes in which all groups differ in size, so that only a wrong layout is rejected."""
        sizes = (2 + i if self._axes.is_batch(group) else unit * (2 + i) for i, group in enumerate(layout))
        return self._fit(layout, [self._lifted(group, size) for group, size in zip(layout, sizes)])

    def learn_least(self, layout: Layout, taken: Shapes, is_taken: Callable[[Shapes], bool]) -> None:
        """Bisect each group for the least size that the model takes, from shapes that it is known to take."""
        for group in (group for group in layout if not self._axes.is_batch(group)):
            name, axis = group[0]
            refused, least = self._lowest(group) - 1, taken[name][axis]
            size = refused + 1  # most models take it, which ends the search at once
            while least - refused > 1:
                refused, least = (refused, size) if is_taken(self._with_size(taken, group, size)) else (size, least)
                size = (refused + least) // 2
            self._least |= dict.fromkeys(group, least)

    def guesses(self, layout: Layout, known: Sequence[int]) -> Iterator[Shapes]:
        """For a model that needs one exact size where it declares none: a small one, or that of a constant's axis."""
        sizes, usual = list(dict.fromkeys((*_BATCHES, *known))), self.probe(layout, _COVERED_SIZE)
        alone = (self._with_size(usual, group, size) for size in sizes for group in reversed(layout))
        alike = (self._fit(layout, [size] * len(layout)) for size in _BATCHES)
        drawn = (self._fit(layout, self._random.choice(_BATCHES, len(layout)).tolist()) for _ in range(_MOST_GUESSES))
        small = (x for x in itertools.chain(alike, alone) if sum(map(math.prod, x.values())) <= _ELEMENT_BUDGET)
        return itertools.chain(itertools.islice(small, _MOST_GUESSES), drawn)

    def near(self, layout: Layout, taken: Shapes) -> Iterator[Shapes]:
        """Shapes near those that the model takes: odd ones first, and then what a choosy model is likelier to take."""
        sizes = [(taken[group[0][0]][group[0][1]], self._axes.is_batch(group)) for group in layout]
        yield taken
        for batch, factor, step in _NEAR:
            yield self._fit(layout, [batch if is_batch else max(factor * n + step, 1) for n, is_batch in sizes])
        yield from [taken] * 2

    def below_least(self, layout: Layout) -> Iterator[Shapes]:
        """For each group: a size of 0, and the two ends of what lies below its least."""
        small = self._fit(layout, [self._lifted(group, 2) for group in layout])
        for group in layout:
            span, least = self._span(group), self._lowest(group)
            for size in sorted({0, 1, least - 1} - {least}):
                if span.low <= size <= span.high:
                    yield self._with_size(small, group, size)

    def around(self, layout: Layout, name: str, limit: int) -> Iterator[Shapes]:
        """Each open axis of an input, on both sides of a size and at it, unless the ordinary trials cover that."""
        groups = sorted((group for group in layout if any(axis[0] == name for axis in group)), key=self._axes.is_batch)
        small = self._fit(layout, [self._lifted(group, 2) for group in layout])
        for group in (x for x in groups if limit > (max(_BATCHES) - 1 if self._axes.is_batch(x) else _COVERED_SIZE)):
            for size in (size for size in (limit + 1, limit - 1, limit) if self._span(group).nearest(size) == size):
                if sum(map(math.prod, (shapes := self._with_size(small, group, size)).values())) <= _ELEMENT_BUDGET:
                    yield shapes

    def draw(self, layout: Layout, size: int) -> Shapes:
        """One group takes `size`. The others stay modest, batches most of all, to keep real models quick."""
        random, is_batch = self._random, self._axes.is_batch
        modest = [n for n in SIZES if n <= min(size, _SIDE_SIZE)][-_SIDE_CHOICES:]
        batches = [n for n in _BATCHES if n <= size and n * size <= _BATCH_TIMES_SIZE] or [1]
        sizes = [int(random.choice(batches if is_batch(group) else modest)) for group in layout]
        if others := [i for i, group in enumerate(layout) if not is_batch(group)]:
            sizes[random.choice(others)] = size
        elif layout:
            row = max(map(math.prod, self._axes.shapes({}).values()))
            is_small = size * row <= _LONE_BATCH_ELEMENTS
            sizes[random.integers(len(layout))] = size if is_small else int(random.integers(1, max(_BATCHES)))
        return self._fit(layout, [self._spread(group, size) for group, size in zip(layout, sizes)])

    def _span(self, group: list[Axis]) -> Span:
        """The sizes that a group may take. If its axes were steered apart, those of the first that was steered."""
        spans = (self._axes.spans[axis] for axis in group)
        return self._axes.shared(group) or next(span for span in spans if span.high < math.inf)

    def _lowest(self, group: list[Axis]) -> int:
        return self._span(group).nearest(self._least.get(group[0], 1))

    def _lifted(self, group: list[Axis], size: int) -> int:
        """A size below the group's lowest is counted from there."""
        lowest = self._lowest(group)
        return self._span(group).nearest(size if size >= lowest else lowest + size - 1)

    def _spread(self, group: list[Axis], size: int) -> int:
        span, lowest = self._span(group), self._lowest(group)
        if span.is_fixed or span.high == math.inf or (size <= _NEAR_LOW_END and not self._axes.is_batch(group)):
            return self._lifted(group, size)
        return int(span.high if size == SIZES[-1] else self._random.integers(lowest, int(span.high), endpoint=True))

    def _with_size(self, shapes: Shapes, group: list[Axis], size: int) -> Shapes:
        sizes = {(name, axis): n for name, shape in shapes.items() for axis, n in enumerate(shape)}
        return self._axes.shapes(sizes | dict.fromkeys(group, size))

    def _fit(self, layout: Layout, sizes: list[int]) -> Shapes:
        """Shrinks the largest group until the trial is within its budget."""
        while True:
            shapes = self._axes.shapes({axis: size for group, size in zip(layout, sizes) for axis in group})
            shrinkable = [i for i, group in enumerate(layout) if sizes[i] > self._lowest(group)]
            if sum(map(math.prod, shapes.values())) <= _ELEMENT_BUDGET or not shrinkable:
                return self._axes.shapes({}) if self._is_too_large(shapes) else shapes  # a steered size spread too far
            i = max(shrinkable, key=lambda i: sizes[i] - self._lowest(layout[i]))
            smaller = sizes[i] // 2 if sizes[i] > 2 * SIZES[-1] else max(n for n in SIZES if n < sizes[i])
            sizes[i] = max(smaller, self._lowest(layout[i]))

    def _is_too_large(self, shapes: Shapes) -> bool:
        return sum(math.prod(shapes[spec.name]) * spec.dtype.itemsize for spec in self._specs) > MAX_BYTES
