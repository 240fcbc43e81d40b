"""Finds each use of an integer division in an ONNX graph, and judges it by its operands, pattern and name."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from onnx import TensorProto

from .._graph.index import INTEGERS, Index, Node, Value, remainder_parts
from .._lower.bounds import Bounds
from .._lower.operands import Operands
from .._lower.workaround import find_workarounds
from .._lower.writer import INFIX
from .._ops.division import floor_is_truncation
from .._ops.tape import Tape
from .corrected import corrected_steps

Status = Literal["safe", "at_risk", "unclear", "compensated"]
Verdict = tuple[Status, str]

_OURS = re.compile(rf"{INFIX}Div(_\d+)?$")
_GENERATED = re.compile(r"__\d+$|^$")  # tf2onnx numbers the nodes that it adds
_FLOOR_DIV = re.compile(r"floor_?div[^/]*$", re.IGNORECASE)
_FLOOR_MOD = re.compile(r"(^|/|floor_?)mod(_\d+)?$", re.IGNORECASE)
_PROVED: Verdict = "safe", "proved never to round a negative quotient"
_COMPENSATED: Verdict = "compensated", "part of the known workaround, which needs a truncating Div"
_FLOOR_MOD_AT_RISK: Verdict = "at_risk", "FloorMod, and an operand may be negative"
_TF2ONNX_OWN: Verdict = "safe", "added by tf2onnx itself"

# What a name says of a node that is not proved safe. The first match counts.
_DIV_NAMES: dict[re.Pattern[str], Verdict] = {
    _FLOOR_DIV: ("at_risk", "FloorDiv, and an operand may be negative"),
    re.compile(r"(?i:truncate_?div)[^/]*$|(^|/)Div(_\d+)?$"): ("safe", "named as a truncating division"),
}
_MOD_NAMES: dict[re.Pattern[str], Verdict] = {
    re.compile(r"(^|/)Mod(_\d+)?$"): ("at_risk", "TensorFlow's Mod truncates, but ONNX's floors"),
    _GENERATED: _TF2ONNX_OWN,
}


@dataclass(eq=False)
class Site:
    """One use of a Div or Mod. tf2onnx merges equal Divs, so one node may have several."""

    node: Node  # the one that a user knows by name
    division: Node
    status: Status
    reason: str
    path: tuple[Node, ...] = ()  # from the Div to this use's own reader; empty for all the remaining readers


def find_sites(index: Index, from_tf2onnx: bool) -> list[Site]:
    judge = _Judge(index, from_tf2onnx)
    return [site for node in index.nodes if node.op_type in ("Div", "Mod") for site in judge.sites(node)]


class _Judge:
    def __init__(self, index: Index, from_tf2onnx: bool) -> None:
        self._bounds = Bounds(index)
        self._operands = Operands(Tape(index.opset), self._bounds, index.nodes)
        self._corrected: set[Value] = set()
        for node in index.nodes:
            if node.op_type == "Div" and node.outputs[0].dtype in INTEGERS and not _OURS.search(node.name):
                self._corrected |= corrected_steps(node, self._bounds, index.opset)
        self._from_tf2onnx = from_tf2onnx
        self._compensated: set[Node | None] = set()
        self._workaround_readers: defaultdict[Node, set[Node]] = defaultdict(set)
        for workaround in find_workarounds(index):
            self._compensated |= {workaround.negated, workaround.remainder}
            if workaround.plain.outputs[0] in workaround.reader.inputs:
                self._workaround_readers[workaround.plain].add(workaround.reader)
            else:
                self._compensated.add(workaround.plain)

    def sites(self, node: Node) -> list[Site]:
        dtype = node.outputs[0].dtype
        if dtype == TensorProto.UNDEFINED:
            return [Site(node, node, "unclear", "the file does not say whether its operands are integers")]
        if dtype not in INTEGERS:
            return []
        proved = floor_is_truncation(*(self._operands.term(value, INTEGERS[dtype]) for value in node.inputs))
        if node.op_type == "Mod":
            return [Site(node, node, *(_PROVED if proved else self._of_mod(node)))]
        if _OURS.search(node.name) or node.outputs[0] in self._corrected:
            return [Site(node, node, "safe", "already corrected")]
        return self._uses(node, proved)

    def _uses(self, div: Node, proved: bool) -> list[Site]:
        """The workaround's reading of a Div, each remainder, and then whatever else reads the quotient."""
        sites = [Site(div, div, *_COMPENSATED, (reader,)) for reader in self._workaround_readers[div]]
        remainders = list(_floor_remainders(div)) if self._from_tf2onnx else []
        for sub, path in remainders:
            sites.append(self._site(sub, div, _PROVED if proved else _FLOOR_MOD_AT_RISK, path))
        if not sites or _has_other_readers(div.outputs[0], [site.path for site in sites]):
            sites.append(self._site(div, div, _PROVED if proved else self._of_quotient(div, bool(remainders))))
        return sites

    def _site(self, node: Node, div: Node, verdict: Verdict, path: tuple[Node, ...] = ()) -> Site:
        return Site(node, div, *(_COMPENSATED if node in self._compensated else verdict), path)

    def _of_quotient(self, div: Node, serves_remainder: bool) -> Verdict:
        if not self._from_tf2onnx:
            return "unclear", "a truncating Div from another exporter, and an operand may be negative"
        if div.proto.name and _GENERATED.search(div.proto.name) and not _FLOOR_DIV.search(div.name):
            return _of_generated_div(div, serves_remainder)
        return _by_name(div, _DIV_NAMES, otherwise=("unclear", "its name does not say whether it floored or truncated"))

    def _of_mod(self, mod: Node) -> Verdict:
        if mod.attribute("fmod") or not self._from_tf2onnx:
            return "safe", "a Mod node, whose sign rule ONNX defines"
        return _by_name(
            mod, _MOD_NAMES, otherwise=("unclear", "floors, but may have been TensorFlow's Mod, which truncates")
        )


