"""The command line. Exit 0: all is well; 1: a difference or a finding; 2: the command could not do its work."""

from __future__ import annotations

import argparse
import gc
import io
import os
import re
import sys
import traceback
from pathlib import Path
from typing import Any

from .._about import FLAGS, VERSION, Error, summary, worded
from .._audit.audit import audit
from .._audit.repair import repair
from .._graph.files import check_target, read_model
from .._trial import progress
from .._trial.npz import write_npz
from .._trial.search import DEFAULT_TRIALS
from .._verify.sources import Source, check
from .._verify.verify import verify
from . import as_json, render
from .convert import SOURCES, convert, exported_model, import_tensorflow_quietly, source_of

_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # at Python's 700, a large audit spends a fifth of its time collecting


def main(argv: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = _parser()
    args, rest = parser.parse_known_args(argv)
    if rest and args.run is not _convert:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    args.tf2onnx_flags = rest
    try:
        with progress.shown(not getattr(args, "json", False)):
            return int(args.run(args))
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader left, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 141
    except Exception as error:  # Python's own exit code would be 1, which means a finding
        if "--debug" in rest:
            traceback.print_exc()
        message = _complain(error)
        if getattr(args, "json", False):
            print(as_json.document(ok=False, error=message))
        return 2


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("tf2onnx-floordiv", description="Exact integer division for tf2onnx exports.")
    parser.add_argument("--version", action="version", version=VERSION)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Any, text: str, **options: Any) -> Any:
        subparser = commands.add_parser(name, help=text, description=text, allow_abbrev=False, **options)
        subparser.set_defaults(run=run)
        return subparser.add_argument

    add = command("convert", _convert, "export with the plugin on, given tf2onnx's flags", add_help=False)
    add("--verify", action="store_true")

    add = command("verify", _verify, "check that an export matches TensorFlow")
    add("model", metavar="MODEL.onnx")
    sources = commands.choices["verify"].add_mutually_exclusive_group(required=True)
    for kind, placeholder in SOURCES.items():
        sources.add_argument(f"--{kind.replace('_', '-')}", metavar=placeholder)
    add("--signature_def", metavar="NAME", help="default: the first, as in tf2onnx")
    add("--tag", help="default: serve")
    _add_trial_options(add)
    add("--rtol", type=float, help="relative tolerance for floats")
    add("--atol", type=float, help="absolute tolerance for floats")
    add("--json", action="store_true")

    add = command("audit", _audit, "find the bug in ONNX files")
    add("models", nargs="+", metavar="MODEL.onnx")
    add("--confirm", action="store_true", help="run the model, to find an input that shows each finding wrong")
    _add_trial_options(add)
    add("--json", action="store_true")

    add = command("repair", _repair, "mend the bug in an ONNX file")
    add("model", metavar="MODEL.onnx")
    add("--output", required=True, metavar="NEW.onnx")
    add("--node", action="append", default=[], metavar="NAME", help="also change this unclear node; repeatable")
    add("--skip", action="append", default=[], metavar="NAME", help="leave this node as it is; repeatable")
    return parser


