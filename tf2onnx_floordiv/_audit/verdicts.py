"""What audit says of a division that cannot be proved right, going by its name and by the nodes around it."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from onnx import TensorProto

from .._emit.registry import Operation
from .._graph.index import INTEGER_DTYPES, Node, remainder_parts
from .._ops import BY_MARK, FLOOR_DIV, TRUNCATE_DIV, TRUNCATE_MOD
from .._ops.division.integers import Hazard

Status = Literal["safe", "at_risk", "unclear", "compensated"]


class Verdict(NamedTuple):
    """The status of one site, and why."""

    status: Status
    reason: str
    replacement: Operation | None = None  # what repair would put in its place


PROVED = Verdict("safe", "proved never to round a negative quotient")
CORRECTED = Verdict("safe", "already corrected")
COMPENSATED = Verdict("compensated", "part of the known workaround, which needs a truncating Div")
WRONG_WORKAROUND = Verdict("at_risk", "the known workaround, which in this file does not give a // b", FLOOR_DIV)
LOOKALIKE = Verdict("unclear", "resembles the known workaround, but under another condition", FLOOR_DIV)
FLOOR_MOD = Verdict("at_risk", "FloorMod, and an operand may be negative", FLOOR_DIV)
UNTYPED = Verdict("unclear", "the file does not say whether its operands are integers")
FOREIGN = Verdict("unclear", "a truncating Div from an unnamed exporter, and an operand may be negative", FLOOR_DIV)
OF_ANOTHER_FRAMEWORK = Verdict("unclear", "a truncating Div from another exporter, which may well mean it", FLOOR_DIV)
_TRUNCATING = Verdict("safe", "named as a truncating division", TRUNCATE_DIV)
_TF2ONNX_OWN = Verdict("safe", "added by tf2onnx itself")
_IN_FLOATS = Verdict("unclear", "computed in float32, as under --target rs5 or rs6: export again without the target")
_FAULTS_OF_THE_RUNTIME = {
    Hazard.FUSION: "the dividend may be 1, and ONNX Runtime turns 1 / n * k into k / n",
    Hazard.OVERFLOW: "the least integer divided by -1 kills ONNX Runtime",
}

_OUTPUT_SUFFIX = re.compile(r"_raw_output___\d+$")
_GENERATED = re.compile(r"__\d+$|^$")  # tf2onnx numbers the nodes that it adds
# Only the names that TensorFlow and tf2onnx give by themselves say anything.
_ADDED = re.compile(r"(^|[/_])(Div|Mod)__\d+$")
_FLOOR_DIV = re.compile(r"(^|/)(floordiv|FloorDiv)(_?\d+)?(_raw_output___\d+)?$")
_TRUNCATE_DIV = re.compile(r"(^|/)TruncateDiv(_?\d+)?(_raw_output___\d+)?$")
_FLOOR_MOD = re.compile(r"(^|/|floor_?)mod(_\d+)?$", re.IGNORECASE)
_TRUNCATE_MOD = re.compile(r"(^|/)Mod(_\d+)?$")


def is_generated(node: Node) -> bool:
    """Whether tf2onnx made up its name, or it has none."""
    return bool(_GENERATED.search(_OUTPUT_SUFFIX.sub("", node.proto.name)))


def is_named_floor_mod(node: Node) -> bool:
    return bool(_FLOOR_MOD.search(_OUTPUT_SUFFIX.sub("", node.name)))


def without_rounding(hazards: Hazard, replacement: Operation, otherwise: Verdict = PROVED) -> Verdict:
    """The verdict on a division that rounds as it should."""
    reasons = (reason for hazard, reason in _FAULTS_OF_THE_RUNTIME.items() if hazard in hazards)
    return next((Verdict("at_risk", reason, replacement) for reason in reasons), otherwise)


class Uses(NamedTuple):
    """How the result of one Div is read. tf2onnx merges equal Divs under any one of their names."""

    remainders: int  # those that are surely FloorMod's
    others: int
    has_one_path: bool  # to the outputs, so that it cannot stand for two divisions


def of_div(div: Node, hazards: Hazard, uses: Uses, has_names: bool) -> Verdict:
    """The one verdict on all uses of a Div whose quotient may be negative."""
    if _TRUNCATE_DIV.search(div.name):
        if uses.has_one_path and not uses.remainders:
            return without_rounding(hazards, TRUNCATE_DIV, _TRUNCATING)
        return Verdict("unclear", "a TruncateDiv with several uses, of which some may have been // or %: export again")
    if uses.others > 1 and (uses.remainders or _FLOOR_DIV.search(div.name)):
        return Verdict("unclear", "most likely //, but one of its several uses may have been truncatediv", FLOOR_DIV)
    if _FLOOR_DIV.search(div.name) or (uses.remainders and not uses.others):
        return Verdict("at_risk", "FloorDiv, and an operand may be negative", FLOOR_DIV)
    if uses.remainders:
        return Verdict("unclear", "a FloorMod merged with a quotient: most likely //, but truncatediv too", FLOOR_DIV)
    if not (has_names and _is_added(div) and uses.others <= 1):
        return Verdict("unclear", "its name does not say whether it floored or truncated", FLOOR_DIV)
    products = [user.outputs[0] for user in div.outputs[0].consumers if remainder_parts(user.outputs[0])]
    return Verdict("unclear", "may be what an optimizer left of a FloorMod", FLOOR_DIV) if products else _TF2ONNX_OWN


def of_added_div(div: Node, is_our_export: bool) -> Verdict | None:
    """The verdict on a Div of tf2onnx's own, where its surroundings tell that it is one."""
    products = (user.outputs[0] for user in div.outputs[0].consumers if remainder_parts(user.outputs[0]))
    if _is_added(div) and any(reader.op_type == "Equal" for product in products for reader in product.consumers):
        return Verdict("unclear", "may be the length of a row in tf.ragged.range, wrong if that is empty: export again")
    return _TF2ONNX_OWN if is_our_export and _is_added(div) else None


