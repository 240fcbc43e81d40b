"""Reads ONNX files without their external weights, and writes files whole or not at all."""

from __future__ import annotations

import glob
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Union

import onnx
from google.protobuf.message import DecodeError

from .._about import NAME, REPAIRED_KEY, SKIPPED_KEY, Error

StrPath = Union[str, "os.PathLike[str]"]
OPSET = onnx.helper.make_opsetid(NAME, 1)  # for extra_opset
MAX_NESTING = 30  # protobuf itself gives up a level or two later
MAX_FILE_BYTES = 2**31 - 1  # protobuf's limit
_OUR_KEYS = (NAME, SKIPPED_KEY, REPAIRED_KEY)
_DRAFT = f".{NAME}"  # how the folder begins in which a file is written
_TOO_DEEP = f"nests graphs more than {MAX_NESTING} deep"


def regular_size(path: Path) -> int:
    """The size of a regular file. Anything else is an Error, since reading a pipe might never end."""
    try:
        status = path.stat()
    except (OSError, ValueError) as error:
        raise Error(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    if not stat.S_ISREG(status.st_mode):
        raise Error(f"cannot read {path}: it is not a regular file")
    return status.st_size


def files_named(given: StrPath, suffix: str) -> list[str]:
    """The path itself, or the files with this suffix in and below a folder, or what a wildcard matches."""
    path = os.fspath(given)
    if os.path.isdir(path):
        below = _files_below(path)
        found = [name for name in below if name.lower().endswith(suffix)]
    elif os.path.lexists(path) or glob.escape(path) == path:
        return [path]
    else:
        found = [name for match in glob.glob(path, recursive=True) for name in files_named(match, suffix)]
    if not found:
        raise Error(f"cannot read {path}: it {'holds' if os.path.isdir(path) else 'matches'} no {suffix} file")
    return sorted(set(found))


def _files_below(top: str) -> Iterator[str]:
    """It follows links, but enters no folder twice, none above `top`, and none that holds a draft of ours."""
    seen = {os.path.realpath(top)}
    for folder, folders, names in os.walk(top, onerror=_refuse_folder, followlinks=True):
        for name in sorted(folders, key=lambda name: os.path.islink(os.path.join(folder, name))):
            real = os.path.realpath(os.path.join(folder, name))
            if real in seen or name.startswith(_DRAFT) or Path(real) in Path(os.path.realpath(top)).parents:
                folders.remove(name)
            seen.add(real)
        # macOS leaves a file ._name beside each one that it copies.
        yield from (os.path.join(folder, name) for name in names if name[:2] != "._")


def _refuse_folder(error: OSError) -> None:
    raise Error(f"cannot read {error.filename}: {error.strerror}")


def read_model(path: Path) -> onnx.ModelProto:
    if regular_size(path) > MAX_FILE_BYTES:
        raise Error(f"{path} is not an ONNX model: those are smaller than 2 GiB")
    try:
        content = path.read_bytes()
        if content.startswith(b"PK\3\4"):
            if b"model.weights." in content:
                raise Error(f"{path} is a Keras model, not an ONNX model: give the file that you exported from it")
            raise Error(f"{path} is a zip file, not an ONNX model: if --large_model wrote it, unzip it first")
        model: onnx.ModelProto = onnx.ModelProto.FromString(content)
        if not model.graph.output or not model.opset_import:
            raise Error(f"{path} is {'not an ONNX model, or is cut short' if content else 'empty'}")
        for graph, depth in graphs_in(model.graph):
            if depth > MAX_NESTING:
                raise Error(f"{path} {_TOO_DEEP}")
            "".join(_names(graph))  # protobuf hands over as bytes what is not text
        "".join([model.producer_name, *(entry.value for entry in model.metadata_props if entry.key in _OUR_KEYS)])
        "".join(opset.domain for opset in model.opset_import)
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from None
    except DecodeError:
        raise Error(f"{path} is not an ONNX model, is cut short, or {_TOO_DEEP}") from None
    except (TypeError, UnicodeDecodeError):
        raise Error(f"{path} is damaged: it holds a name or a stamp that is not UTF-8") from None
    return model


def _names(graph: onnx.GraphProto) -> Iterator[str]:
    """The names that a graph defines. One that is only read is never shown."""
    for node in graph.node:
        yield from (node.name, node.domain, node.op_type, *node.output)
    for entries in (graph.input, graph.output, graph.initializer):
        yield from (entry.name for entry in entries)


def opset_of(model: onnx.ModelProto) -> int:
    return next((opset.version for opset in model.opset_import if opset.domain in ("", "ai.onnx")), 0)


def is_our_domain(domain: str) -> bool:
    """As a user may have typed it after --extra_opset."""
    return domain.strip().lower().replace("-", "_") == NAME


def stamp_of(model: onnx.ModelProto, key: str = NAME) -> str | None:
    return next((entry.value for entry in model.metadata_props if entry.key == key), None)


def graphs_in(main: onnx.GraphProto) -> Iterator[tuple[onnx.GraphProto, int]]:
    pending = [(main, 0)]
    while pending:
        graph, depth = pending.pop()
        yield graph, depth
        pending += [(a.g, depth + 1) for node in graph.node for a in node.attribute if a.HasField("g")]


def check_target(target: StrPath, protected: set[Path]) -> None:
    """Raises Error unless the target is new, or an ordinary, writable file that is none of the protected ones."""
    path = Path(target)
    if os.path.basename(target) in ("", ".", "..") or os.path.isdir(path) or not os.path.isdir(path.parent):
        raise Error(f"cannot write {target}: it must be a file in a folder that exists")
    if not os.path.lexists(path):
        return
    if os.path.exists(path) and any(os.path.exists(other) and path.samefile(other) for other in protected):
        raise Error(f"will not overwrite {target}, which is an input: choose another name")
    mode = path.lstat().st_mode
    if not stat.S_ISREG(mode):
        raise Error(f"will not replace {target}, which is a link, a pipe or a device: choose another name")
    if not (mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        raise Error(f"will not replace {target}, which is read-only: choose another name")


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A path to write in place of `target`. It and its siblings move into place only if the block succeeds.

    A file that is replaced keeps its permissions.
    """
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=_DRAFT) as folder:
            draft = Path(folder, target.name)
            yield draft
            for path in sorted(Path(folder).iterdir(), key=lambda path: path == draft):
                if (replaced := target.with_name(path.name)).exists():
                    shutil.copymode(replaced, path)
                path.replace(replaced)
    except OSError as error:
        raise Error(f"cannot write {target}: {error.strerror}") from None
