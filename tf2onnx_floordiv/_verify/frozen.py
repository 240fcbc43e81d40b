"""A frozen TensorFlow graph, in which any tensor can be read or fed."""

from __future__ import annotations

import graphlib
from collections.abc import Mapping, Sequence
from typing import Any

from .._trial.search import Rejected
from .._trial.signature import Array
from .reference import Reference, as_array, cause_of, import_tensorflow, spec_of

Tensor = Any
SHAPE_PROBE = "tf2onnx_floordiv_shape"  # the name of the ops that we add
MEASURING = ("Shape", "Size")
_WINDOWED = ("Conv2D", "Conv3D", "DepthwiseConv2dNative", "MaxPool", "MaxPool3D", "AvgPool", "AvgPool3D")


class Frozen(Reference):
    """A graph in a session of its own. Tensors are known by name, since they do not compare as keys must."""

    def __init__(
        self, graph_def: Any, inputs: Sequence[str], outputs: Sequence[str], tables: Mapping[bytes, Any] | None = None
    ) -> None:
        tf = self._tf = import_tensorflow()
        with tf.Graph().as_default() as self.graph, tf.device("/cpu:0"):
            tf.import_graph_def(graph_def, name="")
            self.ops = _in_order(self.graph.get_operations())
            fills = [_fill_table(tf, name, *entries) for name, entries in (tables or {}).items()]
        self.functions = graph_def.library.function
        self.input_spellings, self.output_spellings = [list(inputs)], [list(outputs)]
        self.inputs = [spec_of(name, self.tensor(name)) for name in inputs]
        config = tf.compat.v1.ConfigProto()
        config.graph_options.rewrite_options.disable_meta_optimizer = True  # it would run again for every question
        self._session = tf.compat.v1.Session(graph=self.graph, config=config)
        self._session.run(fills)
        self._shapes: dict[str, str] = {}

    def tensor(self, name: str) -> Tensor:
        return self.graph.get_tensor_by_name(name)

    def has_body(self, name: str) -> bool:
        return any(attribute.type in ("func", "list(func)") for attribute in self.tensor(name).op.op_def.attr)

    def run(self, arrays: Sequence[Array], seconds: float | None) -> list[Array]:
        return list(self.read(self.output_spellings[0], self.feeds(arrays), seconds).values())

    def feeds(self, arrays: Sequence[Array]) -> dict[str, Array]:
        return dict(zip(self.input_spellings[0], arrays))

    def read(self, names: Sequence[str], feeds: Mapping[str, Array], seconds: float | None = None) -> dict[str, Array]:
        options = self._tf.compat.v1.RunOptions(timeout_in_ms=int(1000 * (seconds or 0)))
        try:
            return dict(zip(names, map(as_array, self._session.run(list(names), dict(feeds), options))))
        except self._tf.errors.OpError as error:
            raise Rejected(cause_of(error)) from None

    def shapes(self, names: Sequence[str], feeds: Mapping[str, Array]) -> dict[str, list[int]]:
        """The shapes of these tensors, read without holding any of them."""
        with self.graph.as_default():
            for name in set(names).difference(self._shapes):
                self._shapes[name] = self._tf.raw_ops.Shape(input=self.tensor(name), name=SHAPE_PROBE).name
        shapes = self.read([self._shapes[name] for name in names], feeds)
        return {name: shapes[self._shapes[name]].tolist() for name in names}

    def has_window_past_input(self, arrays: Sequence[Array]) -> bool:
        """Whether a VALID window is larger than its input. TensorFlow then gives an empty or an arbitrary shape."""
        ops = [op for op in self.ops if op.type in _WINDOWED and op.get_attr("padding") == b"VALID"]
        try:
            return self._is_any_past_input(ops, arrays)
        except Rejected:  # by an op after the first such window
            return any(self._is_any_past_input([op], arrays) for op in ops)

    def _is_any_past_input(self, ops: list[Any], arrays: Sequence[Array]) -> bool:
        shapes = self.shapes([tensor.name for op in ops for tensor in op.inputs], self.feeds(arrays))
        return any(_is_past_input(op, *(shapes[tensor.name] for tensor in op.inputs)) for op in ops)


def _is_past_input(op: Any, given: list[int], kernel: list[int] | None = None) -> bool:
    spatial = slice(2, None) if op.get_attr("data_format").startswith(b"NC") else slice(1, -1)
    if kernel:
        window = [(size - 1) * gap + 1 for size, gap in zip(kernel, op.get_attr("dilations")[spatial])]
    else:
        window = op.get_attr("ksize")[spatial]
    return any(size < needed for size, needed in zip(given[spatial], window))


def _in_order(ops: list[Any]) -> list[Any]:
    """The ops, each after those that it reads, except along the way back of a TensorFlow 1 loop."""
    reads = {op: [tensor.op for tensor in op.inputs if tensor.op.type != "NextIteration"] for op in ops}
    return list(graphlib.TopologicalSorter(reads).static_order())


def _fill_table(tf: Any, shared_name: bytes, keys: Array, values: Array) -> Any:
    keys, values = tf.constant(keys), tf.constant(values)
    table = tf.raw_ops.HashTableV2(key_dtype=keys.dtype, value_dtype=values.dtype, shared_name=shared_name)
    return tf.raw_ops.LookupTableImportV2(table_handle=table, keys=keys, values=values)
