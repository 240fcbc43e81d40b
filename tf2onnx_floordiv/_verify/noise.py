"""Compares models that draw random numbers: with pinned draws where it can, and by whether their answers vary."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import onnx

from .._graph.index import INTEGER_DTYPES, Index, Value
from .._graph.sizing import SIZE_INPUTS, feeding, reached
from .._trial.child import RuntimeFailure
from .._trial.difference import Mismatch, mismatches
from .._trial.search import Rejected
from .._trial.signature import Array, Inputs
from . import draws
from .frozen import Frozen
from .pair import Outcome, Pair
from .reference import NoOrigin

_PINNED_OPS = {"RandomUniform", "RandomStandardNormal", "RandomUniformInt", "Multinomial", "RandomShuffle"}
_SIZED_BY_CONTENTS = SIZE_INPUTS | dict.fromkeys(
    ("NonZero", "Compress", "Unique", "NonMaxSuppression", "If", "Loop"), slice(None)
)
_RUNS, _MOST_ALIKE = 24, 2  # by chance, an element of a right export fails less than once in 10**11 times
_INPUTS_CHECKED = 3
_LONGEST_LOOP = 2**31 - 1  # from here on, a trip count stands for none
_NEVER_VARIES = f", since they are random in TensorFlow and the same in {_RUNS} runs of ONNX Runtime"


class Noise:
    """The draws of one pair. If it pins them, `model` is the pinned export, and the pair runs that."""

    def __init__(self, pair: Pair, model: onnx.ModelProto, index: Index) -> None:
        self._pair, self._unpinned, self.model = pair, pair.path, model
        self._frozen: Frozen | None = None
        self.values: set[Value] = reached(index, draws.ONNX_DRAWS)  # those that no two runs share
        with suppress(NoOrigin):
            self._frozen = pair.reference.frozen()
        kinds = {node.op for node in self._frozen.nodes if _is_draw(node.op)} if self._frozen else set()
        self._checks_left = _INPUTS_CHECKED * bool(kinds if self._frozen else self.values)
        is_pinnable = bool(kinds) and kinds <= _PINNED_OPS
        self.is_pinned = is_pinnable and draws.can_be_pinned(index) and not _may_never_end(index)
        if self._frozen and self.is_pinned:
            self._frozen.is_pinned = True
            self.model, pair.path = draws.pinned(model), pair.runtime.scratch / "pinned.onnx"
            pair.path.write_bytes(self.model.SerializeToString())
        if self.is_pinned or not self._checks_left:
            self.values = set()
        outputs = [index.main.outputs[position] for position in pair.output_positions]
        pair.random = {position for position, output in enumerate(outputs) if output in self.values}
        pair.has_drawn_sizes = not self.values.isdisjoint(feeding(index, _SIZED_BY_CONTENTS))

    def weigh(self, outcome: Outcome) -> None:
        """Adds the elements that are noise in TensorFlow alone, as where an export has made two draws one."""
        if not (self._checks_left and outcome.agrees and any(map(np.size, outcome.expected))):
            return
        self._checks_left -= 1
        with suppress(Rejected, RuntimeFailure), self._drawing():  # some draws may suit neither side
            outcome.mismatches.update(self._never_varying(outcome.inputs, self._unpinned))

    def _never_varying(self, inputs: Inputs, path: Path) -> dict[int, Mismatch]:
        pair = self._pair
        first = pair.actual(inputs, path)
        alike: dict[int, Array] = {i: np.zeros(x.shape) for i, x in enumerate(first)}  # TensorFlow's runs that gave it
        for run in range(_RUNS):
            expected, actual = pair.expected(dict(inputs)), pair.actual(inputs, path)
            for i in list(alike):
                if has_one_shape := expected[i].shape == actual[i].shape == first[i].shape:
                    is_alike = ~mismatches(expected[i], first[i], pair.tolerance_of(i, expected[i]))
                    alike[i] = np.where(actual[i] == first[i], alike[i] + is_alike, np.inf)
                if not (has_one_shape and (alike[i] <= min(run, _MOST_ALIKE)).any()):
                    del alike[i]
            if not alike:
                break
        sides = {i: (pair.output_names[i], expected[i], first[i]) for i in alike}
        return {i: Mismatch(inputs, *sides[i], alike[i] <= _MOST_ALIKE, (0, 0), _NEVER_VARIES) for i in alike}

    @contextmanager
    def _drawing(self) -> Iterator[None]:
        self.pin(False)
        try:
            yield
        finally:
            self.pin(self.is_pinned)

    def pin(self, is_pinned: bool) -> None:
        if self._frozen:
            self._frozen.is_pinned = is_pinned


def _may_never_end(index: Index) -> bool:
    """Whether a loop's condition reads a draw and no order of integers, as in rejection sampling."""
    drawn = reached(index, draws.ONNX_DRAWS)
    for loop in (node for node in index.nodes if node.op_type == "Loop" and not drawn.isdisjoint(node.outputs)):
        count, read = loop.inputs[0].array, feeding(index, {}, loop.bodies[0].outputs[:1])
        has_limit = loop.inputs[0].name and (count is None or 0 <= count < _LONGEST_LOOP)
        orders = (x.producer for x in read if x.producer and x.producer.op_type.startswith(("Less", "Greater")))
        counts = any(x.inputs[0].dtype in INTEGER_DTYPES and drawn.isdisjoint(x.inputs) for x in orders)
        if not (has_limit or counts or drawn.isdisjoint(read)):
            return True
    return False


def _is_draw(op: str) -> bool:
    return "Random" in op or op.endswith(("Multinomial", "TruncatedNormal")) or op.startswith("SampleDistorted")