def _is_added(node: Node) -> bool:
    return bool(_ADDED.search(_OUTPUT_SUFFIX.sub("", node.name)))


def of_mod(mod: Node, hazards: Hazard, from_tf2onnx: bool, has_names: bool) -> Verdict:
    if mod.attribute("fmod") or not from_tf2onnx:
        return Verdict("safe", "a Mod node, whose sign rule ONNX defines")
    if has_names and _is_added(mod):
        return _TF2ONNX_OWN
    if Hazard.ROUNDING not in hazards:
        return without_rounding(hazards & Hazard.OVERFLOW, TRUNCATE_MOD)
    if _TRUNCATE_MOD.search(_OUTPUT_SUFFIX.sub("", mod.name)):
        return Verdict("at_risk", "TensorFlow's Mod truncates, but ONNX's floors", TRUNCATE_MOD)
    return Verdict("unclear", "floors, but may have been TensorFlow's Mod, which truncates", TRUNCATE_MOD)


def of_float_div(div: Node) -> Verdict | None:
    """The verdict on a Div of floats. None for one that was a plain division in TensorFlow too."""
    casts = [*(value.producer for value in div.inputs), *div.outputs[0].consumers]
    if any(_is_target_cast(cast, div) for cast in casts):
        return _IN_FLOATS
    if _TRUNCATE_DIV.search(div.name):
        return Verdict("at_risk", "a TruncateDiv of floats that does not truncate", BY_MARK["ExactFloatTruncateDiv"])
    readers = div.outputs[0].consumers
    is_floored = any(reader.op_type in ("Floor", "Transpose") for reader in readers)
    return _IN_FLOATS if _FLOOR_DIV.search(div.name) and not is_floored else None


def of_broken_remainder(div: Node) -> Verdict | None:
    """The verdict on a FloorMod whose `a / b * b` is no longer there to be mended, whatever its operands."""
    if not is_generated(div):
        return None
    readers = div.outputs[0].consumers
    if div.inputs[0] is div.inputs[1] and any(reader.op_type == "Sub" for reader in readers):
        return Verdict("unclear", "may be what ONNX Runtime's optimizer left of 1 % b: repair the file from before it")
    products = ((cast, mul) for cast in readers for mul in cast.outputs[0].consumers if mul.op_type == "Mul")
    return _IN_FLOATS if any(is_generated(mul) and _is_target_cast(cast, mul) for cast, mul in products) else None


def _is_target_cast(cast: Node | None, node: Node) -> bool:
    """Whether tf2onnx put this Cast between integers and float32 around the node, after which it names it."""
    if cast is None or cast.op_type != "Cast" or not cast.name.startswith(f"{_OUTPUT_SUFFIX.sub('', node.name)}__"):
        return False
    types = {cast.inputs[0].dtype, cast.outputs[0].dtype}
    return TensorProto.FLOAT in types and not types.isdisjoint(INTEGER_DTYPES)
