"""Finds, by name, the values of an ONNX graph that stand for the tensors of the graph that tf2onnx froze."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from .._graph.index import Index, Node, Value
from .frozen import Frozen, Tensor

_COPIES = ("Identity", "StopGradient", "IdentityN")
# What tf2onnx adds to the name of a node that gives an output, and the prefix that depends on how a model was saved.
_DECORATION = re.compile(r"_raw_output___\d+|(Stateful)?PartitionedCall(_\d+)?/")
_MAX_TRAILING = 3
_MAX_FUSED = 6


class Matching:
    """Pairs TensorFlow's tensors with ONNX's values. A tensor goes by name, and a copy by that of its original."""

    def __init__(self, frozen: Frozen, index: Index, outputs: dict[str, Value]) -> None:
        self._frozen = frozen
        self._order = {tensor.name: i for i, tensor in enumerate(x for op in frozen.ops for x in op.outputs)}
        self._inputs = set(frozen.input_spellings[0])
        self.given = set(self._inputs)  # the model's inputs, and its constants
        self._inner: set[Any] = set()  # ops that cannot be read, in a TensorFlow 1 loop or branch
        for op in frozen.ops:
            if op.type == "Const":
                self.given.add(op.outputs[0].name)
            is_way_out = op.type == "Exit" or (op.type == "Merge" and op.inputs[0].op.type != "Enter")
            if op.type in ("Enter", "Switch") or (not is_way_out and any(x.op in self._inner for x in op.inputs)):
                self._inner.add(op)
        named = dict(self._named(index))
        self._unnamed = set(index.main.nodes) - {value.producer for value in named.values()}
        # For each tensor: the value of its name, and those after it that tf2onnx may have added to finish it.
        self.candidates = {name: self._with_trailing(value) for name, value in named.items()}
        self.candidates |= {self.original(name): [value] for name, value in outputs.items()}

    def original(self, name: str) -> str:
        tensor = self._frozen.tensor(name)
        while tensor.op.type in _COPIES and tensor.name not in self._inputs:
            tensor = tensor.op.inputs[tensor.value_index]
        return str(tensor.name)

    def operands(self, name: str) -> list[str]:
        tensors = () if name in self.given else self._frozen.tensor(name).op.inputs
        return [self.original(tensor.name) for tensor in tensors]

    def is_readable(self, name: str) -> bool:
        tensor = self._frozen.tensor(name)
        # Under the name of a complex tensor, an export has only its real part.
        return tensor.dtype.is_numpy_compatible and not tensor.dtype.is_complex and tensor.op not in self._inner

    def fused_after(self, name: str) -> list[str]:
        """The tensors whose ops may have been folded into this one's node, as a bias is into a convolution."""
        tensor = self._frozen.tensor(name)
        fused: list[str] = []
        while tensor.dtype.is_floating and len(fused) < _MAX_FUSED and (reader := _sole_reader(tensor)):
            tensor = reader.outputs[0]
            if reader.type not in _COPIES:
                if tensor.name in self.candidates or not self.is_readable(tensor.name):
                    break
                fused.append(tensor.name)
        return fused

    def history(self, names: Collection[str], stop_at: Collection[str] = ()) -> list[str]:
        """These tensors and all that they are computed from, in the order of the graph."""
        found, pending = set(), list(names)
        while pending:
            name = pending.pop()
            if name not in found and name not in stop_at and name not in self.given:
                found.add(name)
                pending += self.operands(name)
        return sorted(found, key=self._order.__getitem__)

    def _named(self, index: Index) -> Iterator[tuple[str, Value]]:
        """Each tensor with its value: the one that has its name, or else its node's name."""
        by_name: defaultdict[str, list[Value]] = defaultdict(list)
        nodes = [node for node in index.main.nodes if node.op_type != "Constant"]
        for node in nodes:
            for value in node.outputs:
                by_name[value.name].append(value)
                by_name[_DECORATION.sub("", value.name)].append(value)
        for node in nodes:
            for position, value in enumerate(node.outputs):
                by_name[f"{_DECORATION.sub('', node.name)}:{position}"].append(value)
        for op in self._frozen.ops:
            for name in (tensor.name for tensor in op.outputs if op.type not in _COPIES):
                values = by_name[name] or list(dict.fromkeys(by_name[_DECORATION.sub("", name)]))
                if values and name not in self.given and self.is_readable(name):
                    yield name, values[0]

    def _with_trailing(self, value: Value) -> list[Value]:
        chain = [value]
        while len(chain) <= _MAX_TRAILING:
            readers: list[Node] = list(dict.fromkeys(chain[-1].consumers))
            if len(readers) != 1 or readers[0] not in self._unnamed:
                break
            chain.append(readers[0].outputs[0])
        return chain


def _sole_reader(tensor: Tensor) -> Any:
    readers = tensor.consumers()
    return readers[0] if len(readers) == 1 and readers[0].outputs else None
