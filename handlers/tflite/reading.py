"""Brings a TFLite file into the form that tf2onnx's reader gets right. TensorFlow's own schema reads it first."""

from __future__ import annotations

import re
import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Callable

import numpy as np
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools import flatbuffer_utils
from tf2onnx.tflite import BuiltinOperator, BuiltinOptions, TensorType

from ..._about import Error, summary
from ..checks import trial
from ..checks.faults import Fault, refuse
from ..conversion import current
from .sparse import make_dense

_OPS, _TYPES = schema.BuiltinOperator, schema.TensorType
_STATEFUL = re.compile("VAR_HANDLE|_VARIABLE|CALL_ONCE")
_FROM_THE_SOURCE = "export the TensorFlow model that this file was made from"
_MEDIAPIPES_CONVOLUTION = "Convolution2DTransposeBias"
_OFFSET_VERSION = 8  # of a STRIDED_SLICE whose end counts from its begin


def _names_in(enum: Any) -> dict[int, str]:
    return {number: name for name, number in vars(enum).items() if not name.startswith("_")}


_OP_NAMES, _TYPE_NAMES = _names_in(BuiltinOperator.BuiltinOperator) | _names_in(_OPS), _names_in(_TYPES)


def read(stock: Callable[..., Any], tflite_path: str, *args: Any, **kwargs: Any) -> Any:
    trial.keep_tflite(tflite_path)
    model = _Model(tflite_path)
    refuse(model.faults(), (), (), can_be_written=False)
    with tempfile.TemporaryDirectory() as folder:
        if model.make_plain():
            flatbuffer_utils.write_model(model.root, tflite_path := str(Path(folder, "model.tflite")))
        try:
            main, called = stock(tflite_path, *args, **kwargs)
        except (TypeError, ValueError, LookupError, struct.error) as error:
            raise Error(f"tf2onnx cannot read the TFLite model: {summary(error)}") from None
    for g in (main, *called):
        for name, attributes in model.later_attributes.items():
            if node := g.get_node_by_name(f"{name}_prequant") or g.get_node_by_name(name):
                for item in attributes.items():
                    node.set_attr(*item)
    current().attach(main)
    return main, called


def _is_empty(tensor: Any) -> bool:
    return tensor.shape is not None and 0 in tensor.shape


