"""Whole networks: inference, conversion time and peak memory, each as the plugin's over stock's."""

from __future__ import annotations

import multiprocessing
import re
from functools import partial
from pathlib import Path

import numpy as np

from .common import export, interleaved, print_table, runner, time_models
from .networks import NETWORKS


def peak_memory(name: str, version: int) -> int:
    """Of a new process, on Linux. getrusage would report the parent's peak."""
    function, specs, _ = NETWORKS[name]
    export(function, specs, version)
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure(name: str) -> list[list[object]]:
    function, specs, feeds = NETWORKS[name]
    conversions = {str(version): partial(export, function, specs, version) for version in (0, 1, 2)}
    models = {version: convert() for version, convert in conversions.items()}
    for version in "12":
        np.testing.assert_allclose(*(runner(models[side], feeds)()[0] for side in (version, "0")), atol=1e-4)
    inference = time_models(models, feeds, rounds=60)
    conversion = interleaved(conversions, rounds=7)
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        memory = {version: pool.apply(peak_memory, (name, int(version))) for version in conversions}
    return [[name, v, *(f"{x[v] / x['0']:.3f}" for x in (inference, conversion, memory))] for v in "12"]


def main() -> None:
    header = ["", "version", "inference", "conversion time", "peak memory"]
    print_table("Whole models: plugin over stock", header, [row for name in NETWORKS for row in measure(name)])
