"""What each command does. Each returns its exit code."""

import argparse
import gc
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._about import FLAGS, Error, worded
from .._audit.audit import audit
from .._audit.repair import repair
from .._graph.external import data_files
from .._graph.files import check_target, files_named, read_model
from .._shell import as_operand, for_shell
from .._trial import progress
from .._trial.npz import write_npz
from .._verify.sources import ModelFile, check
from .._verify.verify import verify
from . import as_json, render
from .convert import SOURCES, convert, files_of, import_tensorflow_quietly, source_of
from .output import complain, say

_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # at Python's 700, a large audit spends a fifth of its time collecting
_CONVERT_HELP = """Takes tf2onnx's flags, listed below.
With --verify it writes the export only if that matches TensorFlow. It then also takes
--verify-inputs FILE.npz, and verify's --shape, --range, --trials, --seed, --rtol, --atol and --save-failure.
"""


class _Differs(Exception):
    """Verify has reported a difference."""


def _samples(args: argparse.Namespace) -> list[str]:
    return [path for given in args.inputs or () for path in files_named(given, ".npz")]


def _trial_options(args: argparse.Namespace, *models: str, source: Iterable[Path] = ()) -> dict[str, Any]:
    samples = _samples(args)
    if args.save_failure is not None:
        weights = (file for name in models if os.path.isfile(args.save_failure) for file in _data_of(Path(name)))
        check_target(args.save_failure, {*map(Path, (*models, *samples)), *source, *weights})
        if Path(args.save_failure).suffix.lower() != ".npz":
            raise Error(f"--save-failure takes a name that ends in .npz, not {args.save_failure}")
    steering = {"shapes": dict(args.shape or ()), "ranges": dict(args.range or ())}
    return {"inputs": samples or None, "trials": args.trials, "seed": args.seed, **steering}


def _data_of(model: Path) -> set[Path]:
    with suppress(Error):  # which the command will report
        return data_files(read_model(model), model)
    return set()


def _convert(args: argparse.Namespace) -> int:
    if {"-h", "--help"} & set(args.tf2onnx_flags):
        say(_CONVERT_HELP)

    def require_agreement(options: argparse.Namespace, exported: Path) -> None:
        args.signature_def, args.tag, args.json = (options.signature_def or [None])[0], options.tag, False
        try:
            if not _verified(args, source_of(options), exported, options.output, "--verify-inputs"):
                raise _Differs
        except Error as error:
            raise Error(worded(error, FLAGS | {"inputs": "--verify-inputs"})) from None

    try:
        convert(args.tf2onnx_flags, require_agreement if args.verify else None, set(map(Path, _samples(args))))
    except _Differs:
        say("Nothing was written. To get the file all the same, leave out --verify.")
        return 1
    return 0


def _verify(args: argparse.Namespace) -> int:
    source = next(ModelFile(kind, getattr(args, kind)) for kind in SOURCES if getattr(args, kind) is not None)
    read_model(Path(args.model))  # a mistyped name should not wait for TensorFlow
    check(source)
    return 0 if _verified(args, source, Path(args.model), args.model, "--inputs") else 1


def _verified(args: argparse.Namespace, source: ModelFile, exported: Path, name: str, inputs_flag: str) -> bool:
    options = _trial_options(args, name, source=files_of(source.kind, source.path))
    options |= {key: getattr(args, key) for key in ("rtol", "atol", "signature_def", "tag")}
    import_tensorflow_quietly()
    report = verify(source, exported, **options)
    if report.difference and args.save_failure:
        write_npz(Path(args.save_failure), report.difference.inputs)
    say(as_json.of_verify(report) if args.json else report)
    if report.difference and not args.json:
        if args.save_failure:
            say(f"replay it with {for_shell(inputs_flag, as_operand(args.save_failure))}")
        if not args.inputs:
            say(f"If such an input cannot occur, steer with --shape and --range, or give real ones with {inputs_flag}.")
    return report.ok


def _audit(args: argparse.Namespace) -> int:
    entries: list[dict[str, Any]] = []
    paths, reports = [], []
    for given in args.models:
        try:
            paths += files_named(given, ".onnx")
        except Error as error:
            entries.append({"path": given, "ok": False, "error": complain(error)})
    options = _trial_options(args, *paths)
    if args.save_failure and not (args.confirm and len(paths) <= 1):
        raise Error("--save-failure needs --confirm, and one model")
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    for number, path in enumerate(paths, 1):
        progress.show(f"file {number} of {len(paths)}" * (len(paths) > 1))
        try:
            reports.append(audit(path, confirm=args.confirm, **options))
        except Error as error:
            entries.append({"path": path, "ok": False, "error": complain(error)})
            continue
        progress.show("")
        if args.json:
            entries.append(as_json.of_model(path, reports[-1]))
        else:
            say(render.audit_text(path, reports[-1]))
    witnesses = [finding.witness for report in reports for finding in report.findings if finding.witness]
    if witnesses and args.save_failure:
        write_npz(Path(args.save_failure), witnesses[0].inputs)
    code = 2 if any("error" in entry for entry in entries) else 0 if all(reports) else 1
    if args.json:
        say(
            as_json.document(
                ok=all(entry["ok"] for entry in entries), exit_code=code, judged="divisions", models=entries
            )
        )
    elif advice := render.audit_advice(reports):
        say(f"\n{advice}")
    return code


def _repair(args: argparse.Namespace) -> int:
    report = repair(args.model, args.output, nodes=args.node, skip=args.skip)
    say(as_json.of_repair(report) if args.json else render.repair_text(args.output, report))
    return 0 if report else 1


COMMANDS = {"convert": _convert, "verify": _verify, "audit": _audit, "repair": _repair}
