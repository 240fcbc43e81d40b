"""Draws the surroundings of one call, and builds the TensorFlow model that has them."""

import re
from dataclasses import dataclass

import numpy as np
import tensorflow as tf
from calls import Call, calls_of

PLACES = ("main", "cond", "while", "nested", "compiled")
SOURCES = ("fed", "fed", "fed", "constant", "captured", "variable", "fixed size", "open size")
SHAPES = ("open", "open", "fixed", "unknown rank", "none")
EXTENTS = ("as it is", "as it is", "one element", "empty", "large")
OPSETS = (15, 15, 15, 11, 13, 16, 18)
_SPLIT_ELEMENTS = 2**18  # ONNX Runtime shares so many among its threads


@dataclass(frozen=True)
class Setting:
    call: Call
    dtype: np.dtype
    place: str
    extent: str
    sources: tuple  # of each operand
    shapes: tuple  # as each fed operand is declared
    between_casts: bool  # its type is neither fed nor returned
    opset: int

    def __str__(self):
        operands = zip(self.call.operands.values(), self.sources, self.shapes)
        listed = "; ".join(f"{x.tolist() if x.size < 9 else x.shape} {source} {shape}" for x, source, shape in operands)
        casts = " between casts" * self.between_casts
        return f"{self.dtype} {self.call.op}{casts} in {self.place}, opset {self.opset}: {listed}"

    def outer_type(self, dtype):
        if not self.between_casts or dtype != self.dtype:
            return dtype
        return np.dtype(np.int64 if dtype.kind in "iu" else np.float32)

    def answers(self, call):
        """TensorFlow's."""
        results = [x.numpy() for x in call(*map(tf.constant, self.call.operands.values()))]
        return [np.asarray(x).astype(self.outer_type(np.asarray(x).dtype)) for x in results]


def draw(row, op, random):
    """A setting that TensorFlow takes, or None if it has no kernel for any that was tried."""

    def pick(choices):
        return choices[random.integers(len(choices))]

    for _ in range(50):
        dtype = pick(row.types)
        # In half of the draws all operands are alike, which chance alone would seldom bring about.
        sources, shapes = ([pick(x)] if random.integers(2) else x for x in (SOURCES, SHAPES))
        is_from_outside = sources in (["captured"], ["fixed size"], ["open size"])
        place = pick(("cond", "cond", "while") if is_from_outside else PLACES)
        extent = pick(EXTENTS + ("one element",) * 9 * is_from_outside)
        call = pick(calls_of(row, op)).in_type(dtype)
        call = _resized(call, extent, random)
        sources = tuple(_source(call, name, sources, pick) for name in call.operands)
        if op.startswith("Xla") and "fed" not in sources and tf.__version__ < "2.16":  # a stated limit
            continue
        between_casts = dtype.kind in "iuf" and dtype.itemsize < 8 and not random.integers(3)
        shapes = tuple(pick(shapes) if source == "fed" else "" for source in sources)
        opset = pick([opset for opset in OPSETS if opset >= row.least_opset] + [row.least_opset])
        setting = Setting(call, dtype, place, extent, sources, shapes, between_casts, opset)
        try:
            setting.answers(call)
        except (tf.errors.OpError, TypeError, ValueError):
            continue
        return setting
    return None


def _resized(call, extent, random):
    """The operands that are as long as the first one along an axis change together."""
    tensors = [x for name, x in call.operands.items() if x.ndim and name not in call.literals]
    first = tensors[-1 if "Scatter" in call.op else 0] if tensors else None
    # With oneDNN, TensorFlow aborts the process on sizes of the wrong length.
    if first is None or extent == "as it is" or "input_sizes" in call.operands:
        return call
    # TensorFlow leaves the spectrum of no samples uninitialized.
    axes = first.ndim - bool(re.search("Fourier|Magnitude", call.op))
    axis = random.integers(axes) if extent == "empty" else 0
    position = random.integers(2) and random.integers(len(first))
    repeats = _SPLIT_ELEMENTS // max(x.size for x in call.operands.values())

    def resize(name, x):
        if name in call.literals or x.shape[: axis + 1] != first.shape[: axis + 1]:
            return x
        return x[position] if extent == "one element" else np.repeat(x, repeats * (extent == "large"), axis)

    return call.changed(resize)


def _source(call, name, sources, pick):
    array = call.operands[name]
    if name in call.literals and pick([True, True, False]):
        return "constant"
    can_be_size = array.ndim == 0 and array.dtype.kind in "iu" and abs(int(array)) < 1000
    return pick([source for source in sources if can_be_size or not source.endswith("size")] or ["fed"])


class Model:
    """`function` takes `specs`, and computes `call` in the setting when it is given `feeds`."""

    def __init__(self, setting, call):
        self._setting, self._call = setting, call
        self.specs, self.feeds = [], {}
        self._results = [np.asarray(x.numpy()) for x in call(*map(tf.constant, setting.call.operands.values()))]
        self._makers = list(map(self._operand, setting.call.operands.values(), setting.sources, setting.shapes))
        if setting.place in ("cond", "while") or not self.specs:
            self._feed(np.array(1, np.int32), [], "rounds")

    def function(self, *tensors):
        fed = {spec.name: tensor for spec, tensor in zip(self.specs, tensors)}
        inner_makers = [make(fed) for make in self._makers]

        def compute():
            setting, arrays = self._setting, self._setting.call.operands.values()
            results = self._call(*(tf.cast(make(), x.dtype) for make, x in zip(inner_makers, arrays)))
            return [tf.cast(x, setting.outer_type(np.dtype(x.dtype.as_numpy_dtype))) for x in results]

        def nothing():
            types = (self._setting.outer_type(x.dtype) for x in self._results)
            return [tf.zeros([0] * x.ndim, tf.as_dtype(dtype)) for x, dtype in zip(self._results, types)]

        place = self._setting.place
        if place == "cond":
            return tf.cond(fed["rounds"] > 0, compute, nothing)
        if place == "while":
            return tf.while_loop(
                lambda i, _: i < fed["rounds"],
                lambda i, _: (i + 1, compute()),
                (0, nothing()),
                (tf.TensorShape([]), [tf.TensorShape(None)] * len(self._results)),
            )[1]
        return (
            compute() if place == "main" else tf.function(compute, autograph=False, jit_compile=place == "compiled")()
        )

    def _feed(self, array, shape, name=None):
        name = name or f"x{len(self.specs)}"
        self.specs.append(tf.TensorSpec(shape, tf.as_dtype(array.dtype), name))
        self.feeds[name] = array
        return name

    def _operand(self, array, source, shape):
        """A function to call outside the place, which gives one to call inside it."""
        array = array.astype(self._setting.outer_type(array.dtype))
        if source == "constant":
            return lambda fed: lambda: tf.constant(array)
        if source == "captured":
            return lambda fed: _holding(tf.constant(array))
        if source == "variable":
            variable = tf.Variable(array)
            return lambda fed: variable.read_value
        if source.endswith("size"):
            size = abs(int(array))
            name = self._feed(np.zeros((2, size), np.float32), [None, size if source == "fixed size" else None])
            return lambda fed: _holding(tf.shape(fed[name])[1], tf.negative if array < 0 else tf.identity)
        name = self._feed(array, {"fixed": array.shape, "none": None}.get(shape, [None] * array.ndim))
        if shape == "unknown rank":
            sizes = self._feed(np.array(array.shape, np.int64), [None])
            return lambda fed: _holding(tf.broadcast_to(fed[name], fed[sizes]))
        return lambda fed: _holding(fed[name])


def _holding(tensor, step=lambda tensor: tensor):
    return lambda: step(tensor)
