"""Finds the division bug in an ONNX file, without TensorFlow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import onnx

from .._about import NAME, REPAIRED_KEY, SKIPPED_KEY, Error
from .._graph.files import StrPath, is_our_domain, read_model, stamp_of
from .._graph.validity import why_unloadable
from .._trial.axes import Size
from .._trial.steering import DEFAULT_TRIALS, Samples, Steering
from .confirm import gather_evidence
from .findings import Finding, examine, malformed_as_error
from .sites import is_from_tf2onnx


@dataclass(frozen=True)
class AuditReport:
    """What audit found. True where nothing is at risk or unclear, or with `confirm`, where nothing has a witness."""

    findings: tuple[Finding, ...]
    producer: str
    stamp: str | None
    notes: tuple[str, ...]
    trials: int | None = None  # those that ran, with `confirm`
    repaired: str | None = None  # the release that repaired it
    unloadable: str | None = None  # why no runtime loads it

    @property
    def ok(self) -> bool:
        """Nothing is at risk or unclear, and nothing is known to keep it from loading."""
        return not self.unloadable and not any(finding.status in ("at_risk", "unclear") for finding in self.findings)

    def __bool__(self) -> bool:
        return self.ok if self.trials is None else not any(finding.witness for finding in self.findings)


def audit(
    model: StrPath,
    *,
    confirm: bool = False,
    inputs: Samples | None = None,
    shapes: Mapping[str, Sequence[Size]] | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    trials: int = DEFAULT_TRIALS,
    seed: int = 0,
) -> AuditReport:
    """Judge every integer division in an ONNX file.

    Args:
        model: The path of the ONNX file.
        confirm: Run the model in ONNX Runtime, to find for each finding an input that shows it wrong.
        inputs: Real inputs in place of made-up ones: a dict of arrays, the path of an .npz or of a folder of
            them, or a list of such.
        shapes: Sizes for made-up inputs, by name: a number, None for an open one, a name such as "T" for axes
            that are equal, or a span such as "4000..16000" or "T:4000..16000".
        ranges: The least and the greatest value of made-up inputs, by name.
        trials: How many inputs to try.
        seed: The same seed gives the same inputs.

    Raises:
        Error: The file is unreadable, or with `confirm` it does not load or too few trials ran.

    Example:
        for finding in audit("model.onnx", confirm=True).findings:
            print(finding.status, finding.expression, finding.witness)
    """
    if not confirm and (inputs is not None or shapes or ranges or (trials, seed) != (DEFAULT_TRIALS, 0)):
        raise Error("an audit runs no inputs by itself", advice="add {confirm}")
    steering, path = Steering(inputs, shapes, ranges, trials, seed), Path(model)
    proto = read_model(path)
    index, findings = examine(proto, path)
    with malformed_as_error(path):
        unloadable = why_unloadable(index)
    notes, repaired = tuple(_notes(proto, unloadable)), stamp_of(proto, REPAIRED_KEY)
    report = AuditReport(
        tuple(findings.values()), proto.producer_name, stamp_of(proto), notes, None, repaired, unloadable
    )
    if not confirm:
        return report
    ran, witnesses = gather_evidence(proto, path, index, findings, steering)
    confirmed = tuple(replace(finding, witness=witnesses.get(site)) for site, finding in findings.items())
    return replace(report, findings=confirmed, trials=ran)


def _notes(model: onnx.ModelProto, unloadable: str | None) -> list[str]:
    notes = []
    if stamp_of(model) is None and any(is_our_domain(opset.domain) for opset in model.opset_import):
        notes.append(f"The plugin did not run, though --extra_opset {NAME} asked for it.")
        notes.append(f"Install it into that Python, or begin the script with `import {NAME}`, and export again.")
    if skipped := stamp_of(model, SKIPPED_KEY):
        notes.append(f"Exported with these ops left to tf2onnx: {skipped}.")
    if not is_from_tf2onnx(model):
        exporter = repr(model.producer_name) if model.producer_name else "unnamed"
        notes.append(f"From another exporter ({exporter}), so its nodes are not judged by tf2onnx's names.")
    return notes + [f"No runtime will load it: {unloadable}."] * bool(unloadable)
