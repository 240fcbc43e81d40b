"""Finds each use of an integer division in an ONNX graph, and judges it by its operands, pattern and name."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from onnx import TensorProto

from ._bounds import Bounds
from ._corrected import is_corrected
from ._emitter import MARK
from ._graph import INTEGERS, Index, Node, Value, remainder_parts
from ._recipes import floor_is_truncation
from ._workaround import find_workarounds

Status = Literal["safe", "at_risk", "unclear", "compensated"]
Verdict = tuple[Status, str]

_OURS = re.compile(rf"{MARK}Div(_\d+)?$")
_GENERATED = re.compile(r"__\d+$|^$")  # tf2onnx numbers the nodes that it adds
_FLOOR_DIV = re.compile(r"floor_?div[^/]*$", re.IGNORECASE)
_FLOOR_MOD = re.compile(r"(^|/|floor_?)mod(_\d+)?$", re.IGNORECASE)
_TRUNCATE_DIV = re.compile(r"(?i:truncate_?div)[^/]*$|(^|/)Div(_\d+)?$")
_TRUNCATE_MOD = re.compile(r"(^|/)Mod(_\d+)?$")
_PROVED: Verdict = "safe", "proved never to round a negative quotient"
_COMPENSATED: Verdict = "compensated", "part of the known workaround, which needs a truncating Div"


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
        dividend, divisor = (self._bounds.of(value, dtype) for value in node.inputs)
        proved = floor_is_truncation(dividend, divisor)
        if node.op_type == "Mod":
            return [Site(node, node, *(_PROVED if proved else self._of_mod(node)))]
        if _OURS.search(node.name) or is_corrected(node, divisor):
            return [Site(node, node, "safe", "already corrected")]

        sites = [Site(node, node, *_COMPENSATED, (reader,)) for reader in self._workaround_readers[node]]
        remainders = list(_floor_remainders(node)) if self._from_tf2onnx else []
        for sub, path in remainders:
            verdict: Verdict = _PROVED if proved else ("at_risk", "FloorMod, and an operand may be negative")
            sites.append(Site(sub, node, *(_COMPENSATED if sub in self._compensated else verdict), path))
        if not sites or _has_other_readers(node.outputs[0], [site.path for site in sites]):
            verdict = _PROVED if proved else self._of_quotient(node, bool(remainders))
            sites.append(Site(node, node, *(_COMPENSATED if node in self._compensated else verdict)))
        return sites

    def _of_quotient(self, div: Node, serves_remainder: bool) -> Verdict:
        if not self._from_tf2onnx:
            return "unclear", "a truncating Div from another exporter, and an operand may be negative"
        if _FLOOR_DIV.search(div.name):
            return "at_risk", "FloorDiv, and an operand may be negative"
        if _TRUNCATE_DIV.search(div.name):
            return "safe", "named as a truncating division"
        if not div.proto.name or not _GENERATED.search(div.proto.name):
            return "unclear", "its name does not say whether it floored or truncated"
        if serves_remainder:
            return "unclear", "merged with a FloorMod's Div: most likely a // b, but truncatediv looks the same"
        if any(remainder_parts(user.outputs[0]) for user in div.outputs[0].consumers):
            return "unclear", "may be what an optimizer left of a FloorMod"
        return "safe", "added by tf2onnx itself"

    def _of_mod(self, mod: Node) -> Verdict:
        if mod.attribute("fmod") or not self._from_tf2onnx:
            return "safe", "a Mod node, whose sign rule ONNX defines"
        if _TRUNCATE_MOD.search(mod.name):
            return "at_risk", "TensorFlow's Mod truncates, but ONNX's floors"
        if _GENERATED.search(mod.proto.name):
            return "safe", "added by tf2onnx itself"
        return "unclear", "floors, but may have been TensorFlow's Mod, which truncates"


def _floor_remainders(div: Node) -> Iterator[tuple[Node, tuple[Node, ...]]]:
    """Each Sub in FloorMod's `a - a / b * b`. The same steps written out in TensorFlow have TensorFlow's names."""
    for mul in dict.fromkeys(div.outputs[0].consumers):
        parts = remainder_parts(mul.outputs[0])
        if not parts or parts[0] is not div:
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
