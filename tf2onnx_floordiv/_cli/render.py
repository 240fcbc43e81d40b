"""The reports of audit and repair as text for people."""

from __future__ import annotations

import shutil
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from .._audit.audit import AuditReport
from .._audit.findings import Finding, Witness
from .._audit.names import short_names
from .._audit.repair import RepairReport
from .._trial.difference import show_inputs

_MAX_GROUPS = 30
_MAX_NAMES = 8
_MAX_OUTPUTS = 3
_STATUSES = ("at_risk", "unclear", "compensated", "safe")
_INDENT = " " * 4
_ADVICE = {
    "at_risk": [
        '"At risk" is not "wrong": that takes an input which reaches the fault.',
        "  To find one: tf2onnx-floordiv audit --confirm MODEL.onnx, or verify if you have the source",
        "  To mend it: export again with the plugin, or tf2onnx-floordiv repair MODEL.onnx --output NEW.onnx",
    ],
    "unclear": [
        "Look up an unclear node in the model's source, or run verify. "
        "If it should match TensorFlow's // or Mod, name it to repair with --node."
    ],
    "compensated": ["A compensated node is right as it is, unless a * b overflows. The plugin needs no workaround."],
}
_UNRESOLVED = "Look each up in the model's source, or export again. --skip accepts one as it is."
_ONLY_DIVISIONS = "Only divisions were judged. For other faults, run verify."
_NO_PROOF = "No witness is no proof: an input that was not tried may still reach the fault."


def printable(text: str) -> str:
    """The text with line breaks and terminal codes escaped, since names and paths may hold them."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def audit_text(path: str, report: AuditReport) -> str:
    stamp = f" (stamp {report.stamp}{', repaired' * bool(report.repaired)})" if report.stamp else ""
    heading = f"{path}{stamp}: {_counts(report.findings) or 'no integer division'}"
    if report.trials:
        heading += f"; {sum(bool(finding.witness) for finding in report.findings)} with a witness"
    return _fitted([heading, *report.notes, *_listing(report.findings, report.findings, report.trials)])


def audit_advice(reports: Sequence[AuditReport]) -> str:
    found = {finding.status for report in reports for finding in report.findings}
    lines = [line for status, text in _ADVICE.items() if status in found for line in text]
    if any(report.trials for report in reports):
        mending = _ADVICE["at_risk"][-1]
        lines = [_NO_PROOF, *(line for line in lines if line == mending or line not in _ADVICE["at_risk"])]
    return _fitted([*lines, _ONLY_DIVISIONS] if reports else [])


def repair_text(path: str, report: RepairReport) -> str:
    everything = (*report.changed, *report.left)
    text = _fitted(
        [
            f"changed: {_counts(report.changed) or 'nothing'}",
            *_listing(report.changed, everything),
            f"left: {_counts(report.left) or 'nothing'}",
            *_listing(report.left, everything),
            f"wrote {path}",
            *report.notes,
            *[f"NOT MENDED: {_counts(report.unresolved)}. {_UNRESOLVED}"] * (not report),
        ]
    )
    return f"{text}\nIf each is TensorFlow's // or %, run:\n{printable(report.command)}" if report.command else text


def _fitted(lines: Sequence[str]) -> str:
    width = shutil.get_terminal_size().columns
    wrapped = []
    for line in map(printable, lines):
        is_indented = line.startswith(" ")  # the other lines may hold a path, which must stay whole
        hanging = " " * (len(line) - len(line.lstrip()) + 2)
        wrapped += textwrap.wrap(
            line,
            max(width, 2 * len(hanging)),
            subsequent_indent=hanging,
            break_on_hyphens=False,
            break_long_words=is_indented,
        )
    return "\n".join(wrapped)


def _counts(findings: Sequence[Finding]) -> str:
    counts: Counter[str] = Counter(finding.status for finding in findings)
    return ", ".join(f"{counts[status]} {status.replace('_', ' ')}" for status in _STATUSES if counts[status])


def _listing(findings: Sequence[Finding], everything: Sequence[Finding], trials: int | None = None) -> Iterator[str]:
    """The lines of these findings. The copies of one expression, as in repeated layers, stand together."""
    groups: defaultdict[object, list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding.status != "safe":
            kind = finding.status, finding.expression, finding.condition, finding.reason, not finding.witness
            groups[kind].append(finding)
    ordered = sorted(groups.values(), key=lambda group: (not group[0].witness, _STATUSES.index(group[0].status)))
    short = short_names(finding.node for finding in everything) if groups else {}
    for group in ordered[:_MAX_GROUPS]:
        first = group[0]
        condition = f": wrong only if {first.condition}" if first.condition and first.status != "compensated" else ""
        yield f"  {first.expression}{condition}"
        outputs = _some(list(dict.fromkeys(name for finding in group for name in finding.outputs)), _MAX_OUTPUTS)
        yield f"{_INDENT}{first.status.replace('_', ' ')}: {first.reason}; reaches {outputs or 'no output'}"
        names = list(dict.fromkeys(short[finding.node] for finding in group))
        yield f"{_INDENT}{f'{len(names)} nodes' if names[1:] else 'node'}: {_some(names, _MAX_NAMES)}"
        if first.witness:
            yield from _witness(first.witness)
        elif trials and first.status != "compensated":
            yield f"{_INDENT}no witness in {trials} trial{'s' * (trials > 1)}"
    if rest := sum(map(len, ordered[_MAX_GROUPS:])):
        yield f"  and {rest} more: audit --json lists them all"


def _witness(witness: Witness) -> Iterator[str]:
    yield f"{_INDENT}witness: {witness.effect}"
    if witness.operands:
        own = "" if witness.onnx is None else f"{witness.onnx}, and "
        yield f"{_INDENT}  for the operands {witness.operands}, the node gives {own}{witness.repaired} once repaired"
    yield from [f"{_INDENT}  in {witness.source!r}:"] * bool(witness.source)
    yield from (_INDENT + line for line in show_inputs(witness.inputs, bool(witness.source)))


def _some(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")
