from __future__ import annotations

import contextlib
import itertools
import logging
import multiprocessing
import random
import re
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import onnx
import onnxruntime

import tf2onnx_floordiv


def export(function: Callable[..., Any], specs: Sequence[Any], stock: bool = False, opset: int = 15) -> onnx.ModelProto:
    import tensorflow as tf
    import tf2onnx

    logging.getLogger("tf2onnx_floordiv").setLevel(logging.ERROR)
    with tf2onnx_floordiv.disabled() if stock else contextlib.nullcontext():
        traced = tf.function(function, autograph=False)
        return tf2onnx.convert.from_function(traced, list(specs), opset=opset)[0]


def runner(model: onnx.ModelProto, feeds: dict[str, Any]) -> Callable[[], Any]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    onnxruntime.set_default_logger_severity(3)
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, feeds)


def interleaved(calls: dict[str, Callable[[], Any]], rounds: int, repeats: int = 1) -> dict[str, float]:
    """Median seconds a call. Each round runs every contender, in a new order, so that drift hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    order = random.Random(0)
    for _ in range(rounds):
        for name in order.sample(list(calls), len(calls)):
            start = time.perf_counter()
            for _ in range(repeats):
                calls[name]()
            times[name].append((time.perf_counter() - start) / repeats)
    return {name: statistics.median(values) for name, values in times.items()}


def time_models(
    models: dict[str, onnx.ModelProto], feeds: dict[str, Any], rounds: int, repeats: int = 1
) -> dict[str, float]:
    """The mean over several sessions of each model, since where a session's buffers lie moves its time by a tenth."""
    sessions = range(5)
    times = interleaved(
        {f"{name} {i}": runner(models[name], feeds) for i in sessions for name in models}, rounds, repeats
    )
    return {name: statistics.mean(times[f"{name} {i}"] for i in sessions) for name in models}


def peak_megabytes() -> int:
    """Of this process, on Linux. getrusage would report the parent's peak."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) // 1024


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    print(f"\n{title}\n")
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        print("|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row), "|", flush=True)
