"""Runs tf2onnx's own command line in this process, where the plugin is on."""

from __future__ import annotations

import argparse
import errno
import logging
import os
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Callable

from .._about import Error, summary
from .._graph.files import check_target, staged
from .._verify import tfjs
from .._verify.reference import import_tensorflow
from .._verify.sources import ModelFile

SOURCES = {
    "saved_model": "DIR",
    "graphdef": "FILE.pb",
    "checkpoint": "FILE.meta",
    "keras": "FILE",
    "tflite": "FILE",
    "tfjs": "FILE.json",
}
_CUT_BY_NAMES = ("graphdef", "checkpoint")
# What else a source is made of. An earlier export may lie among these files, and may be replaced.
_PARTS_OF_A_FOLDER = ("saved_model.pb*", "fingerprint.pb", "keras_metadata.pb", "variables/**/*", "assets*/**/*")
_COMPANIONS = {"checkpoint": ("checkpoint", "*.index", "*.data-?????-of-*")}
# After these, the export no longer has the source's inputs and outputs.
_UNVERIFIABLE = ("inputs_as_nchw", "outputs_as_nchw", "concrete_function", "dequantize")


def import_tensorflow_quietly() -> None:
    """Imports it without its start-up messages. They come from C++, some of them before any log level applies."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            import_tensorflow().get_logger().setLevel("ERROR")
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def convert(flags: list[str], check: Callable[[argparse.Namespace, Path], None] | None, read: set[Path]) -> None:
    """Converts, and spares the files that `check` will `read`.

    `check` gets tf2onnx's reading of the flags and a draft. Any error leaves every file as it was.
    """
    import_tensorflow_quietly()
    argv, sys.argv = sys.argv, ["tf2onnx-floordiv convert", *flags]
    try:
        import tf2onnx.convert

        options: argparse.Namespace = tf2onnx.convert.get_args()
        targets = _targets(options, read)
        if check:
            _check_verifiable(options, targets)
        with ExitStack() as stack:
            drafts = {flag: stack.enter_context(staged(target)) for flag, target in targets.items()}
            for flag, draft in drafts.items():
                stack.enter_context(_logged_as(draft, getattr(options, flag)))
                sys.argv += [f"--{flag}", str(draft)]  # the last one counts
            _run(tf2onnx.convert.main, "--debug" in flags)
            if check:
                check(
                    options,
                    stack.enter_context(_unzipped(drafts["output"])) if options.large_model else drafts["output"],
                )
    finally:
        sys.argv = argv


def _run(main: Callable[[], None], shows_traceback: bool) -> None:
    try:
        main()
    except Exception as error:
        is_a_failed_write = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)
        if isinstance(error, Error) or is_a_failed_write or shows_traceback:
            raise
        raise Error(f"tf2onnx failed: {summary(error)} (--debug shows the traceback)") from None


def _targets(options: argparse.Namespace, read: set[Path]) -> dict[str, Path]:
    """The files to write, by flag. As tf2onnx does, it makes their folders, follows a link, and writes to a device."""
    targets: dict[str, Path] = {}
    sources = (files_of(kind, getattr(options, kind)) for kind in SOURCES if getattr(options, kind))
    read = read.union(map(Path, options.load_op_libraries or ()), *sources)
    for flag in ("output", "output_frozen_graph"):
        given = getattr(options, flag)
        if not given or Path(given).is_char_device() or Path(given).is_fifo():
            continue
        name = os.path.realpath(given) if os.path.islink(given) else given
        if Path(name).resolve() in map(Path.resolve, targets.values()):
            raise Error(f"--output and --output_frozen_graph both name {given}")
        with suppress(OSError):  # check_target says so
            os.makedirs(os.path.dirname(name) if os.path.basename(name) else "", exist_ok=True)
        check_target(name, read)
        targets[flag] = Path(name)
    return targets


def files_of(kind: str, given: str) -> set[Path]:
    """What a source is made of."""
    path = Path(given)
    folder, parts = (path, _PARTS_OF_A_FOLDER) if path.is_dir() else (path.parent, _COMPANIONS.get(kind, ()))
    return {path}.union(tfjs.weight_files(path) if kind == "tfjs" else (), *(folder.glob(part) for part in parts))


@contextmanager
def _logged_as(draft: Path, name: str) -> Iterator[None]:
    """Has tf2onnx's log name the user's file, and not the draft."""

    def rename(record: logging.LogRecord) -> bool:
        record.args = (name,) if record.args == (str(draft),) else record.args
        return True

    logging.getLogger("tf2onnx").addFilter(rename)
    try:
        yield
    finally:
        logging.getLogger("tf2onnx").removeFilter(rename)


def source_of(options: argparse.Namespace) -> ModelFile:
    kind = next(kind for kind in SOURCES if getattr(options, kind))
    names = (options.inputs, options.outputs) if kind in _CUT_BY_NAMES else ()
    was_renamed = bool(options.rename_inputs or options.rename_outputs)
    return ModelFile(kind, getattr(options, kind), was_renamed, bool(options.shape_override), *names)


def _check_verifiable(options: argparse.Namespace, targets: dict[str, Path]) -> None:
    if not (any(getattr(options, kind) for kind in SOURCES) and options.output):
        raise Error("--verify needs --output, and --saved-model, --graphdef, --checkpoint, --keras, --tflite or --tfjs")
    if "output" not in targets:
        raise Error(f"--verify needs a file as --output, and {options.output} is a device or a pipe")
    for name in (*_UNVERIFIABLE, *(() if source_of(options).kind in _CUT_BY_NAMES else ("outputs",))):
        if getattr(options, name) is not None and getattr(options, name) is not False:
            raise Error(f"--verify compares with the source's signature, which tf2onnx's {name} option departs from")


@contextmanager
def _unzipped(large_model: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(large_model) as archive:
        archive.extractall(scratch)
        yield Path(scratch, "__MODEL_PROTO.onnx")
