"""Greedy generation with keras-hub, in TensorFlow and in ONNX Runtime. It fails if their tokens differ.

It needs the packages of the README's real model, and downloads distilgpt2.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import onnxruntime
import tensorflow as tf
from keras_hub import models

from .common import export, in_new_process, interleaved, peak_megabytes, print_table

PROMPT, LENGTH = 8, 64


MODELS = {
    "distilgpt2": lambda: models.GPT2CausalLM.from_preset("hf://distilbert/distilgpt2", preprocessor=None),
    "a small Llama": lambda: models.LlamaCausalLM(models.LlamaBackbone(2000, 2, 4, 128, 256, 2)),
}


def contenders(function: Any, specs: list[Any]) -> Any:
    """A function that times both on some inputs, once it has seen that they agree."""
    traced = tf.function(function, input_signature=specs)
    session = onnxruntime.InferenceSession(export(traced, specs).SerializeToString())

    def time(*inputs: Any) -> dict[str, float]:
        feeds = {spec.name: x for spec, x in zip(specs, inputs)}
        calls = {"ours": lambda: session.run(None, feeds), "theirs": lambda: tf.nest.flatten(traced(*inputs))}
        for actual, expected in zip(calls["ours"](), calls["theirs"]()):
            np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-3)
        return interleaved(calls, rounds=3)

    return time


def measure(name: str, is_whole: bool) -> list[list[object]]:
    model = MODELS[name]()

    def generate(ids: Any, mask: Any) -> Any:
        return model.generate_step({"token_ids": ids, "padding_mask": mask})["token_ids"]

    def step(ids: Any, cache: Any, index: Any) -> Any:
        logits, _, cache = model.call_with_cache(ids, cache, index)
        return tf.argmax(logits, -1), logits, cache

    model.compile(sampler="greedy")
    ids = np.random.default_rng(0).integers(200, 2000, (4, LENGTH), np.int32) * (np.arange(LENGTH) < PROMPT)
    if is_whole:
        time = contenders(
            generate, [tf.TensorSpec([None, None], t, x) for t, x in ((tf.int32, "ids"), (tf.bool, "mask"))]
        )
        runs = {f"generate_step, batch {n}": time(ids[:n], ids[:n] > 0) for n in (1, 4)}
    else:
        cache, index = model._build_cache(tf.constant(ids[:1]))[1].numpy(), np.array(PROMPT - 1, np.int32)
        cached = tf.TensorSpec([None, *cache.shape[1:3], None, *cache.shape[4:]], name="cache")
        specs = [tf.TensorSpec([None, 1], tf.int32, "ids"), cached, tf.TensorSpec([], tf.int32, "index")]
        runs = {"one step with a cache": contenders(step, specs)(ids[:1, index : index + 1], cache, index)}
    scale, peak = 1e3 / (LENGTH - PROMPT if is_whole else 1), peak_megabytes() / 1024
    return [[f"{name}, {kind}", times["theirs"] * scale, times["ours"] * scale, peak] for kind, times in runs.items()]


def main() -> None:
    # An export does not give its memory back, so each has its own process.
    rows = (row for name in MODELS for is_whole in (True, False) for row in in_new_process(measure, name, is_whole))
    print_table("Milliseconds for each token", ["", "TensorFlow", "export", "peak memory while exporting, GB"], rows)
