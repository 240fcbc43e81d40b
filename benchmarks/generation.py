"""Greedy generation with keras-hub, in TensorFlow and in ONNX Runtime. It fails if their tokens differ.

It needs the packages of the README's real model, and downloads distilgpt2.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import onnxruntime
import tensorflow as tf
from keras_hub import models

from .common import export, interleaved, print_table

PROMPT, LENGTH = 8, 64


def language_models() -> dict[str, Any]:
    return {
        "distilgpt2": models.GPT2CausalLM.from_preset("hf://distilbert/distilgpt2", preprocessor=None),
        "a small Llama": models.LlamaCausalLM(models.LlamaBackbone(2000, 2, 4, 128, 256, 2)),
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


def measure(name: str, model: Any) -> list[list[object]]:
    def generate(ids: Any, mask: Any) -> Any:
        return model.generate_step({"token_ids": ids, "padding_mask": mask})["token_ids"]

    def step(ids: Any, cache: Any, index: Any) -> Any:
        logits, _, cache = model.call_with_cache(ids, cache, index)
        return tf.argmax(logits, -1), logits, cache

    model.compile(sampler="greedy")
    ids = np.random.default_rng(0).integers(200, 2000, (4, LENGTH), np.int32) * (np.arange(LENGTH) < PROMPT)
    cache = model._build_cache(tf.constant(ids))[1].numpy()
    tokens, mask = tf.TensorSpec([None, None], tf.int32, "ids"), tf.TensorSpec([None, None], tf.bool, "mask")
    cached = tf.TensorSpec([None, *cache.shape[1:3], None, *cache.shape[4:]], name="cache")
    whole = contenders(generate, [tokens, mask])
    single = contenders(step, [tf.TensorSpec([None, 1], tf.int32, "ids"), cached, tf.TensorSpec([], tf.int32, "index")])
    runs = {f"generate_step, batch {n}": (whole(ids[:n], ids[:n] > 0), LENGTH - PROMPT) for n in (1, 4)}
    runs["one step with a cache"] = single(ids[:1, PROMPT - 1 : PROMPT], cache[:1], np.array(PROMPT - 1, np.int32)), 1
    return [
        [f"{name}, {kind}", times["theirs"] * 1e3 / count, times["ours"] * 1e3 / count]
        for kind, (times, count) in runs.items()
    ]


def main() -> None:
    rows = (row for name, model in language_models().items() for row in measure(name, model))
    print_table("Milliseconds for each token", ["", "TensorFlow", "export"], rows)
