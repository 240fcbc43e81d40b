"""Finds each use of an integer division in an ONNX graph, and asks of it what the lowering would ask."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from onnx import ModelProto, TensorProto

from .._about import REPAIRED_KEY, SKIPPED_KEY
from .._emit.tape import Tape
from .._emit.terms import INT32, Term
from .._graph.files import stamp_of
from .._graph.index import INTEGER_DTYPES, Index, Node, Value, remainder_parts
from .._lower.bounds import Bounds
from .._lower.operands import Operands
from .._lower.precautions import Precautions
from .._lower.workaround import Workaround, find_workarounds
from .._lower.writer import INFIX
from .._ops import FLOOR_DIV, TRUNCATE_DIV
from .._ops.division.integers import Hazard, hazards
from . import verdicts
from .corrections import is_floored
from .verdicts import Verdict

_OURS = re.compile(rf"{INFIX}(Div|Mod)(_\d+)?$")
_KEEP_NAMES = ("", "onnx.quantize", "onnxruntime.transformers")  # tools that replace only the producer
_MAX_MERGED_STEPS = 8


@dataclass(eq=False)
class Site:
    """One use of a Div or Mod. tf2onnx merges equal Divs, so one node may have several, with one fate."""

    node: Node  # the one that a user knows by name
    division: Node
    verdict: Verdict
    hazards: Hazard = Hazard.NONE
    parts: Collection[Node] = ()  # of a wrong workaround, which counts as one division and is replaced whole

    @property
    def is_doubted(self) -> bool:
        return self.verdict.status in ("at_risk", "unclear")

    @property
    def has_a_right_self(self) -> bool:
        """Whether it is known what TensorFlow would compute in its place."""
        return bool(self.verdict.replacement) and self.verdict is not verdicts.OF_ANOTHER_FRAMEWORK

    @property
    def is_remainder(self) -> bool:
        return self.node.op_type != "Div" and not self.is_workaround

    @property
    def is_workaround(self) -> bool:
        return self.verdict is verdicts.WRONG_WORKAROUND

    @property
    def only_overflows(self) -> bool:
        """Whether MIN / -1 is all that is wrong with it."""
        harmless = Hazard.ROUNDING if self.verdict.replacement is TRUNCATE_DIV else Hazard.NONE
        return self.hazards & ~harmless == Hazard.OVERFLOW


def find_sites(model: ModelProto, index: Index, bounds: Bounds) -> list[Site]:
    finder, sites = _SiteFinder(model, index, bounds), []
    for node in index.nodes:
        if node.op_type in ("Div", "Mod"):
            sites += finder.sites(node)
        elif node in finder.wrong_workarounds:
            sites.append(finder.wrong_workarounds[node])
    parts = {node for site in finder.wrong_workarounds.values() for node in site.parts}
    return [site for site in sites if site.node not in parts]


def is_from_tf2onnx(model: ModelProto) -> bool:
    return model.producer_name == "tf2onnx" or (model.producer_name in _KEEP_NAMES and model.graph.name == "tf2onnx")


class _SiteFinder:
    """Gives each Div or Mod of one graph its sites, with their verdicts."""

    def __init__(self, model: ModelProto, index: Index, bounds: Bounds) -> None:
        self._bounds, self._from_tf2onnx, self._paths = bounds, is_from_tf2onnx(model), _paths_to_outputs(index)
        self._has_other_source = bool(model.producer_name) and "tf2onnx" not in (model.producer_name, model.graph.name)
        self._has_names = not all(map(verdicts.is_generated, index.nodes))  # or a tool has replaced them all
        is_partly_stocks = stamp_of(model, SKIPPED_KEY) or stamp_of(model, REPAIRED_KEY)
        self._is_our_export = bool(stamp_of(model) and not is_partly_stocks and self._has_names)
        self._operands = Operands(Tape(index.opset), bounds, index.nodes)
        self._precautions = Precautions(index, bounds)
        self._in_workaround: dict[Node | None, Verdict] = {}
        self._workaround_readers: defaultdict[Node, dict[Node, Verdict]] = defaultdict(dict)
        self.wrong_workarounds: dict[Node, Site] = {}  # by the node that gives the result
        for workaround in find_workarounds(index, bounds):
            self._add_workaround(workaround)

    def _add_workaround(self, workaround: Workaround) -> None:
        plain, own_nodes = workaround.plain_division, workaround.own_nodes()
        divs = [node for node in workaround.negative_branch if node.op_type == "Div"]
        may_fuse = any(Hazard.FUSION in self._hazards(div, is_remainder=True) for div in filter(None, (plain, *divs)))
        if workaround.has_its_condition and (may_fuse or not (workaround.is_right and own_nodes.issuperset(divs))):
            where = workaround.where
            whole = Node(where.proto, "Div", list(workaround.operands), where.outputs)
            self.wrong_workarounds[where] = Site(where, whole, verdicts.WRONG_WORKAROUND, parts=own_nodes)
            return
        verdict = verdicts.COMPENSATED if workaround.has_its_condition else verdicts.LOOKALIKE
        self._in_workaround |= dict.fromkeys(workaround.negative_branch, verdict)
        if plain and plain.outputs[0] is workaround.plain:
            self._workaround_readers[plain][workaround.reader] = verdict
        else:
            self._in_workaround[plain] = verdict

    def sites(self, node: Node) -> list[Site]:
        dtype, is_div = node.outputs[0].dtype, node.op_type == "Div"
        if dtype == TensorProto.UNDEFINED:
            return [Site(node, node, verdicts.UNTYPED)]
        if dtype not in INTEGER_DTYPES:
            verdict = verdicts.of_float_div(node) if is_div and self._from_tf2onnx else None
            return [Site(node, node, verdict)] if verdict else []
        if _OURS.search(node.name):
            return [self._corrected_site(node)]
        if is_div and self._from_tf2onnx and (verdict := verdicts.of_broken_remainder(node)):
            return [Site(node, node, verdict)]
        if is_div:
            return self._uses(node)
        found = self._hazards(node, is_remainder=True)
        return [Site(node, node, verdicts.of_mod(node, found, self._from_tf2onnx, self._has_names), found)]

    def _corrected_site(self, div: Node) -> Site:
        """The site of a recipe's Div. It is safe, but for the bare 1 / n * k that 0.1 and 0.2 wrote in a branch."""
        dividend, readers = div.inputs[0].array, [reader.op_type for reader in div.outputs[0].consumers]
        if readers == ["Mul"] and dividend is not None and dividend.ravel().tolist() == [1]:
            return Site(div, div, verdicts.without_rounding(Hazard.FUSION, TRUNCATE_DIV), Hazard.FUSION)
        return Site(div, div, verdicts.CORRECTED)

    def _hazards(self, node: Node, is_remainder: bool) -> Hazard:
        dtype = INTEGER_DTYPES[node.outputs[0].dtype]
        dividend, divisor = node.inputs
        a, b = (Term(dtype, known=self._bounds.known(value)) for value in node.inputs)
        if a.bounds.low < 0 <= b.bounds.low and divisor.tensor is None:  # the dividend may be a sum that holds it
            a, b = (self._operands.term(value, dtype) for value in node.inputs)
        may_fuse = self._precautions.open_to_fusion(node, is_remainder) and not _is_made_from(dividend, divisor)
        found = hazards(a, b, floors=True, may_fuse=may_fuse)
        # The runtime widens narrower types before it divides.
        return found & ~Hazard.OVERFLOW if dtype.itemsize < INT32.itemsize else found

    def _uses(self, div: Node) -> list[Site]:
        """The workaround's reading of a Div, each remainder, and then whatever else reads the quotient."""
        remainders = dict(_floor_remainders(div)) if self._from_tf2onnx else {}
        found, readers = self._hazards(div, bool(remainders)), self._workaround_readers.get(div, {})
        others = _other_uses(div.outputs[0], [*((reader,) for reader in readers), *remainders.values()])
        if Hazard.ROUNDING not in found:
            verdict = verdicts.without_rounding(found, FLOOR_DIV)
        elif self._from_tf2onnx:
            # A remainder's Mul that has TensorFlow's name was merged with the user's own.
            is_merged = not others and not all(verdicts.is_generated(mul) for mul, _ in remainders.values())
            count = others + len(readers) + is_merged + 2 * _is_read_twice(div.outputs[0])
            uses = verdicts.Uses(len(remainders), count, self._paths[div.outputs[0]] <= 1)
            added = None if remainders else verdicts.of_added_div(div, self._is_our_export)
            verdict = added or verdicts.of_div(div, found, uses, self._has_names)
        else:
            verdict = verdicts.OF_ANOTHER_FRAMEWORK if self._has_other_source else verdicts.FOREIGN
        if verdict.status == "unclear" and not (readers or div in self._in_workaround) and is_floored(div):
            return [Site(div, div, verdicts.CORRECTED)]
        of_remainders = verdicts.FLOOR_MOD if verdict.status == "at_risk" and Hazard.ROUNDING in found else verdict
        sites = [Site(div, div, own, found) for own in readers.values()]
        sites += (Site(sub, div, self._in_workaround.get(sub, of_remainders), found) for sub in remainders)
        return sites + [Site(div, div, self._in_workaround.get(div, verdict), found)] * bool(others or not sites)


