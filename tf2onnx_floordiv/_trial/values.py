"""The named families of values that made-up inputs are filled with."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._graph.boundaries import Boundary, boundaries_of
from .._graph.index import INTEGER_DTYPES, Index
from .._graph.sizing import SIZE_INPUTS, feeding
from .signature import Array, Spec, as_held

WHOLE_FLOAT32 = 2**24  # past it, neighbouring integers round to one float32
_TIMESTAMP = 1_700_000_000
_MAX_SIZING = 2**14
_NEAR = 40  # less than half the gap between two float32 values there
# A mask is often multiplied by -10,000. Any value but 0 and 1 would drown a healthy network in rounding,
# so an input of such a name gets others only now and then.
_MASK = re.compile(r"masks?([_:]\d+)?$", re.IGNORECASE)
_WIDE_MASK_ONE_IN = 6
_WIDE = 8  # past the bend of a Relu6
_WORDS, _MOST_WORDS = ("the", "Cat", "ran!"), 32
_ACCUMULATING = ("ReduceSum", "ReduceProd", "ReduceMean", "Pow", "MatMul")  # ONNX Runtime's do not wrap

# The least and the greatest value. The signed ones skip zero, so that they can divide.
_PLAIN_INTEGERS = {
    "digits": (-9, 9),
    "tens": (-99, 99),
    "hundreds": (-999, 999),
    "divisors": (1, 9),
    "masks": (0, 1),
    "ids": (0, 99),
}
INTEGER_FAMILIES = (*_PLAIN_INTEGERS, "lengths", "timestamps", "sorted ids", "padded ids")
ENDS = "ends of the type"  # one more family, for those who ask
FLOAT_FAMILIES = ("unit", "zeros", "large", "decimals", "unit", "whole", "large", "repeated", "close")
_DECIMALS = [n / 10 for n in range(1, 31)] + [1 / n for n in range(3, 101)]
_ENDS_AND_STEPS = [0, 1, 2, 3, 0.01, 0.02, 0.04, 0.1]  # of a range whose last step lands on its limit


@dataclass(frozen=True)
class Hints:
    """What is known of the inputs that suit a model. The sets hold their names."""

    sizing: set[str] = field(default_factory=set)  # large values would exhaust the memory, or never end
    summed: set[str] = field(default_factory=set)  # as integers
    boundaries: Mapping[str, Sequence[Boundary]] = field(default_factory=dict)
    further_families: Sequence[str] = ()  # of integers
    words: Sequence[str] = ()  # that the model knows
    sizes: Sequence[int] = ()  # of the axes of its constants, in order

    @classmethod
    def of(cls, index: Index, names: dict[str, str]) -> Hints:
        """The hints in a graph. `names` maps each input's name to the one in the graph."""
        sizing = {value.name for value in feeding(index, SIZE_INPUTS)}
        sums = (x for x in index.nodes if x.op_type in _ACCUMULATING and x.outputs[0].dtype in INTEGER_DTYPES)
        summed = {value.name for value in feeding(index, {}, [value for node in sums for value in node.inputs])}
        boundaries = boundaries_of(index)
        return cls(
            {name for name in names if names[name] in sizing},
            {name for name in names if names[name] in summed},
            {name: boundaries[names[name]] for name in names},
            words=list(itertools.islice(_words_in(index), _MOST_WORDS)),
            sizes=list(dict.fromkeys(size for x in index.main.proto.initializer for size in x.dims if size)),
        )


def is_mask(name: str) -> bool:
    return bool(_MASK.search(name))


def _words_in(index: Index) -> Iterator[str]:
    """The keys of the model's tables, and its string constants."""
    tables = (node.attribute("cats_strings") or node.attribute("keys_strings") or () for node in index.nodes)
    constants = (x.tensor.string_data for graph in index.graphs for x in graph.constants if x.tensor)
    found = (word.decode(errors="replace") for words in (*tables, *constants) for word in words[:_MOST_WORDS])
    return filter(str.isprintable, found)


