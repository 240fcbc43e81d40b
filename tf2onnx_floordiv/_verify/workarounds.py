"""Finds the known workaround in a TensorFlow graph, and computes the model with the a // b that it stands for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._lower.bounds import Bounds
from .._lower.workaround import Workaround, find_workarounds
from .._trial.difference import Origin, first_index
from .._trial.signature import Array
from .frozen import Frozen
from .spelling import as_onnx

CURE = "TensorFlow's side is the wrong one. This formula is the known workaround: write a // b in its place"


class Meant(NamedTuple):
    """The outputs with a // b in place of each formula, and the first formula that gave something else."""

    outputs: list[Array]
    origin: Origin


class Workarounds:
    """The occurrences of the formula in one frozen model. Those in a branch or a loop are only named."""

    def __init__(self, frozen: Frozen) -> None:
        from tensorflow.python.framework.function_def_to_graph import function_def_to_graph

        self._frozen, self._found = frozen, _find(frozen.ops)
        functions = (f for f in frozen.functions if any(node.op == "FloorDiv" for node in f.node_def))
        with frozen.graph.as_default():
            inner = [found for f in functions for found in _find(function_def_to_graph(f).get_operations())]
        self.names = [workaround.where.name for workaround in (*self._found, *inner)]

    def as_meant(self, arrays: Sequence[Array]) -> Meant | None:
        """The model's answer with a // b for each formula. None if each gives that on this input anyway."""
        frozen, origins = self._frozen, []
        feeds = frozen.feeds(arrays)
        for workaround in (found for found in self._found if frozen.graph.is_fetchable(found.where.outputs[0].name)):
            names = [value.name for value in (*workaround.operands, workaround.plain, *workaround.where.outputs)]
            read = frozen.read(list(dict.fromkeys(names)), feeds)
            a, b, right, given = np.broadcast_arrays(*(read[name] for name in names))
            if (right != given).any():
                at, where = first_index(right != given), frozen.tensor(names[-1]).op
                answers = given[at].item(), right[at].item()
                origins.append(Origin(where.type, where.name, (a[at].item(), b[at].item()), *answers, cure=CURE))
                feeds[names[-1]] = right
        outputs = frozen.output_spellings[0]
        return Meant(list(map(frozen.read(outputs, feeds).__getitem__, outputs)), origins[0]) if origins else None


def _find(ops: Sequence[Any]) -> list[Workaround]:
    if all(op.type != "Abs" for op in ops):
        return []
    index = as_onnx(ops)
    return [workaround for workaround in find_workarounds(index, Bounds(index)) if workaround.has_its_condition]
