"""Reports as JSON. This is a stored format: add keys, never change them."""

from __future__ import annotations

import json
import math
from typing import Any

from .._audit.audit import AuditReport
from .._audit.findings import Finding
from .._audit.repair import RepairReport
from .._trial.signature import Inputs
from .._verify.verify import VerifyReport

_FORMAT = 1
_MAX_VALUES = 64


def document(**content: Any) -> str:
    return json.dumps({"format": _FORMAT, **content}, indent=2, allow_nan=False)


def of_verify(report: VerifyReport) -> str:
    details = None
    if difference := report.difference:
        origin = difference.origin and vars(difference.origin)
        details = _finite(
            vars(difference) | {"inputs": _inputs(difference.inputs, difference.source), "origin": origin}
        )
    notes = {key: value for key, value in {"notes": report.notes, "excuses": report.excuses}.items() if value}
    counts = {"ran": report.ran, "skipped": report.skipped}
    return document(ok=report.ok, **counts, stamp=report.stamp, difference=details, **notes)


def of_model(path: str, report: AuditReport) -> dict[str, Any]:
    entry = {"path": path, "ok": report.ok, **vars(report), "findings": list(map(_finding, report.findings))}
    if report.trials is None:
        del entry["trials"]
    return entry


def of_repair(report: RepairReport) -> str:
    listed = {name: list(map(_finding, getattr(report, name))) for name in ("changed", "left", "unresolved")}
    return document(ok=bool(report), exit_code=int(not report), **vars(report) | listed)


def _finding(finding: Finding) -> dict[str, Any]:
    witness = finding.witness
    return vars(finding) | {
        "witness": witness and _finite(vars(witness) | {"inputs": _inputs(witness.inputs, witness.source)})
    }


def _inputs(inputs: Inputs, source: str | None) -> dict[str, Any]:
    most = -1 if source else _MAX_VALUES  # real ones may be private
    return {
        name: {"dtype": str(x.dtype), "shape": x.shape, "values": x.tolist() if x.size <= most else None}
        for name, x in inputs.items()
    }


def _finite(value: Any) -> Any:
    """The value with NaN, infinities and complex numbers as text, since JSON has none."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_finite(item) for item in value]
    is_plain = not isinstance(value, complex) and not (isinstance(value, float) and not math.isfinite(value))
    return value if is_plain else str(value)
