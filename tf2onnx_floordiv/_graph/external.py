"""A model's external data. The model may come from anywhere, so nothing outside its folder is read."""

import filecmp
import itertools
import math
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import onnx
from onnx import TensorProto

from .._about import Error
from .files import graphs_in, regular_size
from .index import INTEGER_DTYPES

_MAX_CONSTANT_ELEMENTS = 1024


class Extent(NamedTuple):
    """The bytes of one tensor in a data file."""

    file: Path
    offset: int
    length: int

    def read(self) -> bytes:
        try:
            with self.file.open("rb") as file:
                file.seek(self.offset)
                return file.read(self.length)
        except OSError as error:
            raise Error(f"cannot read the external data {self.file}: {error.strerror}") from None


def external_tensors(model: onnx.ModelProto) -> list[TensorProto]:
    graphs = [graph for graph, _ in graphs_in(model.graph)]
    nodes = (node for holder in (*graphs, *model.functions) for node in holder.node)
    tensors = [tensor for graph in graphs for tensor in graph.initializer]
    tensors += (a.t for node in nodes for a in node.attribute if a.HasField("t"))
    return [tensor for tensor in tensors if tensor.data_location == TensorProto.EXTERNAL]


def extent_of(tensor: TensorProto, path: Path) -> Extent:
    """Where the data of a tensor of the model at `path` lies. Older onnx packages check none of this."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    subject = f"the external data {location!r} of {path}"
    try:
        folder = Path(os.path.realpath(path.parent))
        file = Path(os.path.realpath(folder / location))
        offset, length = int(entries.get("offset", 0)), int(entries["length"]) if "length" in entries else None
    except (TypeError, ValueError):
        raise Error(f"{subject} has a malformed location, offset or length") from None
    if folder not in file.parents:
        raise Error(f"{subject} lies outside the model's folder")
    if not os.path.exists(file):
        raise Error(f"{subject} is not beside it")
    size = regular_size(file)
    if not 0 <= offset <= offset + (length or 0) <= size:
        raise Error(f"{subject} is cut short, at tensor {tensor.name!r}")
    return Extent(file, offset, size - offset if length is None else length)


def data_files(model: onnx.ModelProto, path: Path) -> set[Path]:
    """Raises Error unless all of the data is there."""
    return {extent_of(tensor, path).file for tensor in external_tensors(model)}


def gather_external(model: onnx.ModelProto, path: Path, data_file: Path) -> bool:
    """Copy all external data of the model at `path` into one file, to which it then refers. False if it has none."""
    if not (tensors := external_tensors(model)):
        return False
    with data_file.open("wb") as file:
        for tensor in tensors:
            offset, length = file.tell(), file.write(extent_of(tensor, path).read())
            del tensor.external_data[:]
            for key, value in {"location": data_file.name, "offset": offset, "length": length}.items():
                tensor.external_data.add(key=key, value=str(value))
    return True


def spare_data_file(model: onnx.ModelProto, gathered: Path, folder: Path) -> Path:
    """Renames a gathered file, so that in `folder` it replaces no other model's weights. Returns its new path."""
    for number in itertools.count():
        renamed = gathered.with_suffix(f".{number}{gathered.suffix}") if number else gathered
        rival = folder / renamed.name
        if not os.path.lexists(rival) or (rival.is_file() and filecmp.cmp(rival, gathered, shallow=False)):
            break
    for entry in (entry for tensor in external_tensors(model) for entry in tensor.external_data):
        entry.value = renamed.name if entry.key == "location" else entry.value
    return gathered.rename(renamed)


def inline_small_integers(model: onnx.ModelProto, path: Path) -> None:
    """Reads in the divisors and indices that are stored with the weights. One that cannot be read stays unknown."""
    for tensor in external_tensors(model):
        if tensor.data_type in INTEGER_DTYPES and (count := math.prod(tensor.dims)) <= _MAX_CONSTANT_ELEMENTS:
            with suppress(Error):
                if (extent := extent_of(tensor, path)).length == count * INTEGER_DTYPES[tensor.data_type].itemsize:
                    tensor.raw_data = extent.read()
                    tensor.ClearField("data_location")
                    tensor.ClearField("external_data")
