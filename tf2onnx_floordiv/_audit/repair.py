"""Rewrites the divisions that audit finds at risk, and writes the result as a new file."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import onnx

from .._about import NAME, REPAIRED_KEY, VERSION, Error, summary
from .._graph.external import data_files, gather_external, spare_data_file
from .._graph.files import StrPath, check_target, read_model, staged, stamp_of
from .._graph.index import Node
from .._ops import FLOOR_DIV
from .._shell import as_operand, for_shell
from .findings import Finding, examine, malformed_as_error, sites_of
from .mending import mark, write_recipes
from .names import short_names
from .sites import Site

_HELD = (
    "Some divisions at risk were left, since they share an output with one that is unclear: errors may cancel there."
)


@dataclass(frozen=True)
class RepairReport:
    """The findings that repair changed, and those that it left. True unless some are `unresolved`."""

    changed: tuple[Finding, ...]
    left: tuple[Finding, ...]
    notes: tuple[str, ...]
    unresolved: tuple[Finding, ...] = ()  # those left that are at risk or unclear, and were not skipped
    command: str | None = None  # which would mend all of those that can be

    def __bool__(self) -> bool:
        return not self.unresolved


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
    named, skipped = _full_names(nodes, list(findings)), _full_names(skip, list(findings))
    spared = {site.division for site in findings if site.node.name in skipped}
    doubted = {site: finding for site, finding in findings.items() if site.is_doubted and site.division not in spared}
    chosen = _choose(doubted, _named_divisions(list(findings), named, spared))
    if chosen:
        with malformed_as_error(source):
            mark(index, {site: site.verdict.replacement or FLOOR_DIV for site in chosen})
            write_recipes(proto, source)
            _keep_safe(proto, source, list(findings))
        proto.metadata_props.extend(
            onnx.StringStringEntryProto(key=key, value=VERSION)
            for key in (NAME, REPAIRED_KEY)
            if not stamp_of(proto, key)
        )
    unresolved = [site for site in doubted if site not in chosen]
    notes = write_checked(proto, source, target) + (_HELD,) * any(x.verdict.status == "at_risk" for x in unresolved)
    changed = tuple(finding for site, finding in findings.items() if site in chosen)
    left = tuple(finding for site, finding in findings.items() if site not in chosen)
    command = _command(source, target, named, skipped, unresolved)
    return RepairReport(changed, left, notes, tuple(findings[site] for site in unresolved), command)


def _keep_safe(model: onnx.ModelProto, path: Path, before: list[Site]) -> None:
    """Mend what was proved safe and no longer can be, since a recipe hides its bounds. Its answers stay the same."""
    safe = {site.node.outputs[0].name: site.verdict.replacement for site in before if site.verdict.status == "safe"}
    while safe:
        index, sites = sites_of(model)
        if not (doubted := [site for site in sites if site.is_doubted and site.node.outputs[0].name in safe]):
            return
        mark(index, {x: safe.pop(x.node.outputs[0].name) or x.verdict.replacement or FLOOR_DIV for x in doubted})
        write_recipes(model, path)


def _full_names(given: Iterable[str], sites: list[Site]) -> set[str]:
    wanted = {given} if isinstance(given, str) else set(given)
    short = short_names(site.node.name for site in sites) if wanted else {}
    known = {shortened: name for name, shortened in short.items()} | {name: name for name in short}
    if unknown := wanted.difference(known):
        raise Error(f"no integer division is named {min(unknown)!r}: audit lists their names")
    return {known[name] for name in wanted}


def _named_divisions(sites: list[Site], named: set[str], spared: set[Node]) -> set[Node]:
    mendable = {site.node.name for site in sites if site.is_doubted and site.verdict.replacement}
    for site in (site for site in sites if site.node.name in named):
        if site.division in spared:
            raise Error(f"the division of node {site.node.name!r} is named both to change and to skip")
        if site.node.name not in mendable:
            raise Error(f"will not change node {site.node.name!r}: {site.verdict.reason}")
    return {site.division for site in sites if site.node.name in named}


def _choose(doubted: dict[Site, Finding], named: set[Node]) -> set[Site]:
    """The named sites, and those at risk. An output is mended whole or not at all, since two errors may cancel."""
    held = {site.division for site in doubted if site.verdict.status == "unclear"} - named
    while True:
        outputs = {name for site, finding in doubted.items() if site.division in held for name in finding.outputs}
        beside = {site.division for site, finding in doubted.items() if outputs.intersection(finding.outputs)} - named
        if beside <= held:
            return {site for site in doubted if site.division not in held}
        held |= beside


def _command(source: Path, target: Path, named: set[str], skipped: set[str], unresolved: list[Site]) -> str | None:
    if not any(site.has_a_right_self for site in unresolved):
        return None
    named = named | {site.node.name for site in unresolved if site.has_a_right_self}
    flags = [*(f"--node={name}" for name in sorted(named)), *(f"--skip={name}" for name in sorted(skipped))]
    return for_shell("tf2onnx-floordiv", "repair", as_operand(source), f"--output={target}", *flags)


def _data_file(model: Path) -> Path:
    return model.with_name(f"{model.name}.data")


def write_checked(model: onnx.ModelProto, source: Path, target: Path) -> tuple[str, ...]:
    notes = []
    with staged(target) as draft:
        data = None
        if gather_external(model, source, _data_file(draft)):
            data = spare_data_file(model, _data_file(draft), target.parent)
            notes.append(f"Its weights are in {target.with_name(data.name)}: keep the two files together.")
        draft.write_bytes(model.SerializeToString())
        if complaint := _check(draft):
            if not _check(source):
                raise Error(f"the repaired model fails onnx.checker, so it was not written: {complaint}")
            notes.append(f"Like its input, it fails onnx.checker: {complaint}")
        if data and target.with_name(data.name).exists():  # with the same content
            data.unlink()
    return tuple(notes)


def _check(path: Path) -> str | None:
    try:
        onnx.checker.check_model(str(path))
    except Exception as error:  # a damaged model makes it raise more than its own ValidationError
        return summary(error)
    return None
