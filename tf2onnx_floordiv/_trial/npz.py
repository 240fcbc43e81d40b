"""Inputs stored as .npz: one array for each input, under its name."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .._about import Error, summary
from .._graph.files import regular_size, staged
from .signature import Array, Inputs, Spec, as_held, show_shape


def read_npz(path: Path) -> Inputs:
    regular_size(path)
    try:
        with zipfile.ZipFile(path) as archive:
            return {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
                for name in archive.namelist()
            }
    except Exception as error:  # a damaged archive can raise almost anything
        raise Error(f"cannot read {path} as an .npz of plain arrays: {summary(error)}") from None


def write_npz(path: Path, inputs: Inputs) -> None:
    # np.savez would take an input named "file" for its own argument.
    with staged(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, array in inputs.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def conform(given: Mapping[str, Any], specs: list[Spec]) -> Inputs:
    """The user's arrays in the model's own types, where no value is lost."""
    names = [spec.name for spec in specs]
    if set(given) != set(names):
        raise Error(f"the given inputs are named {sorted(given)}, but the model takes {names}")
    return {spec.name: _convert(np.asarray(given[spec.name]), spec) for spec in specs}


def _convert(array: Array, spec: Spec) -> Array:
    if not spec.admits(array.shape):
        raise Error(f"input {spec.name!r} has shape {show_shape(array.shape)}, but must be {show_shape(spec.shape)}")
    if spec.dtype.kind == "O" and array.dtype.kind in "USO":
        return np.asarray(np.char.decode(array, "utf-8", "replace")) if array.dtype.kind == "S" else array.astype(str)
    if spec.dtype.kind == "O" or array.dtype.kind not in "biuf":
        raise Error(f"input {spec.name!r} is {array.dtype}, but the model takes {spec.dtype}")
    with np.errstate(all="ignore"):
        converted = array.astype(spec.dtype)
        if spec.dtype.kind == "f":
            fits = np.isfinite(converted) == np.isfinite(array)
        else:
            fits = (converted.astype(array.dtype) == array) & ((converted < 0) == (array < 0))
    if not np.all(fits):
        raise Error(f"input {spec.name!r} holds a value that does not fit {spec.dtype}")
    return as_held(converted, spec)