def _is_made_from(dividend: Value, divisor: Value, steps: int = 5) -> bool:
    """Whether the dividend is computed from the divisor, so that no optimizer takes it for a constant 1."""
    operands = dividend.operands("Add", "Sub", "Mul", "Div", "Cast", "CastLike", "Equal") if steps else ()
    sources = (divisor, *divisor.operands("Add")[:1])  # the guard against -1 adds to the divisor
    return dividend in sources or any(_is_made_from(operand, divisor, steps - 1) for operand in operands)


def _floor_remainders(div: Node) -> Iterator[tuple[Node, tuple[Node, ...]]]:
    """Each Sub in FloorMod's `a - a / b * b`, which tf2onnx writes as two nodes of its own and one of the user's name.

    The same steps are a truncating remainder if all three have TensorFlow's names, and may be one if none has.
    """
    for mul in dict.fromkeys(div.outputs[0].consumers):
        parts = remainder_parts(mul.outputs[0])
        if not parts or parts.div is not div:
            continue
        for reader in dict.fromkeys(mul.outputs[0].consumers):
            # tf2onnx may have moved the Sub across a Transpose.
            moved = reader.op_type in ("Transpose", "Reshape") and len(reader.outputs[0].consumers) == 1
            sub = reader.outputs[0].consumers[0] if moved else reader
            if sub.op_type != "Sub" or sub.inputs[1] is not (reader if moved else mul).outputs[0]:
                continue
            if verdicts.is_named_floor_mod(sub) or (
                (moved or sub.inputs[0].same_as(div.inputs[0]))
                and (verdicts.is_generated(mul) or verdicts.is_generated(div))
                and not verdicts.is_generated(sub)
            ):
                yield sub, (mul, reader)


