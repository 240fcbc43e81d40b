"""Reads inner tensors of a model, by running a copy that is cut off after them."""

import uuid
from collections.abc import Iterable
from pathlib import Path

import onnx

from .._graph.index import Index, Value
from .._graph.sizing import feeding
from .runtime import Runtime
from .signature import Array, Inputs


class Probes:
    """Reads the inner tensors of one model."""

    def __init__(self, model: onnx.ModelProto, index: Index, runtime: Runtime) -> None:
        """The model's external data must lie in the runtime's scratch folder."""
        self._model, self._index, self._runtime = model, index, runtime
        self._kept: dict[tuple[Value, ...], Path] = {}

    def read(self, values: Iterable[Value], feeds: Inputs, seconds: float, again: bool = False) -> dict[Value, Array]:
        """Values of the main graph, with the optimizers off, since asking for a tensor changes what they do."""
        if not (wanted := tuple(dict.fromkeys(values))):
            return {}
        if not (path := self._kept.get(wanted, self._runtime.scratch / f"{uuid.uuid4()}.onnx")).exists():
            path.write_bytes(self._cut_after(list(wanted)).SerializeToString())
        try:
            return dict(zip(wanted, self._runtime.run(path, feeds, seconds, optimize=False)))
        finally:
            if again or wanted in self._kept:  # the runtime then keeps it loaded
                self._kept[wanted] = path
            else:
                path.unlink()

    def run_up_to(self, values: list[Value], feeds: Inputs, seconds: float) -> None:
        """Computes all of them, and reads only those from which no other follows."""
        operands = (x for value in values if value.producer for x in value.producer.inputs)
        earlier = feeding(self._index, {}, operands, or_shapes=True)
        self.read((value for value in values if value not in earlier), feeds, seconds)

    def _cut_after(self, wanted: list[Value]) -> onnx.ModelProto:
        needed = feeding(self._index, {}, wanted, or_shapes=True)
        model, names = self._model, {value.name for value in needed}
        cut = onnx.ModelProto(ir_version=model.ir_version, opset_import=model.opset_import, functions=model.functions)
        names.update(value.name for value in model.graph.input)
        cut.graph.name = "probe"
        cut.graph.input.extend(model.graph.input)
        cut.graph.initializer.extend(tensor for tensor in model.graph.initializer if tensor.name in names)
        cut.graph.node.extend(node.proto for node in self._index.main.nodes if needed.intersection(node.outputs))
        cut.graph.output.extend(onnx.ValueInfoProto(name=value.name) for value in wanted)
        return cut