def _by_name(node: Node, verdicts: dict[re.Pattern[str], Verdict], otherwise: Verdict) -> Verdict:
    return next((verdict for pattern, verdict in verdicts.items() if pattern.search(node.name)), otherwise)


def _of_generated_div(div: Node, serves_remainder: bool) -> Verdict:
    if serves_remainder:
        return "unclear", "merged with a FloorMod's Div: most likely a // b, but truncatediv looks the same"
    if any(remainder_parts(user.outputs[0]) for user in div.outputs[0].consumers):
        return "unclear", "may be what an optimizer left of a FloorMod"
    return _TF2ONNX_OWN


def _floor_remainders(div: Node) -> Iterator[tuple[Node, tuple[Node, ...]]]:
    """Each Sub in FloorMod's `a - a / b * b`. The same steps written out in TensorFlow have TensorFlow's names."""
    for mul in dict.fromkeys(div.outputs[0].consumers):
        parts = remainder_parts(mul.outputs[0])
        if not parts or parts.div is not div:
            continue
        generated = _GENERATED.search(mul.proto.name) or _GENERATED.search(div.proto.name)
        for reader in dict.fromkeys(mul.outputs[0].consumers):
            # tf2onnx may have moved the Sub across a Transpose.
            moved = reader.op_type in ("Transpose", "Reshape") and len(reader.outputs[0].consumers) == 1
            sub = reader.outputs[0].consumers[0] if moved else reader
            if sub.op_type != "Sub" or sub.inputs[1] is not (reader if moved else mul).outputs[0]:
                continue
            if _FLOOR_MOD.search(sub.name) or (generated and (moved or sub.inputs[0].same_as(div.inputs[0]))):
                yield sub, (mul, reader)


def _has_other_readers(value: Value, paths: list[tuple[Node, ...]]) -> bool:
    onward = defaultdict(list)
    for first, *rest in paths:
        onward[first].append(tuple(rest))
    return value.is_output or any(
        user not in onward or (all(onward[user]) and _has_other_readers(user.outputs[0], onward[user]))
        for user in value.consumers
    )
