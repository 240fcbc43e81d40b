"""`python -m benchmarks.runtimes` prints the table of docs/runtimes.md: the plugin's exports on other runtimes.

Opt out of OpenVINO's telemetry first, with `opt_in_out --opt_out`.
"""

from __future__ import annotations

import itertools
import os
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx
import onnx.reference
import openvino
import tensorflow as tf
import tract

from .common import export, print_table, runner

Feeds = dict[str, np.ndarray]


def on_onnxruntime(path: Path, feeds: Feeds) -> list[np.ndarray]:
    return runner(onnx.load(path), feeds)()


def on_reference(path: Path, feeds: Feeds) -> list[np.ndarray]:
    return onnx.reference.ReferenceEvaluator(str(path)).run(None, feeds)


def on_openvino(path: Path, feeds: Feeds) -> list[np.ndarray]:
    return list(openvino.Core().compile_model(str(path), "CPU")(feeds).values())


def on_tract(path: Path, feeds: Feeds) -> list[np.ndarray]:
    results = tract.onnx().load(str(path)).into_model().into_runnable().run(list(feeds.values()))
    return [result.to_numpy() for result in results]


RUNTIMES = {"onnxruntime": on_onnxruntime, "onnx": on_reference, "openvino": on_openvino, "tract": on_tract}


def operands(dtype: str, extreme: bool) -> tuple[np.ndarray, np.ndarray]:
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    values = [*range(-20, 21), -100, 100, -30000, 30000, -999983, 999983]
    if extreme:
        values += [low, low + 1, high - 1, high, 2**24 + 1, -(2**24) - 1, 2**53 + 1]
    pairs = [(a, b) for a, b in itertools.product(values, repeat=2) if b and low <= min(a, b) and max(a, b) <= high]
    a, b = np.array(pairs, dtype).T
    return a.copy(), b.copy()


def verdict(runtime: str, path: Path, dtype: str, constant: bool) -> str:
    """A bare Div is exported too, to tell a runtime's own inexactness from the recipes'."""
    for extreme in (False, True):
        a, b = operands(dtype, extreme)
        feeds = {"a": a} if constant else {"a": a, "b": b}
        divisor = 7 if constant else b
        specs = [tf.TensorSpec(a.shape, dtype, name) for name in feeds]
        onnx.save(export(lambda a, b=7: (a // b, a % b), specs), path)
        try:
            results = RUNTIMES[runtime](path, feeds)
        except Exception:  # each runtime has its own classes
            return "fails"
        expected = (tf.constant(a) // divisor).numpy(), (tf.constant(a) % divisor).numpy()
        if not all(map(np.array_equal, results, expected)):
            return "inexact on large values" if extreme else "wrong"
    return "exact"


def bare_div(runtime: str, path: Path, dtype: str) -> str:
    """Stock's single Div on positive operands, which shows whether the runtime itself is exact."""
    a, b = operands(dtype, extreme=True)
    a, b = a[(a > 0) & (b > 0)], b[(a > 0) & (b > 0)]
    onnx.save(export(lambda a, b: a // b, [tf.TensorSpec(a.shape, dtype, name) for name in "ab"], stock=True), path)
    return "exact" if np.array_equal(RUNTIMES[runtime](path, {"a": a, "b": b})[0], a // b) else "inexact"


def main() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        for dtype in (f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)):
            cells = ([verdict(runtime, path, dtype, constant) for constant in (False, True)] for runtime in RUNTIMES)
            rows.append([dtype, *(" / ".join(dict.fromkeys(cell)) for cell in cells)])
        rows += [[f"bare {t} Div", *(bare_div(runtime, path, t) for runtime in RUNTIMES)] for t in ("int32", "int64")]
    header = ["", *(f"{name} {version(name)}" for name in RUNTIMES)]
    print_table("a // b and a % b: by a tensor / by the constant 7", header, rows)


if __name__ == "__main__":
    main()
