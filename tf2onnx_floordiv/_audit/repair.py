"""Rewrites the divisions that audit finds at risk, and writes the result as a new file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import onnx
from onnx import helper

from .._about import NAME, VERSION, Error, summary
from .._graph.defaults import DEFAULTS_IR_VERSION, fed_inputs
from .._graph.files import (
    StrPath,
    check_target,
    data_files,
    gather_external,
    read_model,
    staged,
    stamp_of,
)
from .._graph.index import INTEGERS, Index, Node
from .._lower.lowering import lower
from .._lower.marks import describing
from .._ops.table import FLOOR_DIV, MIN_OPSET, TRUNCATE_MOD
from .audit import Finding, examine
from .sites import Site


@dataclass(frozen=True)
class RepairReport:
    """The findings that repair changed, and those that it left."""

    changed: tuple[Finding, ...]
    left: tuple[Finding, ...]
    notes: tuple[str, ...]


def repair(model: StrPath, output: StrPath, *, nodes: Iterable[str] = (), skip: Iterable[str] = ()) -> RepairReport:
    """Write a copy of an ONNX file whose at-risk divisions are exact.

    Args:
        model: The path of the ONNX file, which is never changed.
        output: The path of the copy.
        nodes: Names of unclear divisions to change too.
        skip: Names of divisions to leave as they are.

    Raises:
        Error: Nothing was written, and the message says why.

    Example:
        for finding in repair("old.onnx", "new.onnx", skip=["encoder/floordiv"]).changed:
            print(finding.node)
    """
    source, target = Path(model), Path(output)
    proto = read_model(source)
    inputs = {source, *data_files(proto, source)}
    check_target(target, inputs)
    if len(inputs) > 1:
        check_target(_data_file(target), inputs)
    index, findings = examine(proto, source)
    chosen = _choose(list(findings), _as_set(nodes), _as_set(skip))
    if chosen:
        if index.opset < MIN_OPSET:
            raise Error(f"repair needs opset {MIN_OPSET} or newer, and {source} has {index.opset}")
        fed = fed_inputs(proto)
        _mark(index, list(findings), chosen)
        lower(Index(proto.graph, index.opset, fed))
        proto.ir_version = max(proto.ir_version, DEFAULTS_IR_VERSION)  # or a new constant would have to be an input
    if stamp_of(proto) is None:
        proto.metadata_props.add(key=NAME, value=VERSION)
    notes = write_checked(proto, source, target)
    changed = tuple(finding for site, finding in findings.items() if site in chosen)
    return RepairReport(changed, tuple(finding for site, finding in findings.items() if site not in chosen), notes)


def _as_set(names: Iterable[str]) -> set[str]:
    return {names} if isinstance(names, str) else set(names)


def _choose(sites: list[Site], named: set[str], skipped: set[str]) -> set[Site]:
    if both := named & skipped:
        raise Error(f"node {min(both)!r} is named both to change and to skip")
    if unknown := (named | skipped) - {site.node.name for site in sites}:
        raise Error(f"no integer division is named {min(unknown)!r}: audit lists their names")
    chosen = {
        site
        for site in sites
        if (site.status == "at_risk" and site.node.name not in skipped)
        or (site.status == "unclear" and site.node.name in named and site.division.outputs[0].dtype in INTEGERS)
    }
    refused = named - {site.node.name for site in chosen}
    for site in sites:
        if site.node.name in refused:
            raise Error(f"will not change node {site.node.name!r}: {site.reason}")
    return chosen


def _mark(index: Index, sites: list[Site], chosen: set[Site]) -> None:
    """Make each chosen use read an exact division. With a floored quotient, FloorMod's own Mul and Sub are right."""
    uses: defaultdict[Node, list[Site]] = defaultdict(list)
    for site in sites:
        uses[site.division].append(site)
    copies: defaultdict[Node, list[onnx.NodeProto]] = defaultdict(list)
    for division, its_sites in uses.items():
        exact = its_sites[-1] in chosen  # the last site stands for all readers that have none of their own
        for site in its_sites:
            if (site in chosen) != exact:
                own_nodes = _unshare(index, site)
                if site in chosen:
                    _make_exact(own_nodes[0], division)
                copies[site.path[-1]] += own_nodes
        if exact:
            _make_exact(division.proto, division)
    if copies:
        for graph in index.graphs:
            graph.set_nodes([proto for node in graph.nodes for proto in (*copies[node], node.proto)])


def _unshare(index: Index, site: Site) -> list[onnx.NodeProto]:
    """Give one use its own copy of the Div that tf2onnx merged, and of the nodes that lead from it."""
    *shared, reader = site.division, *site.path
    renamed = {node.outputs[0].name: index.fresh_name(f"unshared/{node.name}") for node in shared}
    copies = []
    for node in shared:
        name = renamed[node.outputs[0].name]
        inputs = [renamed.get(value.name, value.name) for value in node.inputs]
        # A prefix leaves the end of the name, which a later audit judges by, as it was.
        copies.append(helper.make_node(node.op_type, inputs, [name], f"{name}/{node.name}"))
    reader.proto.input[:] = [renamed.get(name, name) for name in reader.proto.input]
    return copies


def _make_exact(proto: onnx.NodeProto, division: Node) -> None:
    proto.name = proto.name or division.name
    proto.op_type = (FLOOR_DIV if division.op_type == "Div" else TRUNCATE_MOD).mark
    dtype = division.outputs[0].dtype
    proto.attribute.extend(
        helper.make_attribute(*item) for item in describing([dtype] * 2, [dtype], [None] * 2).items()
    )


def _data_file(model: Path) -> Path:
    return model.with_name(f"{model.name}.data")


def write_checked(model: onnx.ModelProto, source: Path, target: Path) -> tuple[str, ...]:
    notes = []
    with staged(target) as draft:
        if gather_external(model, source, _data_file(draft)):
            notes.append(f"Its weights are in {_data_file(target)}: keep the two files together.")
        draft.write_bytes(model.SerializeToString())
        if complaint := _check(draft):
            if not _check(source):
                raise Error(f"the repaired model fails onnx.checker, so it was not written: {complaint}")
            notes.append(f"Like its input, it fails onnx.checker: {complaint}")
    return tuple(notes)


def _check(path: Path) -> str | None:
    try:
        onnx.checker.check_model(str(path))
    except onnx.checker.ValidationError as error:
        return summary(error)
    return None
