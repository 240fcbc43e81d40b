"""Reads a TF.js graph model as a TensorFlow graph, which can then be exported and run like any other."""

from __future__ import annotations

import base64
import gzip
import io
import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._about import Error, summary
from .reference import import_tensorflow

PRELU = "_prelu"  # marks the SelectV2 that ends what was one
_FUSED = re.compile("_?Fused(Conv2D|MatMul|DepthwiseConv2dNative)")
_FURTHER_OPERANDS = {"BiasAdd": 1, "Add": 1, "Prelu": 1, "FusedBatchNorm": 4}
_PLACEHOLDERS = ("Placeholder", "PlaceholderWithDefault", "PlaceholderV2")


class Model(NamedTuple):
    """A graph, with the inputs, outputs and names that tf2onnx gives it by default."""

    graph_def: Any
    inputs: list[str]
    outputs: list[str]
    names: dict[str, str]  # those of its signature, by tensor


def read(path: str) -> Model:
    from google.protobuf import json_format

    try:
        model = json.loads(_content(Path(path)), object_hook=_with_base64)
        if "node" not in model["modelTopology"]:
            raise Error(f"{path} is a TF.js layers model: make a graph model of it with tensorflowjs_converter")
        graph_def = import_tensorflow().compat.v1.GraphDef()
        json_format.ParseDict(model["modelTopology"], graph_def, ignore_unknown_fields=True)
        weights = dict(_weights(Path(path).parent, model["weightsManifest"]))
        for holder, nodes in ((None, graph_def.node), *((x, x.node_def) for x in graph_def.library.function)):
            _Nodes(nodes, holder).make_plain(weights)
    except OSError as error:
        raise Error(f"cannot read {error.filename or path}: {error.strerror or summary(error)}") from None
    except (ValueError, LookupError, TypeError, EOFError, json_format.Error) as error:
        raise Error(f"{path} is not a whole TF.js graph model ({type(error).__name__}: {summary(error)})") from None
    signature = model.get("signature") or {}
    inputs, outputs = (
        {_tensor(x["name"]): key for key, x in signature.get(side, {}).items()} for side in ("inputs", "outputs")
    )
    placeholders = [f"{node.name}:0" for node in graph_def.node if node.op in _PLACEHOLDERS]
    return Model(graph_def, placeholders, list(outputs) or list(_unread(graph_def)), inputs | outputs)


def weight_files(path: Path) -> list[Path]:
    with suppress(OSError, ValueError, LookupError, TypeError, EOFError):  # `read` will say so
        groups = json.loads(_content(path))["weightsManifest"]
        return [path.parent / name for group in groups for name in group["paths"]]
    return []


def _content(path: Path) -> bytes:
    content = path.read_bytes()
    return gzip.decompress(content) if content.startswith(b"\x1f\x8b\x08") else content  # as TensorFlow Hub serves it


def _with_base64(entry: dict[str, Any]) -> dict[str, Any]:
    """Old converters wrote a string as a list of bytes."""

    def encoded(x: Any) -> Any:
        if not isinstance(x, list):
            return x
        return base64.b64encode(bytes(x)).decode() if x and isinstance(x[0], int) else list(map(encoded, x))

    return entry | {"s": encoded(entry["s"])} if "s" in entry else entry


def _weights(folder: Path, manifest: list[Any]) -> Iterator[tuple[str, Any]]:
    for group in manifest:
        data = io.BytesIO(b"".join(_content(folder / name) for name in group["paths"]))
        for weight in group["weights"]:
            count, packing = math.prod(weight["shape"]), weight.get("quantization", {})
            if weight["dtype"] == "string":
                array = np.array([data.read(int.from_bytes(data.read(4), "little")) for _ in range(count)], object)
            else:
                stored = np.dtype(packing.get("dtype", weight["dtype"]))
                array = np.frombuffer(data.read(count * stored.itemsize), stored, count)
            if "scale" in packing:
                array = array * np.float64(packing["scale"]) + packing["min"]
                array = array if weight["dtype"] == "float32" else np.floor(array + 0.5)
            yield weight["name"], array.reshape(weight["shape"])
        if data.read(1):
            raise ValueError("its weight files are longer than it says")


