"""Whole networks: inference, conversion time and peak memory, each as the plugin's over stock's."""

from __future__ import annotations

import multiprocessing
import re
from functools import partial
from pathlib import Path

import numpy as np

from .common import export, interleaved, print_table, runner, time_models
from .networks import NETWORKS


def peak_memory(name: str, stock: bool) -> int:
    """Of a new process, on Linux. getrusage would report the parent's peak."""
    function, specs, _ = NETWORKS[name]
    export(function, specs, stock)
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure(name: str) -> list[object]:
    function, specs, feeds = NETWORKS[name]
    conversions = {"stock": partial(export, function, specs, True), "plugin": partial(export, function, specs)}
    models = {side: convert() for side, convert in conversions.items()}
    np.testing.assert_allclose(*(runner(model, feeds)()[0] for model in models.values()), atol=1e-4)
    inference = time_models(models, feeds, rounds=100)
    conversion = interleaved(conversions, rounds=7)
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        memory = {side: pool.apply(peak_memory, (name, side == "stock")) for side in conversions}
    return [name, *(f"{x['plugin'] / x['stock']:.3f}" for x in (inference, conversion, memory))]


def main() -> None:
    header = ["", "inference", "conversion time", "peak memory"]
    print_table("Whole models: plugin over stock", header, [measure(name) for name in NETWORKS])
