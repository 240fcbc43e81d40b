"""Rewrites the divisions that audit finds at risk, and writes the result as a new file."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import onnx

from .._about import NAME, VERSION, Error, summary
from .._graph.external import data_files, gather_external
from .._graph.files import StrPath, check_target, read_model, staged, stamp_of
from .findings import Finding, examine, malformed_as_error, sites_of
from .mending import mark, write_recipes
from .names import short_names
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
        nodes: Names of unclear divisions to change too, in full or as audit shortens them.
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
    check_target(output, inputs)
    if len(inputs) > 1:
        check_target(_data_file(target), inputs)
    index, findings = examine(proto, source)
    chosen = _choose(list(findings), nodes, skip)
    if chosen:
        with malformed_as_error(source):
            mark(index, list(findings), chosen)
            write_recipes(proto, source)
            _keep_safe(proto, source, list(findings))
    if stamp_of(proto) is None:
        proto.metadata_props.add(key=NAME, value=VERSION)
    notes = write_checked(proto, source, target)
    changed = tuple(finding for site, finding in findings.items() if site in chosen)
    return RepairReport(changed, tuple(finding for site, finding in findings.items() if site not in chosen), notes)


def _keep_safe(model: onnx.ModelProto, path: Path, before: list[Site]) -> None:
    """Mend what was proved safe and no longer can be, since a recipe hides its bounds. Its answers stay the same."""
    safe = {site.node.outputs[0].name for site in before}
    safe -= {site.node.outputs[0].name for site in before if site.verdict.status != "safe"}
    while safe:
        index, sites = sites_of(model)
        doubted = {site for site in sites if site.verdict.status != "safe" and site.node.outputs[0].name in safe}
        if not doubted:
            return
        mark(index, sites, doubted)
        write_recipes(model, path)
        safe -= {site.node.outputs[0].name for site in doubted}


def _full_names(given: Iterable[str], sites: list[Site]) -> set[str]:
    wanted = {given} if isinstance(given, str) else set(given)
    short = short_names(site.node.name for site in sites) if wanted else {}
    known = {shortened: name for name, shortened in short.items()} | {name: name for name in short}
    if unknown := wanted.difference(known):
        raise Error(f"no integer division is named {min(unknown)!r}: audit lists their names")
    return {known[name] for name in wanted}


def _choose(sites: list[Site], nodes: Iterable[str], skip: Iterable[str]) -> set[Site]:
    named, skipped = _full_names(nodes, sites), _full_names(skip, sites)
    if both := named & skipped:
        raise Error(f"node {min(both)!r} is named both to change and to skip")
    chosen = {
        site
        for site in sites
        if (site.verdict.status == "at_risk" and site.node.name not in skipped)
        or (site.verdict.replacement and site.node.name in named)
    }
    refused = named - {site.node.name for site in chosen}
    for site in sites:
        if site.node.name in refused:
            raise Error(f"will not change node {site.node.name!r}: {site.verdict.reason}")
    return chosen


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
    except Exception as error:  # a damaged model makes it raise more than its own ValidationError
        return summary(error)
    return None