def _tensor(name: str) -> str:
    return name if ":" in name else f"{name}:0"


def _unread(graph_def: Any) -> Iterator[str]:
    tf = import_tensorflow()
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    ends = (op for op in graph.get_operations() if not any(x.consumers() for x in op.outputs))
    return (tensor.name for op in ends for tensor in op.outputs)


class _Nodes:
    """Those of the main graph or of one function, as they become plain TensorFlow."""

    def __init__(self, nodes: Any, function: Any) -> None:
        from tensorflow.python.framework import op_def_registry

        self._nodes, self._function, self._definition = nodes, function, op_def_registry.get

    def make_plain(self, weights: dict[str, Any]) -> None:
        tf, prefix = import_tensorflow(), f"{self._function.signature.name}/" if self._function else ""
        names, replaced = {node.name for node in self._nodes}, set()
        for node in list(self._nodes):
            node.device = ""
            if node.op == "Const":
                dtype = tf.as_dtype(node.attr["dtype"].type)  # an int64 is stored as an int32
                array = weights[node.name].astype(dtype.as_numpy_dtype)
                node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(array, dtype))
            elif node.op == "Prelu" or _FUSED.fullmatch(node.op):
                self._take_apart(node)
                replaced.add(node.name)
            self._drop_unknown_attributes(node)

        def mended(reference: str) -> str:
            name, colon, rest = reference.lstrip("^").partition(":")
            name = prefix + name if name not in names and prefix + name in names else name  # the converter's slip
            return "^" * reference.startswith("^") + name + colon + ("output:0" if name in replaced else rest)

        for node in self._nodes if self._function else ():
            node.input[:] = map(mended, list(node.input))
        for key in self._function.ret if self._function else ():
            self._function.ret[key] = mended(self._function.ret[key])

    def _take_apart(self, node: Any) -> None:
        """The node itself becomes an Identity of its last step."""
        operands = [name for name in node.input if not name.startswith("^")]
        node.attr["T"].type = node.attr["T"].type or import_tensorflow().float32.as_datatype_enum
        if fused := _FUSED.fullmatch(node.op):
            result, rest = self._step(node, fused[1], operands[:2]), operands[2:]
            steps = [op.decode() for op in node.attr["fused_ops"].list.s if op != b"NoOp"]
        else:
            result, rest, steps = operands[0], operands[1:], ["Prelu"]
        for op in steps:
            further, rest = rest[: _FURTHER_OPERANDS.get(op, 0)], rest[_FURTHER_OPERANDS.get(op, 0) :]
            result = self._prelu(node, result, *further) if op == "Prelu" else self._step(node, op, [result, *further])
        node.op, node.input[:] = "Identity", [result]

    def _prelu(self, node: Any, x: str, slope: str) -> str:
        is_positive = self._step(node, "Greater", [x, self._step(node, "ZerosLike", [x])])
        result = self._step(node, "SelectV2", [is_positive, x, self._step(node, "Mul", [x, slope])])
        self._nodes[-1].attr[PRELU].b = True
        return result

    def _step(self, fused: Any, op: str, inputs: list[str]) -> str:
        """Adds a node, which takes what it knows of the fused one's attributes."""
        step = self._nodes.add(name=f"{fused.name}/fused_{op}", op=op, input=inputs)
        for name in (name for name in fused.attr if not name.startswith("_")):
            step.attr[name.removeprefix("leakyrelu_")].CopyFrom(fused.attr[name])
        if op == "FusedBatchNorm":
            step.attr["is_training"].b = False
        self._drop_unknown_attributes(step)
        return str(f"{step.name}:{self._definition(op).output_arg[0].name}:0" if self._function else step.name)

    def _drop_unknown_attributes(self, node: Any) -> None:
        if (definition := self._definition(node.op)) is None:
            raise Error(f"node {node.name!r} of the TF.js model is a {node.op}, which this TensorFlow does not have")
        for name in set(node.attr).difference([PRELU], (attribute.name for attribute in definition.attr)):
            del node.attr[name]
