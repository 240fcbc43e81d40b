"""A draw whose seed is new each time, as from a seed generator, means fresh noise. It becomes a draw without a seed."""

from __future__ import annotations

import functools
import re
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from .rehearsal import ADVANCES, Rehearsal, Unknown, is_draw
from .scopes import LOOPS, Scope, node_of
from .weights import AttrValue

# By the stateless op, without its version: the op that draws alike, and for each of its attributes that op's own.
_UNSEEDED = {
    "StatelessRandomUniform": ("RandomUniform", {"dtype": "dtype", "T": "Tshape"}),
    "StatelessRandomNormal": ("RandomStandardNormal", {"dtype": "dtype", "T": "Tshape"}),
    "StatelessTruncatedNormal": ("TruncatedNormal", {"dtype": "dtype", "T": "Tshape"}),
    "StatelessRandomUniformInt": ("RandomUniformInt", {"Tout": "dtype", "T": "Tshape"}),
    "StatelessMultinomial": ("Multinomial", {"T": "T", "output_dtype": "output_dtype"}),
    "StatelessShuffle": ("RandomShuffle", {"T": "T"}),
}
# What a seed passes on its way to a draw. Other ops may lose it, as a comparison does.
_KEEPING = re.compile(
    "Identity|Cast|Bitcast|FloorMod|Add|Sub|Mul|BitwiseXor|Pack|Unpack|Reshape|Squeeze|(Strided)?Slice|Concat|Split|Gather"
    "|Stateless(RandomGetKeyCounter|RandomUniformFullInt)"
)


class _Seed(NamedTuple):
    """Two with the same formula are the same."""

    formula: Any
    is_fresh: bool


def draw_afresh(main: Scope, rehearsal: Rehearsal) -> None:
    """Draws that share a seed repeat each other, so they stay, and are refused."""
    seed_of = functools.cache(lambda scope, tensor: _seed(scope, tensor, rehearsal, seed_of))
    seeds = defaultdict[int, list[_Seed]](list)
    draws = [(scope, node) for scope, node in main.walk() if node.op.removesuffix("V2") in _UNSEEDED]
    for scope, node in draws:
        parts = [seed_of(scope, name) for name in node.input[_seed_positions(node)]]
        seeds[id(node)].append(_Seed(tuple(x.formula for x in parts), any(x.is_fresh for x in parts)))
    uses = Counter(seed.formula for found in seeds.values() for seed in found)
    for scope, node in draws:
        if all(seed.is_fresh and uses[seed.formula] == 1 for seed in seeds[id(node)]):
            _unseed(scope, node)


def _seed_positions(draw: Any) -> slice:
    """A seed, or a key, a counter and an algorithm."""
    start = 1 + (draw.op == "StatelessMultinomial")
    return slice(start, start + (3 if draw.op.endswith(("V2", "Shuffle")) else 1))


def _seed(scope: Scope, tensor: str, rehearsal: Rehearsal, seed_of: Any) -> _Seed:
    if scope.caller and tensor in scope.arguments:  # what comes from before a loop is the same in each round
        is_loop = scope.caller.node.op in LOOPS
        return _Seed((scope, tensor), False) if is_loop else seed_of(scope.caller.scope, scope.operand(tensor))
    node = scope.nodes[node_of(tensor)]
    if node.op in ("ReadVariableOp", ADVANCES[0]) and (versions := rehearsal.versions[scope, node.name]):
        variable = scope.origin(node.input[0]).name
        values = rehearsal.reads[variable][scope, node.name]
        is_generator = any(x is Unknown.CHANGING for x in values) and not any(x is Unknown.FED for x in values)
        is_advanced = (scope, variable) in rehearsal.written_in and len(set(versions)) == len(versions)
        return _Seed((variable, versions[0]), is_generator and is_advanced)
    if node.op == "Const" or not _KEEPING.match(node.op):
        return _Seed(node.attr["value"].SerializeToString() if node.op == "Const" else (scope, tensor), is_draw(node))
    parts = [seed_of(scope, name) for name in node.input if not name.startswith("^")]
    formula = node.op, tensor.partition(":")[2].rpartition(":")[2] or "0", *(x.formula for x in parts)
    return parts[0] if node.op == "Identity" else _Seed(formula, any(x.is_fresh for x in parts))


def _unseed(scope: Scope, draw: Any) -> None:
    if draw.op.removesuffix("V2") in _UNSEEDED:  # a function that is called twice comes twice
        op, names = _UNSEEDED[draw.op.removesuffix("V2")]
        own = {new: draw.attr.get(old) or draw.attr.get("T") or AttrValue(type=3) for new, old in names.items()}
        inputs = [name for name in draw.input if not name.startswith("^")]
        del inputs[_seed_positions(draw)]
        seeds = {"seed": AttrValue(i=0), "seed2": AttrValue(i=0)}
        scope.become(draw, op, inputs, **{name: AttrValue(type=x.type) for name, x in own.items()}, **seeds)
    while scope.caller:  # or TensorFlow's optimizer might fold or merge the call
        scope.function.signature.is_stateful = True
        scope, call = scope.caller
        call.op = call.op.removeprefix("Stateless")
