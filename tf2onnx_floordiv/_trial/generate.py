"""Makes up the inputs of each trial: a shape and a family of values for each."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Callable

import numpy as np

from .._about import Error
from .axes import Axes, Layout, Size
from .signature import Array, Inputs, Spec
from .sizes import SIZES, Shapes, Sizes
from .values import FLOAT_FAMILIES, INTEGER_FAMILIES, Hints, Values

Test = Callable[[Inputs], bool]
_PROBE_UNITS = (4, 32, 512)  # a strided network needs a large probe, and a small one is quicker
_LAST_PROBE_UNIT = 8192  # attention takes a minute on it, so it waits until every layout has failed
_LENGTH_WITHOUT_OPEN_AXES = 16
_IGNORE_PROBES_ONE_IN = 4  # a probe can be unlucky
_TRIALS_FOR_EACH_TINY_ONE, _TRIALS_FOR_EACH_AIMED_ONE = 4, 3
_MAX_AIMS = 64
_ALWAYS_CHEAP_SIZE = 8
_SMALL_PROBE_UNITS = (4, 1, 32, 512, _LAST_PROBE_UNIT)
_ORDINARY_INTEGERS, _ORDINARY_FLOATS = ("digits", "ids", "divisors", "masks"), ("unit", "wide", "positive")
_SHARED_FAMILIES = (*INTEGER_FAMILIES, "timestamps")  # twice, since two inputs must hold them at once


class InputMaker:
    """A seeded source of inputs for one model."""

    def __init__(
        self,
        specs: list[Spec],
        shapes: Mapping[str, Sequence[Size]],
        ranges: Mapping[str, tuple[float, float]],
        seed: int,
        hints: Hints,
    ) -> None:
        self._specs = {spec.name: spec for spec in specs}
        self._ranges, self._hints = ranges, hints
        self._families = (*INTEGER_FAMILIES, *hints.further_families)
        self._random = np.random.default_rng(seed)
        self._values = Values(self._random, dict(ranges), hints)
        self._axes = Axes(specs, dict.fromkeys(ranges) | dict(shapes))
        for spec in specs:
            _check(spec, ranges.get(spec.name))
        self._sizes = Sizes(self._axes, specs, self._random)
        self.open_axes = {axis: span.low for axis, span in self._axes.spans.items() if not span.is_fixed}

    def trials(
        self,
        count: int,
        accepted: Test,
        is_long_enough: Test = lambda inputs: True,
        was_cheap: Callable[[], bool] = lambda: True,
    ) -> Iterator[Inputs]:
        """Endless inputs, in rounds that each go from small to large. The last of `count` are aimed, then tiny.

        `accepted` says whether the model takes an input, and `is_long_enough` whether it then has a proper answer.
        Sizes grow only while `was_cheap` says so of the last input.
        """
        layouts, fitting, fill = self._axes.layouts(), {}, 1
        rounds = (itertools.product(layouts, units) for units in (_PROBE_UNITS, [_LAST_PROBE_UNIT]))
        probes = ((layout, self._sizes.probe(layout, unit)) for layout, unit in itertools.chain(*rounds))
        if probed := self._probe(probes, accepted, is_long_enough):
            layout, shapes, fill = probed
            was_cheap()
            self._sizes.learn_least(layout, shapes, lambda x: accepted(y := self._tame(x, fill)) and is_long_enough(y))
            layouts, fitting = [layout], self._fitting_families(self._tame(shapes, fill), accepted, self._families)
        tiny = (self._tame(shapes, fill) for shapes in self._sizes.below_least(layouts[0]))
        aimed = itertools.zip_longest(*(self._aimed(name, layouts[0], fitting, accepted) for name in self._specs))
        last = [
            *itertools.islice(filter(None, itertools.chain.from_iterable(aimed)), count // _TRIALS_FOR_EACH_AIMED_ONE),
            *itertools.islice(filter(accepted, tiny), count // _TRIALS_FOR_EACH_TINY_ONE),
        ]
        ordinary = self._ordinary(count - len(last), layouts, fitting, was_cheap)
        return itertools.chain(itertools.islice(ordinary, count - len(last)), last, ordinary)

    def ordinary_few(self, accepted: Test, is_long_enough: Test = lambda inputs: True) -> Iterator[Inputs]:
        """A few small inputs that the model takes, of plain values, and of different sizes where it allows that."""
        layouts = self._axes.layouts()
        probes = ((layout, self._sizes.probe(layout, unit)) for unit in _SMALL_PROBE_UNITS for layout in layouts)
        guesses = ((layouts[0], shapes) for shapes in self._sizes.guesses(layouts[0], self._hints.sizes))
        if not (probed := self._probe(itertools.chain(probes, guesses), accepted, is_long_enough)):
            return
        layout, taken, fill = probed
        # As a loop's count, an id would mean up to 99 rounds.
        plain = [family for family in _ORDINARY_INTEGERS if family != "ids" or not self._hints.sizing]
        fitting = self._fitting_families(self._tame(taken, fill), accepted, plain)
        floats = itertools.cycle(_ORDINARY_FLOATS)
        for turn, (shapes, family) in enumerate(zip(self._sizes.near(layout, taken), floats)):
            tame = self._tame(shapes, fill)
            drawn = {x: self._draw_values(spec, shapes, family) for x, spec in self._specs.items() if x not in fitting}
            chosen = {name: families[turn % len(families)] for name, families in fitting.items() if families}
            integers = {name: self._draw_values(self._specs[name], shapes, chosen[name]) for name in chosen}
            options = [tame | drawn | integers, *[tame | drawn] * bool(integers), *[tame] * (shapes == taken)]
            yield from itertools.islice(filter(accepted, options), 1)

    def _aimed(self, name: str, layout: Layout, fitting: dict[str, list[str]], accepted: Test) -> Iterator[Inputs]:
        """Inputs that the model takes, and of which this one lies at its boundaries: in values and in size by turns."""

        def mild(shapes: Shapes) -> Inputs:
            families = self._draw_families(fitting, "divisors", {})
            return {x: self._draw_values(spec, shapes, families[x]) for x, spec in self._specs.items()}

        def by_values() -> Iterator[Inputs]:
            points = self._values.around_boundaries(self._specs[name])
            base = mild(self._sizes.draw(layout, len(points))) if len(points) else {}
            parts = np.array_split(points, -(-len(points) // max(base[name].size, 1))) if base else []
            for part in itertools.islice(parts, _MAX_AIMS):
                if accepted(inputs := base | {name: np.resize(part, base[name].shape)}):
                    yield inputs
                elif len(part) > 1:  # one value, such as a divisor of 0, may have spoilt it
                    parts += np.array_split(part, 2)

        limits = (x.limit for x in self._hints.boundaries.get(name, ()) if x.is_size)
        shapes = (x for limit in dict.fromkeys(map(round, limits)) for x in self._sizes.around(layout, name, limit))
        by_size = filter(accepted, map(mild, itertools.islice(shapes, _MAX_AIMS)))
        return filter(None, itertools.chain.from_iterable(itertools.zip_longest(by_values(), by_size)))

    def _probe(
        self, choices: Iterable[tuple[Layout, Shapes]], accepted: Test, is_long_enough: Test
    ) -> tuple[Layout, Shapes, int] | None:
        """The first of these shapes that the model takes, with its layout and a value that it takes."""
        tried = []
        for (layout, shapes), fill in ((choice, fill) for choice in choices for fill in (1, 0)):
            if (probe := (shapes, fill)) not in tried:
                tried.append(probe)
                if accepted(inputs := self._tame(shapes, fill)) and is_long_enough(inputs):
                    return layout, shapes, fill
        return None

    def _tame(self, shapes: Shapes, fill: int) -> Inputs:
        return {
            name: self._draw_values(spec, shapes, "")
            if name in self._ranges
            else np.full(shapes[name], str(fill))
            if spec.dtype.kind == "O"
            else np.full(shapes[name], fill, spec.dtype)
            for name, spec in self._specs.items()
        }

    def _ordinary(
        self, count: int, layouts: list[Layout], fitting: dict[str, list[str]], was_cheap: Callable[[], bool]
    ) -> Iterator[Inputs]:
        floats, largest = self._float_families(), SIZES[-1]
        # In every other trial, all integer inputs that can take one family share it.
        shared = itertools.cycle(x for f in (*[*self._hints.further_families] * 3, *_SHARED_FAMILIES) for x in (f, ""))
        while True:
            for size in sorted(self._random.choice(SIZES, min(count, len(SIZES)), replace=False).tolist()):
                shapes = self._sizes.draw(layouts[self._random.integers(len(layouts))], min(size, largest))
                known = fitting if self._random.integers(_IGNORE_PROBES_ONE_IN) else {}
                families = self._draw_families(known, next(shared), next(floats))
                self._values.trial += 1
                yield {name: self._draw_values(spec, shapes, families[name]) for name, spec in self._specs.items()}
                if not was_cheap():
                    largest = max(min(size, largest), _ALWAYS_CHEAP_SIZE)

    def _float_families(self) -> Iterator[dict[str, str]]:
        """Each family goes to all inputs, and then to one at a time, since a large one may drown the others."""
        names = [name for name, spec in self._specs.items() if spec.dtype.kind == "f"]
        turns = {family: itertools.cycle([names, *([name] for name in names)]) for family in FLOAT_FAMILIES}
        for family in itertools.cycle(FLOAT_FAMILIES):
            yield dict.fromkeys(names, "unit") | dict.fromkeys(next(turns[family]), family)

    def _fitting_families(self, tame: Inputs, accepted: Test, families: Sequence[str]) -> dict[str, list[str]]:
        """The families that each integer input takes. By chance alone, ids, masks and segments rarely all fit."""
        shapes = {name: array.shape for name, array in tame.items()}
        free = [spec for spec in self._specs.values() if spec.dtype.kind in "iuO" and spec.name not in self._ranges]
        fitting: dict[str, list[str]] = {spec.name: [] for spec in free}
        for family in families if free else ():
            drawn = {spec.name: self._draw_values(spec, shapes, family) for spec in free}
            all_fit = accepted(tame | drawn)
            for name, array in drawn.items():
                if all_fit or (len(drawn) > 1 and accepted(tame | {name: array})):
                    fitting[name].append(family)
        return fitting

    def _draw_families(self, fitting: dict[str, list[str]], shared: str, of_floats: dict[str, str]) -> dict[str, str]:
        families = {}
        for name in self._specs:
            choices = fitting.get(name) or self._families
            of_integers = shared if shared in choices else str(self._random.choice(choices))
            families[name] = of_floats.get(name, of_integers)
        return families

    def _draw_values(self, spec: Spec, shapes: Shapes, family: str) -> Array:
        longest = max((shapes[name][axis] for name, axis in self.open_axes), default=_LENGTH_WITHOUT_OPEN_AXES)
        return self._values.draw(spec, shapes[spec.name], family, longest)


def _check(spec: Spec, steered: tuple[float, float] | None) -> None:
    if steered is None:
        return
    low, high = steered
    if spec.dtype.kind == "O":
        raise Error(f"input {spec.name!r} is a string, and so has no range")
    if spec.dtype.kind == "f":
        fits = max(abs(low), abs(high)) <= min(float(np.finfo(spec.dtype).max), 1e300)
    else:
        limits = (0, 1) if spec.dtype.kind == "b" else (np.iinfo(spec.dtype).min, np.iinfo(spec.dtype).max)
        fits = limits[0] <= low and high <= limits[1] and low % 1 == high % 1 == 0
    if not (fits and low <= high):
        raise Error(f"the range {low} to {high} is empty or does not fit input {spec.name!r}, which is {spec.dtype}")
