"""Opens each kind of model that tf2onnx converts."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import onnx

from .._about import Error, summary
from .._trial.runtime import Runtime
from .._trial.signature import onnx_inputs
from . import tfjs
from .frozen import Frozen
from .function import load_saved_model, trace
from .lite import Lite
from .reference import Reference, import_tensorflow

_KINDS_BY_SUFFIX = {".tflite": "tflite", ".pb": "graphdef", ".meta": "checkpoint", ".json": "tfjs"}
_KINDS_BY_SUFFIX |= dict.fromkeys((".keras", ".h5", ".hdf5"), "keras")


@dataclass(frozen=True)
class ModelFile:
    """A model on disk."""

    kind: str  # as tf2onnx's option is named: saved_model, graphdef, checkpoint, keras, tflite or tfjs
    path: str
    was_renamed: bool = False  # its export was given other input or output names
    has_fixed_shapes: bool = False  # or sizes that the model leaves open
    inputs: Sequence[str] | None = None  # of a graphdef or checkpoint; by default, those of the ONNX model
    outputs: Sequence[str] | None = None


def open_reference(
    runtime: Runtime, model: Any, exported: onnx.GraphProto, signature_def: str | None, tag: str | None
) -> Reference:
    if isinstance(model, (str, os.PathLike)):
        kind = "saved_model" if os.path.isdir(model) else _KINDS_BY_SUFFIX.get(Path(model).suffix.lower())
        model = ModelFile(kind or "saved_model", os.fspath(model))
    if isinstance(model, ModelFile):
        check(model)
    import_tensorflow()
    try:
        if isinstance(model, ModelFile):
            reference = _load(runtime, model, exported, signature_def, tag)
            reference.has_fixed_shapes = model.has_fixed_shapes
            return reference
        return trace(runtime, model, onnx_inputs(exported))
    except Error:
        raise
    except Exception as error:  # TensorFlow has no common class for a bad file or a failed trace
        cause = str(error).rpartition("Error: ")[2] or error  # a failed trace begins with its stack
        raise Error(f"TensorFlow cannot load {getattr(model, 'path', model)}: {summary(cause)}") from None


def check(source: ModelFile) -> None:
    path = Path(source.path)
    if source.kind == "saved_model":
        if not any((path / f"saved_model.{suffix}").is_file() for suffix in ("pb", "pbtxt")):
            raise Error(f"{path} is not a SavedModel: that is a folder which holds saved_model.pb")
    elif not (path.is_file() or (source.kind == "keras" and path.is_dir())):
        raise Error(f"{path} is not a {source.kind} model: there is no such file")
    elif source.kind == "checkpoint" and path.suffix != ".meta":
        raise Error(f"{path} is not a checkpoint's .meta file")


def _load(
    runtime: Runtime, source: ModelFile, exported: onnx.GraphProto, signature_def: str | None, tag: str | None
) -> Reference:
    specs = onnx_inputs(exported)
    if source.kind == "saved_model":
        saved = load_saved_model(runtime, source.path, signature_def, tag)
        saved.pairs_by_position = source.was_renamed
        return saved
    if source.kind == "tflite":
        return Lite(runtime, source.path)
    if source.kind == "keras":
        traced = trace(runtime, import_tensorflow().keras.models.load_model(source.path, compile=False), specs)
        onnx_names = {spec.name.replace(":", "_"): spec.name for spec in specs}
        traced.inputs = [replace(spec, name=onnx_names.get(spec.name, spec.name)) for spec in traced.inputs]
        return traced
    if source.kind == "tfjs":
        graph_def, inputs, outputs, names = tfjs.read(source.path)
        (frozen := Frozen(runtime, graph_def, inputs, outputs)).load()
        frozen.input_spellings.append([names.get(name, name) for name in inputs])
        frozen.output_spellings.append([names.get(name, name) for name in outputs])
        frozen.inputs = [replace(spec, name=names.get(spec.name, spec.name)) for spec in frozen.inputs]
        return frozen
    from tf2onnx import tf_loader

    load = tf_loader.from_graphdef if source.kind == "graphdef" else tf_loader.from_checkpoint
    inputs = _tensor_names(source.inputs or [spec.name for spec in specs])
    outputs = _tensor_names(source.outputs or [output.name for output in exported.output])
    (frozen := Frozen(runtime, *load(source.path, inputs, outputs))).load()
    return frozen


def _tensor_names(names: Sequence[str]) -> list[str]:
    return [name if ":" in name else f"{name}:0" for name in names]
