"""Whole networks: inference, conversion time and peak memory, each as the plugin's over stock's."""

from __future__ import annotations

from functools import partial

import numpy as np

from .common import export, in_new_process, interleaved, peak_megabytes, print_table, runner, time_models
from .networks import NETWORKS

SIDES = {"stock": True, "ours": False}


def converting_memory(name: str, stock: bool) -> int:
    export(*NETWORKS[name][:2], stock)
    return peak_megabytes()


def measure(name: str) -> list[object]:
    function, specs, feeds = NETWORKS[name]
    conversions = {side: partial(export, function, specs, stock) for side, stock in SIDES.items()}
    models = {side: convert() for side, convert in conversions.items()}
    np.testing.assert_allclose(*(runner(model, feeds)()[0] for model in models.values()), atol=1e-4)
    inference = time_models(models, feeds, rounds=30)
    conversion = interleaved(conversions, rounds=7)
    memory = {side: in_new_process(converting_memory, name, stock) for side, stock in SIDES.items()}
    return [name, *(x["ours"] / x["stock"] for x in (inference, conversion, memory))]


def main() -> None:
    header = ["", "inference", "conversion time", "conversion memory"]
    print_table("Whole models: plugin over stock", header, map(measure, NETWORKS))
