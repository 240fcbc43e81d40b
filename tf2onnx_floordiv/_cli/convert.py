"""Runs tf2onnx's own command line in this process, where the plugin is on."""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .._about import Error, summary
from .._verify.reference import import_tensorflow
from .._verify.sources import Source

SOURCES = {"saved_model": "DIR", "graphdef": "FILE.pb", "checkpoint": "FILE.meta", "keras": "FILE", "tflite": "FILE"}
_CUT_BY_NAMES = ("graphdef", "checkpoint")
# After these, the export no longer has the source's inputs and outputs.
_UNVERIFIABLE = ("inputs_as_nchw", "outputs_as_nchw", "concrete_function", "dequantize")


def import_tensorflow_quietly() -> None:
    """Its start-up messages come from C++, some of them before any log level applies."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            import_tensorflow().get_logger().setLevel("ERROR")
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def convert(flags: list[str], to_verify: bool) -> argparse.Namespace:
    """Returns tf2onnx's reading of the flags."""
    import_tensorflow_quietly()
    argv, sys.argv = sys.argv, ["tf2onnx-floordiv convert", *flags]
    try:
        import tf2onnx.convert

        options: argparse.Namespace = tf2onnx.convert.get_args()
        if to_verify:
            _check_verifiable(options)
        tf2onnx.convert.main()
        return options
    except Exception as error:
        if isinstance(error, Error) or "--debug" in flags:
            raise
        raise Error(f"tf2onnx failed: {summary(error)} (--debug shows the traceback)") from None
    finally:
        sys.argv = argv


def source_of(options: argparse.Namespace) -> Source:
    kind = next(kind for kind in SOURCES if getattr(options, kind))
    names = (options.inputs, options.outputs) if kind in _CUT_BY_NAMES else ()
    return Source(kind, getattr(options, kind), bool(options.rename_inputs or options.rename_outputs), *names)


def _check_verifiable(options: argparse.Namespace) -> None:
    if not (any(getattr(options, kind) for kind in SOURCES) and options.output):
        raise Error("--verify needs --output, and --saved-model, --graphdef, --checkpoint, --keras or --tflite")
    for name in (*_UNVERIFIABLE, *(() if source_of(options).kind in _CUT_BY_NAMES else ("outputs",))):
        if getattr(options, name) is not None and getattr(options, name) is not False:
            raise Error(f"--verify compares with the source's signature, which tf2onnx's {name} option departs from")


@contextmanager
def exported_model(options: argparse.Namespace) -> Iterator[Path]:
    """The ONNX file of a finished conversion, unzipped if need be."""
    with tempfile.TemporaryDirectory() as scratch:
        exported = Path(options.output)
        if options.large_model:
            with zipfile.ZipFile(exported) as archive:
                archive.extractall(scratch)
            exported = Path(scratch, "__MODEL_PROTO.onnx")
        yield exported