class Values:
    """Fills one input at a time from a family."""

    def __init__(self, random: np.random.Generator, ranges: dict[str, tuple[float, float]], hints: Hints) -> None:
        self._random, self._ranges, self._hints = random, ranges, hints
        self.trial = 0

    def around_boundaries(self, spec: Spec) -> Array:
        """Values on both sides of each boundary of an input, and on it. The families cover that of 0."""
        if spec.dtype.kind == "b" or spec.dtype.kind == "O":
            return np.empty(0, spec.dtype)
        is_float, hints = spec.dtype.kind == "f", self._hints
        ends: Any = np.finfo(spec.dtype) if is_float else np.iinfo(spec.dtype)
        reach = _MAX_SIZING if spec.name in hints.sizing | hints.summed else np.inf
        low, high = self._ranges.get(spec.name, (max(ends.min, -reach), min(ends.max, reach)))
        limits = (x.limit for x in hints.boundaries.get(spec.name, ()) if x.limit and not x.is_size)
        steps = (-1.5, 1.5, 0, -1e-3, 1e-3) if is_float else (-1, 1, 0)
        points = dict.fromkeys((limit if is_float else round(limit)) + step for limit in limits for step in steps)
        return as_held(np.array([point for point in points if low <= point <= high], spec.dtype), spec)

    def draw(self, spec: Spec, shape: tuple[int, ...], family: str, longest: int) -> Array:
        """An array of one family's values. `longest` is the greatest of the family "lengths"."""
        random, is_float = self._random, spec.dtype.kind == "f"
        is_narrowed = is_mask(spec.name) and self.trial % _WIDE_MASK_ONE_IN != _WIDE_MASK_ONE_IN - 1
        values: Any
        if spec.dtype.kind == "O":
            return self._strings(shape, family)
        if spec.name in self._ranges:
            low, high = self._ranges[spec.name]
            if is_float:
                values = random.uniform(low, high, shape)
            else:
                values = random.integers(int(low), int(high), shape, spec.dtype, endpoint=True)
        elif is_narrowed and len(shape) > 1:  # as padding: a row that sees nothing would be all rounding
            values = np.arange(shape[-1]) <= random.integers(max(shape[-1], 1), size=(*shape[:-1], 1))
        elif spec.dtype.kind == "b" or is_narrowed:
            values = random.integers(2, size=shape)
        else:
            values = self._floats(spec, shape, family) if is_float else self._integers(spec, shape, family, longest)
        return as_held(np.asarray(values).astype(spec.dtype), spec)

    def _strings(self, shape: tuple[int, ...], family: str) -> Array:
        """Numbers, for a model that parses them, or else words and phrases."""
        if family in ("divisors", "masks"):
            return np.asarray(self._random.integers(1, 99, shape)).astype(str)
        words = [*_WORDS, *self._hints.words]
        phrases = [" ".join(self._random.choice(words, 3)) for _ in words] if family != "ids" else []
        return np.asarray(self._random.choice([*words, *phrases], shape))

    def _floats(self, spec: Spec, shape: tuple[int, ...], family: str) -> Any:
        random = self._random
        unit, coin = random.uniform(-1, 1, shape), random.integers(2, size=shape)
        if spec.name in self._hints.sizing and np.size(unit) == 1 and self.trial % 2:
            return random.choice(_ENDS_AND_STEPS, shape)
        if family in ("large", "close"):
            if spec.name in self._hints.sizing:
                family = "decimals"
            elif spec.dtype == np.float16 or (family == "close" and spec.dtype != np.float64):
                family = "whole"  # ONNX Runtime computes halves as floats, and so would not overflow with TensorFlow
        if family == "zeros":
            return unit * coin + 0.0  # which leaves no negative zero
        if family == "large":
            return unit * np.where(coin, _TIMESTAMP, _TIMESTAMP ** random.uniform(0, 1, shape))
        if family == "close":
            return _TIMESTAMP + unit * _NEAR
        if family == "wide":
            return unit * _WIDE
        if family == "positive":
            return (np.abs(unit) + 0.1) / 1.2
        if family == "decimals":
            return random.choice(_DECIMALS, shape)
        if family == "whole":
            return random.integers(-9, 10, shape)
        if family == "repeated":
            return random.choice(random.uniform(-1, 1, 3), shape)
        return unit

    def _integers(self, spec: Spec, shape: tuple[int, ...], family: str, longest: int) -> Any:
        random, limits = self._random, np.iinfo(spec.dtype)
        may_be_large = spec.name not in self._hints.sizing
        if family == "timestamps" and may_be_large and spec.name not in self._hints.summed:
            low, high = _TIMESTAMP - _NEAR, _TIMESTAMP + _NEAR
            if limits.min <= low and high <= limits.max:
                return random.integers(low, high, shape)
        if family == ENDS and may_be_large:
            return random.choice(np.array([limits.min, limits.max, -1 if limits.min else 1], spec.dtype), shape)
        if family == "sorted ids":  # with gaps, as for empty segments
            return np.sort(random.choice([0, 1, 3], shape), None).reshape(shape)
        if family == "padded ids" and limits.min:
            return random.integers(-1, 2, shape)
        least, most = _PLAIN_INTEGERS.get(family, (1, max(longest, 1)))
        values = random.integers(least if least >= 0 else 1, min(most, limits.max) + 1, shape)
        return values * random.choice([-1, 1], shape) if least < 0 and limits.min else values
