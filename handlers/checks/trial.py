"""Runs each export beside its source, in child processes, before it leaves."""

from __future__ import annotations

import re
import shutil
import tempfile
import time
import weakref
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import onnx

from ..._about import Error, Refusal, summary
from ..._graph.index import INTEGER_DTYPES
from ..._switch import TRIAL
from ..._trial import progress
from ..._trial.child import Limits, OutOfTime, scratch_prefix, start_early
from ..._trial.runtime import ONNX_RUNTIME, Runtime
from ..._trial.signature import onnx_inputs
from ..._verify.frozen import Frozen
from ..._verify.lite import Lite
from ..._verify.reference import TENSORFLOW, Reference
from ..._verify.trial import Export, Failed, Unjudged, run_trial
from ..conversion import current
from ..loading import weights

_SECONDS, _BYTES_FOR_ONE_MORE_SECOND = 30, 2**24
_BYTES = 2**31  # by which one run may grow, beyond the weights
_SECONDS_BETWEEN_LINES = 10
# These do not check their integers. On inconsistent ones, TensorFlow and TFLite give garbage.
_TRUSTING = re.compile("Sparse(?!Softmax|Segment)|Ragged|Bincount|BackpropInput|ToBatch|BatchToSpace|MirrorPad")
_KEEPING = ("Identity", "Cast", "Reshape", "Squeeze", "Unsqueeze")
_REFUSED = "the export is refused, since a run in ONNX Runtime shows that it would not give TensorFlow's answers:"


@dataclass(eq=False)
class Source:
    """What an export is made from, and how the names of the two relate."""

    graph_def: Any = None  # its weights are files, which TensorFlow maps into memory
    tflite_path: str | None = None
    trouble: str = "it was not kept"  # why there is neither
    outputs: list[str] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)
    channels_first: list[str] = field(default_factory=list)


def prepare() -> None:
    if current().is_tried and find_spec("onnxruntime"):
        start_early(TENSORFLOW)
        start_early(ONNX_RUNTIME)


def keep_graph(tf_graph: Any, contents: dict[str, bytes]) -> None:
    """Moves the weights to disk, so that the source costs no memory while it waits."""
    if not (current().is_tried and find_spec("onnxruntime")):
        return
    prepare()
    source = current().source = Source()
    try:
        folder = Path(tempfile.mkdtemp(prefix=scratch_prefix()))
        weakref.finalize(source, shutil.rmtree, folder, ignore_errors=True)
        source.graph_def = weights.in_files(weights.filled(tf_graph.as_graph_def(), contents), folder)
    except OSError as error:
        source.trouble = f"there is no room for it: {error.strerror}"


def keep_tflite(path: str) -> None:
    current().source = Source(tflite_path=path)


def keep_names(main: Any, options: dict[str, Any]) -> None:
    source = current().source = current().source or Source()
    first, then = current().renamed, options["tensors_to_rename"] or {}
    own = {new: old for old, new in first.items()}
    source.outputs = [own.get(name, name) for name in main.outputs]
    source.renamed = then | {old: then.get(new, new) for old, new in first.items()}
    changed = (*options["inputs_as_nchw"], *options["outputs_as_nchw"])
    source.channels_first = [source.renamed.get(name, name) for name in changed]
    if options.get("dequantize"):
        source.tflite_path, source.trouble = None, "--dequantize changes its numbers"


def note_trust(op: str, ctx: Any, node: Any) -> None:
    """Notes an op that takes indices or sizes on trust from an input of the model."""
    for operand in node.inputs if _TRUSTING.search(op) else ():
        while operand and operand.type in _KEEPING:
            operand = operand.inputs[0]
        if operand and operand.is_graph_input() and ctx.get_dtype(operand.output[0]) in INTEGER_DTYPES:
            current().trusting.add(op)


def verdict(model: onnx.ModelProto, large: dict[str, onnx.TensorProto]) -> str:
    """What to say of a model whose `large` constants are still aside. Raises Refusal if it is certainly wrong."""
    if not current().is_tried:
        return f"not tried: {TRIAL}=0"
    if not find_spec("onnxruntime"):
        return "not tried: onnxruntime is not installed"
    try:
        count = _run(model, large)
        return f"tried: it agrees with its source ({count} input{'s' * (count > 1)})"
    except Failed as failed:
        if choice := _users_choice(failed):
            return f"not judged: it differs from its source, and {choice}"
        if failed.has_run and (ops := _at_fault(current().trusting, failed)):
            return f"not judged: it differs from its source, on made-up indices or sizes that may not suit {ops}"
        lines = (f"  {line}" for line in str(failed).splitlines())
        raise Refusal("\n".join([_REFUSED, *lines, f"To write the file all the same, set {TRIAL}=0"])) from None
    except OutOfTime:
        return "not judged: the trial's time ran out"
    except OSError as error:
        return f"not tried: {error.strerror}"
    except (Unjudged, Error) as reason:
        return f"not judged: {reason}"
    except Exception as error:  # a fault of the trial's own is no reason to lose an export
        return f"not judged: the trial failed ({type(error).__name__}: {summary(error)})"


def _run(model: onnx.ModelProto, large: dict[str, onnx.TensorProto]) -> int:
    limits, source = Limits(), current().source
    with Runtime(limits) as runtime, progress.shown(seconds=_SECONDS_BETWEEN_LINES, text="trying the export"):
        size = sum((runtime.scratch / location).write_bytes(tensor.raw_data) for location, tensor in large.items())
        (path := runtime.scratch / "model.onnx").write_bytes(model.SerializeToString())
        limits.deadline = time.monotonic() + _SECONDS + size / _BYTES_FOR_ONE_MORE_SECOND
        limits.memory = min(limits.memory, _BYTES + size)
        export = Export(model, path, source.channels_first)
        return run_trial(export, runtime, lambda: _reference(source, model.graph, runtime))


def _reference(source: Source, exported: onnx.GraphProto, runtime: Runtime) -> Reference:
    own = {new: old for old, new in source.renamed.items()}
    if source.tflite_path:
        reference: Reference = Lite(runtime, source.tflite_path, source.outputs)
    elif source.graph_def:
        inputs = [own.get(spec.name, spec.name) for spec in onnx_inputs(exported)]
        (reference := Frozen(runtime, source.graph_def, inputs, source.outputs, current().tables)).load()
    else:
        raise Error(source.trouble)
    reference.input_spellings.append([source.renamed.get(x, x) for x in reference.input_spellings[0]])
    reference.output_spellings.append([output.name for output in exported.output])
    return reference


def _users_choice(failed: Failed) -> str:
    """Why the difference may be what the user asked for."""
    conversion = current()
    if conversion.has_users_edits:
        return "the script has changed the graph"
    own = {op for op, module in conversion.users_ops.items() if not module.startswith("tf2onnx.custom_opsets")}
    present = conversion.handled.union(conversion.tf_ops.values())
    chosen = _at_fault(conversion.waived | (present & (own | conversion.skipped)), failed)
    return chosen and f"the conversion of {chosen} was the user's choice"


def _at_fault(ops: set[str], failed: Failed) -> str:
    """These ops as a text, unless the difference is known to begin at another."""
    is_elsewhere = failed.origin and failed.origin.exact and ops.isdisjoint((failed.origin.op, "Placeholder"))
    return "" if is_elsewhere else ", ".join(sorted(ops))