def _add_trial_options(add: Any) -> None:
    add("--inputs", metavar="FILE.npz", help="real inputs, in place of made-up ones")
    add("--shape", action="append", type=_shape, metavar="NAME=2,?,80", help="an input's shape; ? stays open")
    add("--range", action="append", type=_range, metavar="NAME=LOW,HIGH", help="an input's values, both ends included")
    add("--trials", type=int, default=DEFAULT_TRIALS, metavar="N", help="default: %(default)s")
    add("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    add("--save-failure", metavar="FILE.npz", help="write the failing input, for --inputs")


def _trial_options(args: argparse.Namespace, *models: str) -> dict[str, Any]:
    if args.save_failure is not None:
        check_target(args.save_failure, {Path(path) for path in (*models, args.inputs) if path})
        if Path(args.save_failure).suffix.lower() != ".npz":
            raise Error(f"--save-failure takes a name that ends in .npz, not {args.save_failure}")
    steering = {"shapes": dict(args.shape or ()), "ranges": dict(args.range or ())}
    return {"inputs": args.inputs, "trials": args.trials, "seed": args.seed, **steering}


def _shape(text: str) -> tuple[str, list[int | None]]:
    name, sizes = _named_list(text, ",x")
    if not name or not all(re.fullmatch(r"[0-9]+|-1|\?|None", size) for size in sizes):
        raise argparse.ArgumentTypeError(f"expected NAME=SIZE,SIZE,... with ? for an open size, not {text!r}")
    return name, [int(size) if size.isdigit() else None for size in sizes]


def _range(text: str) -> tuple[str, tuple[float, float]]:
    name, ends = _named_list(text, ",:")
    try:
        low, high = (int(end) if re.fullmatch(r"[-+]?[0-9]+", end) else float(end) for end in ends)
    except ValueError:
        name = ""
    if not name:
        raise argparse.ArgumentTypeError(f"expected NAME=LOW,HIGH, not {text!r}")
    return name, (low, high)


def _named_list(text: str, separators: str) -> tuple[str, list[str]]:
    name, _, items = text.rpartition("=")
    items = items.strip("[](), ")
    return name.strip(), [item.strip() for item in re.split(f"[{separators}]", items)] if items else []


def _complain(error: Exception) -> str:
    message = (
        worded(error, FLAGS) if isinstance(error, Error) else f"unexpected {type(error).__name__}: {summary(error)}"
    )
    print(f"tf2onnx-floordiv: error: {render.printable(message)}", file=sys.stderr)
    return message


def _convert(args: argparse.Namespace) -> int:
    if {"-h", "--help"} & set(args.tf2onnx_flags):
        print("Takes tf2onnx's flags, listed below, and --verify, which then checks the export against TensorFlow.\n")
    options = convert(args.tf2onnx_flags, args.verify)
    if not args.verify:
        return 0
    with exported_model(options) as exported:
        report = verify(
            source_of(options), exported, signature_def=(options.signature_def or [None])[0], tag=options.tag
        )
    print(report)
    return 0 if report else 1


def _verify(args: argparse.Namespace) -> int:
    options = _trial_options(args, args.model) | {
        name: getattr(args, name) for name in ("rtol", "atol", "signature_def", "tag")
    }
    source = next(Source(kind, getattr(args, kind)) for kind in SOURCES if getattr(args, kind) is not None)
    read_model(Path(args.model))  # a mistyped name should not wait for TensorFlow
    check(source)
    import_tensorflow_quietly()
    report = verify(source, args.model, **options)
    if report.difference and args.save_failure:
        write_npz(Path(args.save_failure), report.difference.inputs)
    print(as_json.of_verify(report) if args.json else report)
    if report.difference and not args.json:
        if args.save_failure:
            print(render.printable(f"replay it with --inputs {args.save_failure}"))
        if not args.inputs:
            print("If such an input cannot occur, steer with --shape and --range, or give real ones with --inputs.")
    return 0 if report else 1


def _audit(args: argparse.Namespace) -> int:
    options = _trial_options(args, *args.models)
    if args.save_failure and not (args.confirm and len(args.models) == 1):
        raise Error("--save-failure needs --confirm, and one model")
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    reports, entries = [], []
    for path in args.models:
        try:
            reports.append(audit(path, confirm=args.confirm, **options))
        except Error as error:
            entries.append({"path": path, "ok": False, "error": _complain(error)})
            continue
        if args.json:
            entries.append(as_json.of_model(path, reports[-1]))
        else:
            print(render.audit_text(path, reports[-1]))
    witnesses = [finding.witness for report in reports for finding in report.findings if finding.witness]
    if witnesses and args.save_failure:
        write_npz(Path(args.save_failure), witnesses[0].inputs)
    all_read = len(reports) == len(args.models)
    if args.json:
        print(as_json.document(ok=all_read and all(report.ok for report in reports), models=entries))
    elif advice := render.audit_advice(reports):
        print(f"\n{advice}")
    return 2 if not all_read else 0 if all(reports) else 1


def _repair(args: argparse.Namespace) -> int:
    print(render.repair_text(args.output, repair(args.model, args.output, nodes=args.node, skip=args.skip)))
    return 0
