"""Reads ONNX files without their external weights, and writes files whole or not at all."""

from __future__ import annotations

import math
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Union

import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, external_data_helper

from .._about import NAME, Error, summary
from .index import INTEGERS

StrPath = Union[str, "os.PathLike[str]"]
MAX_NESTING = 30  # protobuf itself gives up a level or two later
_MAX_FILE_BYTES = 2**31
_MAX_CONSTANT_ELEMENTS = 1024
_TOO_DEEP = f"nests graphs more than {MAX_NESTING} deep"


def read_model(path: Path) -> onnx.ModelProto:
    try:
        if path.stat().st_size >= _MAX_FILE_BYTES:
            raise Error(f"{path} is not an ONNX model: those are smaller than 2 GiB")
        content = path.read_bytes()
        if content.startswith(b"PK\3\4"):
            raise Error(f"{path} is a zip file, not an ONNX model: if --large_model wrote it, unzip it first")
        model: onnx.ModelProto = onnx.ModelProto.FromString(content)
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from None
    except DecodeError:
        raise Error(f"{path} is not an ONNX model, is cut short, or {_TOO_DEEP}") from None
    if not model.graph.output or not opset_of(model):
        raise Error(f"{path} is {'not an ONNX model, or is cut short' if content else 'empty'}")
    if any(depth > MAX_NESTING for _, depth in _graphs(model.graph)):
        raise Error(f"{path} {_TOO_DEEP}")
    return model


def opset_of(model: onnx.ModelProto) -> int:
    return next((opset.version for opset in model.opset_import if opset.domain in ("", "ai.onnx")), 0)


def stamp_of(model: onnx.ModelProto, key: str = NAME) -> str | None:
    return next((entry.value for entry in model.metadata_props if entry.key == key), None)


def _graphs(main: onnx.GraphProto) -> Iterator[tuple[onnx.GraphProto, int]]:
    pending = [(main, 0)]
    while pending:
        graph, depth = pending.pop()
        yield graph, depth
        pending += [(a.g, depth + 1) for node in graph.node for a in node.attribute if a.HasField("g")]


def external_tensors(model: onnx.ModelProto) -> list[TensorProto]:
    tensors: list[TensorProto] = []
    for graph, _ in _graphs(model.graph):
        tensors += [*graph.initializer, *(a.t for node in graph.node for a in node.attribute if a.HasField("t"))]
    return [tensor for tensor in tensors if tensor.data_location == TensorProto.EXTERNAL]


def data_files(model: onnx.ModelProto, path: Path) -> set[Path]:
    entries = (entry for tensor in external_tensors(model) for entry in tensor.external_data)
    return {path.parent / entry.value for entry in entries if entry.key == "location"}


def read_external(tensor: TensorProto, path: Path) -> bytes:
    """The data of one tensor of the model at `path`."""
    copy = TensorProto()
    copy.CopyFrom(tensor)
    try:
        external_data_helper.load_external_data_for_tensor(copy, str(path.absolute().parent))
    except (OSError, ValueError, RuntimeError, onnx.checker.ValidationError) as error:
        raise Error(f"cannot read the external data of {path}: {summary(error)}") from None
    if any(entry.key == "length" and int(entry.value) != len(copy.raw_data) for entry in tensor.external_data):
        raise Error(f"the external data of {path} is cut short, at tensor {tensor.name!r}")
    return bytes(copy.raw_data)


def gather_external(model: onnx.ModelProto, path: Path, data_file: Path) -> bool:
    """Copy all external data of the model at `path` into one file, to which it then refers. False if it has none."""
    if not (tensors := external_tensors(model)):
        return False
    with data_file.open("wb") as file:
        for tensor in tensors:
            offset, length = file.tell(), file.write(read_external(tensor, path))
            del tensor.external_data[:]
            for key, value in {"location": data_file.name, "offset": offset, "length": length}.items():
                tensor.external_data.add(key=key, value=str(value))
    return True


def inline_small_integers(model: onnx.ModelProto, path: Path) -> None:
    """Divisors and indices may be stored with the weights. One that cannot be read stays unknown."""
    for tensor in external_tensors(model):
        if tensor.data_type in INTEGERS and math.prod(tensor.dims) <= _MAX_CONSTANT_ELEMENTS:
            with suppress(Error):
                tensor.raw_data = read_external(tensor, path)
                tensor.ClearField("data_location")
                tensor.ClearField("external_data")


def check_target(target: Path, protected: set[Path]) -> None:
    if os.path.isdir(target) or not os.path.isdir(target.parent):
        raise Error(f"cannot write {target}: it must be a file in a folder that exists")
    if os.path.exists(target) and any(os.path.exists(path) and target.samefile(path) for path in protected):
        raise Error(f"will not overwrite {target}, which is an input: choose another name")


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A path to write in place of `target`. It and its siblings move into place only if the block succeeds."""
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{NAME}") as folder:
            draft = Path(folder, target.name)
            yield draft
            for path in sorted(Path(folder).iterdir(), key=lambda path: path == draft):
                path.replace(target.with_name(path.name))
    except OSError as error:
        raise Error(f"cannot write {target}: {error.strerror}") from None