def _other_uses(value: Value, paths: list[tuple[Node, ...]]) -> int:
    """How often the value, or a step of these paths, is read beside them. All steps of a recipe count as one."""
    onward = defaultdict(list)
    for first, *rest in paths:
        onward[first].append(tuple(rest))
    readers = [user.name for user in value.consumers if user not in onward]
    recipes = {name.partition(INFIX)[0] for name in readers if INFIX in name}
    further = (_other_uses(user.outputs[0], rests) for user, rests in onward.items() if all(rests))
    return value.is_output + sum(INFIX not in name for name in readers) + len(recipes) + sum(further)


def _is_read_twice(value: Value) -> bool:
    """Whether the steps after a value end as two equal outputs or operands, as they do once tf2onnx has merged two."""
    for _ in range(_MAX_MERGED_STEPS):
        if len(value.consumers) == 1 and not value.is_output and INFIX not in value.consumers[0].name:
            value = value.consumers[0].outputs[0]
    readers = [user for user in value.consumers if INFIX not in user.name]
    return len(set(readers)) < len(readers) or value.is_output + sum(x.op_type == "Identity" for x in readers) > 1


def _paths_to_outputs(index: Index) -> Counter[Value]:
    """For each value: 0, 1, or more."""
    paths = Counter(value for graph in index.graphs for value in graph.outputs)
    for node in reversed(index.nodes):
        for value in node.inputs:
            paths[value] += min(sum(paths[result] for result in node.outputs), 2)
    return paths
