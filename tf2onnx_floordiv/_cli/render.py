"""Reports as text for people and as JSON for programs. The JSON is a stored format: add keys, never change them."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from .._audit.audit import AuditReport, Finding
from .._audit.repair import RepairReport
from .._verify.verify import VerifyReport

_JSON_FORMAT = 1
_MAX_ROWS = 30
_MAX_JSON_VALUES = 64
_STATUSES = ("at_risk", "unclear", "compensated", "safe")
_ADVICE = {
    "at_risk": '"At risk" is not "wrong": the result is wrong only if a negative number is really divided there.\n'
    "  To find out:  tf2onnx-floordiv verify --saved-model DIR MODEL.onnx\n"
    "  To mend it:   export again with the plugin, or tf2onnx-floordiv repair MODEL.onnx --output NEW.onnx",
    "unclear": "Look up an unclear node in the model's source, or run verify. "
    "If it should match TensorFlow's // or Mod, name it to repair with --node.",
    "compensated": "A compensated node is right as it is. Remove the workaround before you export with the plugin.",
}


def printable(text: str) -> str:
    """Names and paths may hold line breaks and terminal codes."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def as_json(**content: Any) -> str:
    return json.dumps(_finite({"format": _JSON_FORMAT, **content}), indent=2, allow_nan=False)


def verify_json(report: VerifyReport) -> str:
    details = None
    if difference := report.difference:
        inputs = {
            name: {
                "dtype": str(array.dtype),
                "shape": array.shape,
                "values": array.tolist() if array.size <= _MAX_JSON_VALUES else None,
            }
            for name, array in difference.inputs.items()
        }
        details = vars(difference) | {"inputs": inputs, "origin": difference.origin and vars(difference.origin)}
    notes = {"notes": report.notes} if report.notes else {}
    return as_json(
        ok=report.ok, ran=report.ran, skipped=report.skipped, stamp=report.stamp, difference=details, **notes
    )


def _finite(value: Any) -> Any:
    """JSON has no NaN, infinity or complex number."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_finite(item) for item in value]
    return (
        str(value) if isinstance(value, complex) or (isinstance(value, float) and not math.isfinite(value)) else value
    )


def audit_entry(path: str, report: AuditReport) -> dict[str, Any]:
    return {"path": path, "ok": report.ok, **asdict(report)}


def audit_text(path: str, report: AuditReport) -> str:
    stamp = f" (stamp {report.stamp})" if report.stamp else ""
    heading = printable(f"{path}{stamp}: {_counts(report.findings) or 'no integer division'}")
    return "\n".join([heading, *report.notes, *_table([f for f in report.findings if f.status != "safe"])])


def audit_advice(reports: Sequence[AuditReport]) -> list[str]:
    found = {finding.status for report in reports for finding in report.findings}
    return [text for status, text in _ADVICE.items() if status in found]


def repair_text(path: str, report: RepairReport) -> str:
    return "\n".join(
        [
            f"changed: {_counts(report.changed) or 'nothing'}",
            *_table(report.changed),
            f"left: {_counts(report.left) or 'nothing'}",
            *_table([finding for finding in report.left if finding.status != "safe"]),
            *([_ADVICE["unclear"]] if any(finding.status == "unclear" for finding in report.left) else []),
            *map(printable, (f"wrote {path}", *report.notes)),
        ]
    )


def _counts(findings: Sequence[Finding]) -> str:
    counts: Counter[str] = Counter(finding.status for finding in findings)
    return ", ".join(f"{counts[status]} {status.replace('_', ' ')}" for status in _STATUSES if counts[status])


def _table(findings: Sequence[Finding]) -> list[str]:
    if not findings:
        return []
    rows = [("status", "reason", "reaches", "node")]  # names last, since real ones outgrow a line
    for finding in sorted(findings, key=lambda finding: _STATUSES.index(finding.status))[:_MAX_ROWS]:
        outputs = ", ".join(finding.outputs[:3]) + (", ..." if len(finding.outputs) > 3 else "")
        rows.append((finding.status.replace("_", " "), finding.reason, printable(outputs), printable(finding.node)))
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = ["  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip() for row in rows]
    if len(findings) > _MAX_ROWS:
        lines.append(f"  and {len(findings) - _MAX_ROWS} more: audit --json lists them all")
    return lines
