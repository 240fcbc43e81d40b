"""Makes the inputs that expose rounding bugs: negative integers, and sizes that divide by nothing."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Callable

import numpy as np

from .._about import Error
from .signature import Array, Inputs, Spec, show_shape

MAX_BYTES = 2**28  # of one trial's inputs; more is refused
_ELEMENT_BUDGET = 2**20  # open dimensions shrink until a trial has no more
# Mostly odd, prime or just off round. The few round ones serve models that accept nothing else.
_SIZES = (1, 2, 3, 5, 7, 8, 11, 13, 17, 24, 31, 32, 33, 63, 64, 65, 97, 127, 129, 224, 257, 401, 1023, 1280, 1601, 4001)
_SIDE_SIZE = 257  # the most for a dimension that is not the one under trial
_SIDE_CHOICES = 5  # it takes one of this many sizes, the largest that are allowed
_BATCHES = (1, 2, 3, 4, 5)
_BATCH_TIMES_SIZE = 2048
_LONE_BATCH_ELEMENTS = 2**13  # where only batches are open, one grows as long as an input stays below this
_PROBE_UNITS = (4, 32, 512)  # a strided network needs a large probe, and a small one is quicker
_LENGTH_WITHOUT_OPEN_AXES = 16
_IGNORE_PROBES_ONE_IN = 4  # a probe can be unlucky
# The least and greatest value of each style of integers. None stands for the longest open dimension.
_INTEGER_STYLES = {
    "digits": (-9, 9),  # signed styles skip zero, so that they can divide
    "tens": (-99, 99),
    "hundreds": (-999, 999),
    "divisors": (1, 9),
    "lengths": (1, None),
    "masks": (0, 1),
    "ids": (0, 99),
}
_STYLES = range(len(_INTEGER_STYLES))
# A mask is often multiplied by -10,000. Any value but 0 and 1 would drown a healthy network in rounding.
_MASK = re.compile(r"masks?([_:]\d+)?$", re.IGNORECASE)
_Axis = tuple[str, int]
_Layout = list[list[_Axis]]  # groups of dimensions that are kept equal

# A signature does not say which open dimensions must agree, so TensorFlow is asked about these, loosest first.
_TIES: list[Callable[[str, int, int], object]] = [
    lambda name, axis, rank: (name, axis),
    lambda name, axis, rank: (name, axis) if axis else "batch",
    lambda name, axis, rank: axis,
    lambda name, axis, rank: axis - rank,
    lambda name, axis, rank: min(axis, 1),
    lambda name, axis, rank: "all",
]


class InputMaker:
    def __init__(
        self,
        specs: list[Spec],
        shapes: Mapping[str, Sequence[int | None]],
        ranges: Mapping[str, tuple[float, float]],
        seed: int,
    ) -> None:
        self._specs = {spec.name: spec for spec in specs}
        self._ranges = ranges
        self._random = np.random.default_rng(seed)
        if unknown := {*shapes, *ranges} - set(self._specs):
            raise Error(f"the model has no input {min(unknown)!r}: it has {list(self._specs)}")
        self._shapes = {s.name: _steer(s, shapes.get(s.name)) for s in specs}
        for spec in specs:
            _check(spec, ranges.get(spec.name))
        if sum(math.prod(n or 1 for n in self._shapes[s.name]) * s.dtype.itemsize for s in specs) > MAX_BYTES:
            raise Error(
                f"one trial's inputs would exceed {MAX_BYTES >> 20} MiB",
                advice="set smaller {shapes}, or give {inputs}",
            )
        self.open_axes = [(name, i) for name, shape in self._shapes.items() for i, n in enumerate(shape) if n is None]

    def trials(self, count: int, accepted: Callable[[Inputs], bool]) -> Iterator[Inputs]:
        """Endless inputs, in rounds that each go from tiny to large."""
        layouts, fitting = self._layouts(), {}
        for layout in layouts:
            if tame := next(filter(accepted, self._probes(layout)), None):
                layouts, fitting = [layout], self._fitting_styles(tame, accepted)
                break
        while True:
            for size in sorted(self._random.choice(_SIZES, min(count, len(_SIZES)), replace=False).tolist()):
                shapes = self._draw_shapes(layouts[self._random.integers(len(layouts))], size)
                styles = self._draw_styles(fitting if self._random.integers(_IGNORE_PROBES_ONE_IN) else {})
                yield {name: self._draw_values(spec, shapes, styles[name]) for name, spec in self._specs.items()}

    def _fitting_styles(self, tame: Inputs, accepted: Callable[[Inputs], bool]) -> dict[str, list[int]]:
        """The styles that each integer input takes. By chance alone, ids, masks and segments rarely all fit."""
        shapes = {name: array.shape for name, array in tame.items()}
        free = [spec for spec in self._specs.values() if spec.dtype.kind in "iu" and spec.name not in self._ranges]
        fitting: dict[str, list[int]] = {spec.name: [] for spec in free}
        for style in _STYLES if free else ():
            drawn = {spec.name: self._draw_values(spec, shapes, style) for spec in free}
            all_fit = accepted(tame | drawn)
            for name, array in drawn.items():
                if all_fit or (len(drawn) > 1 and accepted(tame | {name: array})):
                    fitting[name].append(style)
        return fitting

    def _draw_styles(self, fitting: dict[str, list[int]]) -> dict[str, int]:
        """In half of the trials, all inputs that can take one style share it."""
        shared = int(self._random.choice(_STYLES)) if self._random.integers(2) else -1
        choices = {name: fitting.get(name) or _STYLES for name in self._specs}
        return {name: shared if shared in fit else int(self._random.choice(fit)) for name, fit in choices.items()}

    def _layouts(self) -> list[_Layout]:
        layouts: list[_Layout] = []
        for tie in _TIES:
            groups: dict[object, list[_Axis]] = {}
            for name, shape in self._shapes.items():
                declared = self._specs[name].shape or [None] * len(shape)
                for axis in (axis for axis, size in enumerate(declared) if size is None):
                    groups.setdefault(tie(name, axis, len(shape)), []).append((name, axis))
            if list(groups.values()) not in layouts:
                layouts.append(list(groups.values()))
        return layouts

    def _probes(self, layout: _Layout) -> Iterator[Inputs]:
        """Tame inputs whose groups all differ in size, so that only a wrong layout is rejected."""
        for unit, fill in itertools.product(_PROBE_UNITS, (1, 0)):
            sizes = [2 + i if self._is_batch(group) else unit * (2 + i) for i, group in enumerate(layout)]
            shapes = self._fit(layout, sizes)
            yield {
                name: self._draw_values(spec, shapes, 0)
                if name in self._ranges
                else np.full(shapes[name], fill, spec.dtype)
                for name, spec in self._specs.items()
            }

    def _is_batch(self, group: list[_Axis]) -> bool:
        return all(axis == 0 for _, axis in group) and any(len(self._shapes[name]) > 1 for name, _ in group)

    def _draw_shapes(self, layout: _Layout, size: int) -> dict[str, tuple[int, ...]]:
        """One group takes `size`. The others stay modest, batches most of all, to keep real models quick."""
        modest = [n for n in _SIZES if n <= min(size, _SIDE_SIZE)][-_SIDE_CHOICES:]
        batches = [n for n in _BATCHES if n <= size and n * size <= _BATCH_TIMES_SIZE] or [1]
        sizes = [int(self._random.choice(batches if self._is_batch(group) else modest)) for group in layout]
        if others := [i for i, group in enumerate(layout) if not self._is_batch(group)]:
            sizes[self._random.choice(others)] = size
        elif layout:
            row = max(math.prod(n or 1 for n in shape) for shape in self._shapes.values())
            sizes[self._random.integers(len(layout))] = (
                size if size * row <= _LONE_BATCH_ELEMENTS else int(self._random.integers(1, max(_BATCHES)))
            )
        return self._fit(layout, sizes)

    def _fit(self, layout: _Layout, sizes: list[int]) -> dict[str, tuple[int, ...]]:
        while True:
            chosen = {}
            for group, size in zip(layout, sizes):
                steered = (n for name, axis in group if (n := self._shapes[name][axis]) is not None)
                chosen.update(dict.fromkeys(group, next(steered, size)))
            shapes = {
                name: tuple(chosen[name, axis] if n is None else n for axis, n in enumerate(shape))
                for name, shape in self._shapes.items()
            }
            elements = sum(map(math.prod, shapes.values()))
            if elements <= _ELEMENT_BUDGET or max(sizes, default=1) == 1:
                if sum(math.prod(shapes[name]) * s.dtype.itemsize for name, s in self._specs.items()) <= MAX_BYTES:
                    return shapes
                layout = [[axis] for group in layout for axis in group]  # steered sizes must not spread this far
                sizes = [1] * len(layout)
            else:
                largest = max(sizes)
                sizes[sizes.index(largest)] = max(n for n in _SIZES if n < largest)

    def _draw_values(self, spec: Spec, shapes: dict[str, tuple[int, ...]], style: int) -> Array:
        shape, steered = shapes[spec.name], self._ranges.get(spec.name)
        if not steered and (spec.dtype.kind == "b" or _MASK.search(spec.name)):
            return np.asarray(self._random.integers(2, size=shape), spec.dtype)
        if spec.dtype.kind == "f":
            low, high = steered or (-1, 1)
            return np.asarray(self._random.uniform(low, high, shape), spec.dtype)
        if steered:
            low, high = steered
            return np.asarray(self._random.integers(int(low), int(high), shape, spec.dtype, endpoint=True))
        longest = max((shapes[name][axis] for name, axis in self.open_axes), default=_LENGTH_WITHOUT_OPEN_AXES)
        least, most = list(_INTEGER_STYLES.values())[style]
        most = most or longest
        values = self._random.integers(least if least >= 0 else 1, min(most, np.iinfo(spec.dtype).max) + 1, shape)
        if least < 0 and spec.dtype.kind == "i":
            values = values * self._random.choice([-1, 1], shape)
        return np.asarray(values, spec.dtype)


def _steer(spec: Spec, wanted: Sequence[int | None] | None) -> list[int | None]:
    if wanted is None:
        return [None] if spec.shape is None else list(spec.shape)
    shape = tuple(None if size is None or size < 0 else size for size in wanted)
    if not spec.admits(shape):
        raise Error(f"input {spec.name!r} has shape {show_shape(spec.shape)}, so it cannot be {show_shape(shape)}")
    return [declared if size is None else size for size, declared in zip(shape, spec.shape or shape)]


def _check(spec: Spec, steered: tuple[float, float] | None) -> None:
    if spec.dtype.kind == "O":
        raise Error(
            f"input {spec.name!r} is a string, an unsupported type for made-up inputs",
            advice="give real ones with {inputs}",
        )
    if steered is None:
        return
    low, high = steered
    if spec.dtype.kind == "f":
        fits = max(abs(low), abs(high)) <= min(float(np.finfo(spec.dtype).max), 1e300)
    else:
        limits = (0, 1) if spec.dtype.kind == "b" else (np.iinfo(spec.dtype).min, np.iinfo(spec.dtype).max)
        fits = limits[0] <= low and high <= limits[1] and low % 1 == high % 1 == 0
    if not (fits and low <= high):
        raise Error(f"the range {low} to {high} is empty or does not fit input {spec.name!r}, which is {spec.dtype}")
