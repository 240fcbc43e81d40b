"""Finds the division bug in an ONNX file, without TensorFlow."""

from __future__ import annotations

import functools
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import onnx

from .._about import NAME, Error, summary
from .._graph.defaults import index_of
from .._graph.files import StrPath, inline_small_integers, read_model, stamp_of
from .._graph.index import Index, Node, Value
from .sites import Site, Status, find_sites

_KEEP_NAMES = ("", "onnx.quantize", "onnxruntime.transformers")  # tools that replace only the producer


@dataclass(frozen=True)
class Finding:
    """One use of an integer division, and what audit makes of it."""

    node: str
    status: Status
    reason: str
    outputs: tuple[str, ...]  # those of the model that it reaches


@dataclass(frozen=True)
class AuditReport:
    """True where nothing is at risk or unclear."""

    findings: tuple[Finding, ...]
    producer: str
    stamp: str | None
    notes: tuple[str, ...]

    @property
    def ok(self) -> bool:
        """Nothing is at risk or unclear."""
        return not any(finding.status in ("at_risk", "unclear") for finding in self.findings)

    def __bool__(self) -> bool:
        return self.ok


def audit(model: StrPath) -> AuditReport:
    """Judge every integer division in an ONNX file.

    Args:
        model: The path of the ONNX file.

    Raises:
        Error: The file is unreadable.

    Example:
        for finding in audit("model.onnx").findings:
            print(finding.status, finding.node)
    """
    proto = read_model(Path(model))
    _, findings = examine(proto, Path(model))
    return AuditReport(tuple(findings.values()), str(proto.producer_name), stamp_of(proto), tuple(_notes(proto)))


def examine(model: onnx.ModelProto, path: Path) -> tuple[Index, dict[Site, Finding]]:
    inline_small_integers(model, path)
    try:
        index = index_of(model)
        sites = find_sites(index, _is_from_tf2onnx(model))
    except (LookupError, ValueError, TypeError) as error:
        raise Error(f"{path} has a malformed node or tensor ({summary(error)})") from None
    reached = _reached_outputs(index)

    @functools.cache
    def names(mask: int) -> tuple[str, ...]:
        bits = reversed(f"{mask:b}")
        return tuple(str(output.name) for output, bit in zip(index.main.outputs, bits) if bit == "1")

    return index, {s: Finding(s.node.name, s.status, s.reason, names(reached[s.node])) for s in sites}


def _is_from_tf2onnx(model: onnx.ModelProto) -> bool:
    return model.producer_name == "tf2onnx" or (model.producer_name in _KEEP_NAMES and model.graph.name == "tf2onnx")


def _notes(model: onnx.ModelProto) -> list[str]:
    notes = []
    if stamp_of(model) is None and any(opset.domain == NAME for opset in model.opset_import):
        notes.append(f"Exported with --extra_opset {NAME} but without the plugin: install it and export again.")
    if not _is_from_tf2onnx(model):
        exporter = repr(model.producer_name) if model.producer_name else "unnamed"
        notes.append(f"From another exporter ({exporter}), so its nodes are not judged by tf2onnx's names.")
    if model.functions:
        notes.append("Its local functions were not examined: inline them with onnx.inliner first.")
    return notes


def _reached_outputs(index: Index) -> dict[Node, int]:
    """A bit for each model output. A body's results count as reaching all that its node reaches."""
    masks: defaultdict[Value, int] = defaultdict(int)
    for position, output in enumerate(index.main.outputs):
        masks[output] |= 1 << position
    reached = {}
    for node in reversed(index.nodes):
        reached[node] = mask = functools.reduce(int.__or__, (masks[value] for value in node.outputs), 0)
        for value in (*node.inputs, *(result for body in node.bodies for result in body.outputs)):
            masks[value] |= mask
    return reached
