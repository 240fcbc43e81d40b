"""The findings of one model, which audit reports and repair acts on."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import onnx

from .._about import Error, summary
from .._graph.defaults import index_of
from .._graph.external import inline_small_integers
from .._graph.functions import inline_functions
from .._graph.index import Index, Node, Value
from .._lower.bounds import Bounds
from .._trial.signature import Inputs
from .expressions import Expressions
from .sites import Site, find_sites
from .verdicts import Status


@dataclass(frozen=True)
class Witness:
    """An input on which one division changes an output of the model."""

    inputs: Inputs = field(compare=False, repr=False)
    operands: tuple[Any, Any] | None  # at the node; None inside a Scan
    onnx: int | None  # what the node gives for them; None where the runtime is at fault, not the rounding
    repaired: int | None
    effect: str  # on the model's output
    source: str | None = None  # of a real input, whose values are not shown


@dataclass(frozen=True)
class Finding:
    """One use of an integer division, and what audit makes of it."""

    node: str
    status: Status
    reason: str
    outputs: tuple[str, ...]  # those of the model that it reaches
    expression: str | None = None  # unless it is safe
    condition: str | None = None  # it is wrong only if this holds
    witness: Witness | None = None


@contextmanager
def malformed_as_error(path: Path) -> Iterator[None]:
    """Turns what a malformed model makes the analysis raise into an Error. Checking first would double its time."""
    try:
        yield
    except (LookupError, ValueError, TypeError, AttributeError, ArithmeticError) as error:
        raise Error(f"{path} has a malformed node or tensor ({summary(error)})") from None


def sites_of(model: onnx.ModelProto) -> tuple[Index, list[Site]]:
    """The sites of a model that `examine` has seen before."""
    index = index_of(model)
    return index, find_sites(model, index, Bounds(index))


def examine(model: onnx.ModelProto, path: Path) -> tuple[Index, dict[Site, Finding]]:
    """A finding for each site of the model."""
    with malformed_as_error(path):
        inline_functions(model, path)
        inline_small_integers(model, path)
        index = index_of(model)
        bounds = Bounds(index)
        sites = find_sites(model, index, bounds)
        reached, expressions = _reached_outputs(index), Expressions(bounds, {value.name for value in model.graph.input})

        @functools.cache
        def names(mask: int) -> tuple[str, ...]:
            bits = reversed(f"{mask:b}")
            return tuple(output.name for output, bit in zip(index.main.outputs, bits) if bit == "1")

        def finding(site: Site) -> Finding:
            status, reason, _ = site.verdict
            shown = () if status == "safe" else (expressions.of(site), expressions.condition(site))
            return Finding(site.node.name, status, reason, names(reached[site.node]), *shown)

        return index, {site: finding(site) for site in sites}


def _reached_outputs(index: Index) -> dict[Node, int]:
    """A bit for each model output. A body's results count as reaching all that its node reaches."""
    masks: defaultdict[Value, int] = defaultdict(int)
    for position, output in enumerate(index.main.outputs):
        masks[output] |= 1 << position
    reached = {}
    for node in reversed(index.nodes):
        mask = 0
        for value in node.outputs:
            mask |= masks[value]
        for value in (*node.inputs, *(x for body in node.bodies for x in body.outputs)) if node.bodies else node.inputs:
            masks[value] |= mask
        reached[node] = mask
    return reached
