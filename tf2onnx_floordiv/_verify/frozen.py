"""A frozen TensorFlow graph, in which any tensor can be read or fed."""

from __future__ import annotations

import graphlib
import math
import pickle
import sys
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

from .._trial.runtime import Runtime
from .._trial.search import Rejected, Unfinished
from .._trial.signature import Array
from .reference import TENSORFLOW, Reference, failure_as_rejection, import_tensorflow, spec_of

Tensor = Any
MEASURING = ("Shape", "Size")
_WINDOWED = ("Conv2D", "Conv3D", "DepthwiseConv2dNative", "MaxPool", "MaxPool3D", "AvgPool", "AvgPool3D")
_OP_LIBRARIES = ("tensorflow_text",)  # the child imports those that this process has
_SECONDS_TO_STOP = 5  # TensorFlow ends a loop by itself, which saves starting the child again


class Frozen(Reference):
    """A graph that runs in a child process. Tensors are known by name, since they do not compare as keys must."""

    def __init__(
        self,
        runtime: Runtime,
        graph_def: Any,
        inputs: Sequence[str],
        outputs: Sequence[str],
        tables: Mapping[bytes, Any] | None = None,
    ) -> None:
        tf, self._child = import_tensorflow(), runtime.child("TensorFlow", TENSORFLOW)
        with tf.Graph().as_default() as self.graph:
            tf.import_graph_def(graph_def, name="")
        self.ops, self.functions = _in_order(self.graph.get_operations()), graph_def.library.function
        self.nodes = [*graph_def.node, *(node for function in self.functions for node in function.node_def)]
        self.input_spellings, self.output_spellings = [list(inputs)], [list(outputs)]
        self.inputs = [spec_of(name, self.tensor(name)) for name in inputs]
        self.is_pinned = False  # whether each draw gives the fixed number of draws.py
        libraries = [name for name in _OP_LIBRARIES if name in sys.modules]
        with tempfile.NamedTemporaryFile(dir=runtime.scratch, delete=False) as file:
            pickle.dump((graph_def.SerializeToString(), dict(tables or {}), libraries), file)
        self._path = file.name

    def frozen(self) -> Frozen:
        return self

    def load(self) -> None:
        with failure_as_rejection():
            self._child.load("load", self._path, self.is_pinned)

    def tensor(self, name: str) -> Tensor:
        return self.graph.get_tensor_by_name(name)

    def has_body(self, name: str) -> bool:
        return any(attribute.type in ("func", "list(func)") for attribute in self.tensor(name).op.op_def.attr)

    def run(self, arrays: Sequence[Array], seconds: float | None) -> list[Array]:
        return list(self.read(self.output_spellings[0], self.feeds(arrays), seconds).values())

    def feeds(self, arrays: Sequence[Array]) -> dict[str, Array]:
        return dict(zip(self.input_spellings[0], arrays))

    def read(self, names: Sequence[str], feeds: Mapping[str, Array], seconds: float | None = None) -> dict[str, Array]:
        return dict(zip(names, self._ask(names, feeds, seconds, "values")))

    def shapes(self, names: Sequence[str], feeds: Mapping[str, Array]) -> dict[str, list[int]]:
        return {name: shape.tolist() for name, shape in zip(names, self._ask(names, feeds, None, "shapes"))}

    def has_nan(self, names: Sequence[str], feeds: Mapping[str, Array]) -> bool:
        return any(self._ask([x for x in names if self.tensor(x).dtype.is_floating], feeds, None, "nan"))

    def _ask(self, names: Sequence[str], feeds: Mapping[str, Array], seconds: float | None, what: str) -> Any:
        self.load()
        request = self._path, self.is_pinned, list(names), dict(feeds), seconds or 0, what
        with failure_as_rejection():
            results = self._child.ask("read", *request, seconds=(seconds or math.inf) + _SECONDS_TO_STOP)
        if results is None:
            raise Unfinished(f"no answer in {seconds:.0f} seconds")
        return results

    def has_misfit_window(self, arrays: Sequence[Array]) -> bool:
        """Whether a window is larger than its input, or has other channels than an input that leaves them open.

        TensorFlow then gives an empty or an arbitrary shape, or takes the channels for groups.
        """
        ops = [op for op in self.ops if op.type in _WINDOWED]
        try:
            return self._is_any_misfit(ops, arrays)
        except Rejected:  # by an op after the first such window
            return any(self._is_any_misfit([op], arrays) for op in ops)

    def _is_any_misfit(self, ops: list[Any], arrays: Sequence[Array]) -> bool:
        shapes = self.shapes([tensor.name for op in ops for tensor in op.inputs], self.feeds(arrays))
        return any(_is_misfit(op, *(shapes[tensor.name] for tensor in op.inputs)) for op in ops)


def _is_misfit(op: Any, given: list[int], kernel: list[int] | None = None) -> bool:
    is_first = op.get_attr("data_format").startswith(b"NC")
    spatial, channels = (slice(2, None), 1) if is_first else (slice(1, -1), -1)
    declared = op.inputs[0].shape
    if kernel and given[channels] != kernel[-2] and (declared.rank is None or declared.as_list()[channels] is None):
        return True
    if kernel:
        window = [(size - 1) * gap + 1 for size, gap in zip(kernel, op.get_attr("dilations")[spatial])]
    else:
        window = op.get_attr("ksize")[spatial]
    sizes = given[spatial]
    if op.get_attr("padding") == b"EXPLICIT":
        pads = op.get_attr("explicit_paddings")
        sizes = [size + before + after for size, before, after in zip(given, pads[::2], pads[1::2])][spatial]
    return op.get_attr("padding") != b"SAME" and any(size < needed for size, needed in zip(sizes, window))


def _in_order(ops: list[Any]) -> list[Any]:
    """The ops, each after those that it reads, except along the way back of a TensorFlow 1 loop."""
    reads = {op: [tensor.op for tensor in op.inputs if tensor.op.type != "NextIteration"] for op in ops}
    return list(graphlib.TopologicalSorter(reads).static_order())
