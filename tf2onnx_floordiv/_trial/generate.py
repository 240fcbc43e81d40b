"""Makes the inputs of each trial: sizes that divide by nothing, and a family of values for each."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Callable

import numpy as np

from .._about import Error
from .signature import Array, Inputs, Spec, show_shape
from .values import FLOAT_FAMILIES, INTEGER_FAMILIES, Hints, Values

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
_SHARED_FAMILIES = (*INTEGER_FAMILIES, "timestamps")  # twice, since two inputs must hold them at once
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
        hints: Hints,
        further_families: Sequence[str] = (),
    ) -> None:
        self._specs = {spec.name: spec for spec in specs}
        self._ranges = ranges
        self._random = np.random.default_rng(seed)
        self._values = Values(self._random, dict(ranges), hints)
        self._further = further_families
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
                layouts, fitting = [layout], self._fitting_families(tame, accepted)
                break
        floats = self._float_families()
        # In every other trial, all integer inputs that can take one family share it.
        shared = itertools.cycle(x for family in (*_SHARED_FAMILIES, *self._further) for x in (family, ""))
        while True:
            for size in sorted(self._random.choice(_SIZES, min(count, len(_SIZES)), replace=False).tolist()):
                shapes = self._draw_shapes(layouts[self._random.integers(len(layouts))], size)
                known = fitting if self._random.integers(_IGNORE_PROBES_ONE_IN) else {}
                families = self._draw_families(known, next(shared), next(floats))
                self._values.next_trial()
                yield {name: self._draw_values(spec, shapes, families[name]) for name, spec in self._specs.items()}

    def _float_families(self) -> Iterator[dict[str, str]]:
        """Each family goes to all inputs, and then to one at a time, since a large one may drown the others."""
        names = [name for name, spec in self._specs.items() if spec.dtype.kind == "f"]
        turns = {family: itertools.cycle([names, *([name] for name in names)]) for family in FLOAT_FAMILIES}
        for family in itertools.cycle(FLOAT_FAMILIES):
            yield dict.fromkeys(names, "unit") | dict.fromkeys(next(turns[family]), family)

    def _fitting_families(self, tame: Inputs, accepted: Callable[[Inputs], bool]) -> dict[str, list[str]]:
        """The families that each integer input takes. By chance alone, ids, masks and segments rarely all fit."""
        shapes = {name: array.shape for name, array in tame.items()}
        free = [spec for spec in self._specs.values() if spec.dtype.kind in "iu" and spec.name not in self._ranges]
        fitting: dict[str, list[str]] = {spec.name: [] for spec in free}
        for family in (*INTEGER_FAMILIES, *self._further) if free else ():
            drawn = {spec.name: self._draw_values(spec, shapes, family) for spec in free}
            all_fit = accepted(tame | drawn)
            for name, array in drawn.items():
                if all_fit or (len(drawn) > 1 and accepted(tame | {name: array})):
                    fitting[name].append(family)
        return fitting

    def _draw_families(self, fitting: dict[str, list[str]], shared: str, of_floats: dict[str, str]) -> dict[str, str]:
        families = {}
        for name in self._specs:
            choices = fitting.get(name) or (*INTEGER_FAMILIES, *self._further)
            of_integers = shared if shared in choices else str(self._random.choice(choices))
            families[name] = of_floats.get(name, of_integers)
        return families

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
                name: self._draw_values(spec, shapes, "")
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

    def _draw_values(self, spec: Spec, shapes: dict[str, tuple[int, ...]], family: str) -> Array:
        longest = max((shapes[name][axis] for name, axis in self.open_axes), default=_LENGTH_WITHOUT_OPEN_AXES)
        return self._values.draw(spec, shapes[spec.name], family, longest)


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