class _Model:
    """A file, as TensorFlow's objects."""

    def __init__(self, path: str) -> None:
        try:
            if Path(path).read_bytes()[4:8] != b"TFL3":
                raise Error(f"{path} is not a TFLite model")
            self.root = flatbuffer_utils.read_model(path)
        except OSError as error:
            raise Error(f"cannot read {path}: {error.strerror}") from None
        except (struct.error, ValueError, TypeError, IndexError) as error:
            raise Error(f"{path} is damaged or cut short ({summary(error)})") from None
        for _, op in self._operators():
            op.inputs, op.outputs = (list(() if x is None else x) for x in (op.inputs, op.outputs))
        self.later_attributes: dict[str, dict[str, int]] = {}  # that tf2onnx's schema may lack, by node
        self._has_changed = False

    def faults(self) -> Iterator[Fault]:
        given = {id(x): {*x.inputs, *(i for op in x.operators or () for i in op.outputs)} for x in self.root.subgraphs}
        for graph, op in self._operators():
            kind, tensors = self._kind(op), [graph.tensors[i] for i in (*op.outputs, *op.inputs) if i >= 0]
            place = (f"TFL_{kind}", b"".join(x.name or b"" for x in tensors[:1]).decode(errors="replace") or kind)
            unset = (graph.tensors[i] for i in op.inputs if i >= 0 and i not in given[id(graph)])
            if _STATEFUL.search(kind) or any(x.isVariable or not self._has_data(x) for x in unset):
                yield Fault(*place, "it keeps state between calls, and an ONNX model has none", _FROM_THE_SOURCE)
            elif types := {x.type for x in tensors}.difference(_names_in(TensorType.TensorType)):
                yield Fault(*place, f"tf2onnx cannot read the type {_TYPE_NAMES.get(min(types))}", _FROM_THE_SOURCE)

    def make_plain(self) -> bool:
        """Returns whether anything has changed."""
        self._name_apart(self.root.subgraphs, "graph")
        for graph in self.root.subgraphs:
            self._name_apart(graph.tensors or [], "tensor", first=[*graph.inputs, *graph.outputs])
            for tensor in graph.tensors or ():
                self._make_plain_tensor(tensor)
            graph.operators = [op for op in graph.operators or () if self._keeps(graph, op)]
        for code in self.root.operatorCodes:
            self._make_known(code)
        return self._has_changed

    def _has_data(self, tensor: Any) -> bool:
        return self.root.buffers[tensor.buffer].data is not None or _is_empty(tensor)

    def _operators(self) -> Iterator[tuple[Any, Any]]:
        return ((graph, op) for graph in self.root.subgraphs for op in graph.operators or ())

    def _kind(self, op: Any) -> str:
        code = self.root.operatorCodes[op.opcodeIndex]
        number = max(code.builtinCode, code.deprecatedBuiltinCode)
        return str(code.customCode.decode() if number == _OPS.CUSTOM else _OP_NAMES.get(number, f"OPERATOR_{number}"))

    def _name_apart(self, parts: list[Any], stem: str, first: Any = ()) -> None:
        """tf2onnx knows each by its name, which TFLite does not need."""
        taken = {b"", None}
        for number in dict.fromkeys([*first, *range(len(parts))]):
            while parts[number].name in taken and (len(parts) > 1 or stem == "tensor"):
                parts[number].name, self._has_changed = (parts[number].name or stem.encode()) + b"_%d" % number, True
            taken.add(parts[number].name)

    def _make_plain_tensor(self, tensor: Any) -> None:
        if tensor.sparsity:
            self._give_data(tensor, make_dense(tensor, self.root.buffers[tensor.buffer].data))
        scales = tensor.quantization and tensor.quantization.scale
        if scales is not None and (tensor.type in (_TYPES.FLOAT32, _TYPES.FLOAT16) or not np.any(scales)):
            tensor.quantization, self._has_changed = None, True  # TFLite ignores these

    def _give_data(self, tensor: Any, array: Any) -> None:
        (buffer := schema.BufferT()).data = np.frombuffer(array.tobytes(), np.uint8)
        tensor.buffer, tensor.sparsity, self._has_changed = len(self.root.buffers), None, True
        self.root.buffers.append(buffer)

    def _keeps(self, graph: Any, op: Any) -> bool:
        kind, name = self._kind(op), graph.tensors[op.outputs[0]].name.decode() if op.outputs else ""
        if kind == "DENSIFY":
            graph.tensors[op.outputs[0]].buffer = graph.tensors[op.inputs[0]].buffer
        elif kind == _MEDIAPIPES_CONVOLUTION:
            self._as_transposed_convolution(graph, op)
        elif kind == "GELU":
            self.later_attributes[name] = {"approximate": int(getattr(op.builtinOptions, "approximate", 0))}
        elif kind == "STRIDED_SLICE":
            version = self.root.operatorCodes[op.opcodeIndex].version
            is_offset = getattr(op.builtinOptions, "offset", version == _OFFSET_VERSION)
            self.later_attributes[name] = {"offset": int(is_offset)}
        if op.builtinOptionsType not in _names_in(BuiltinOptions.BuiltinOptions):
            op.builtinOptionsType, op.builtinOptions, self._has_changed = 0, None, True
        return kind != "DENSIFY"

    def _as_transposed_convolution(self, graph: Any, op: Any) -> None:
        options, shape, code = schema.TransposeConvOptionsT(), schema.TensorT(), schema.OperatorCodeT()
        padding, options.strideW, options.strideH = struct.unpack_from("<3i", bytes(op.customOptions))
        options.padding = schema.Padding.SAME if padding == 1 else schema.Padding.VALID
        result, (x, kernel, bias) = graph.tensors[op.outputs[0]], op.inputs
        shape.name, shape.shape, shape.type = result.name + b"_shape", [4], _TYPES.INT32
        self._give_data(shape, np.array(result.shape, np.int32))
        code.builtinCode = code.deprecatedBuiltinCode = _OPS.TRANSPOSE_CONV
        op.inputs, op.opcodeIndex = [len(graph.tensors), kernel, x, bias], len(self.root.operatorCodes)
        op.builtinOptionsType, op.builtinOptions = schema.BuiltinOptions.TransposeConvOptions, options
        op.customOptions, code.version = None, 3
        graph.tensors.append(shape)
        self.root.operatorCodes.append(code)

    def _make_known(self, code: Any) -> None:
        """An operator that is newer than tf2onnx's schema becomes a custom one of that name."""
        number = max(code.builtinCode, code.deprecatedBuiltinCode)
        if number not in _names_in(BuiltinOperator.BuiltinOperator):
            code.customCode = _OP_NAMES.get(number, f"OPERATOR_{number}").encode()
            code.builtinCode = code.deprecatedBuiltinCode = _OPS.CUSTOM
            self._has_changed = True
