"""A minute of 16 kHz audio through three front ends, in TensorFlow and in ONNX Runtime, each on one thread."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .common import export, in_new_process, interleaved, print_table, runner

RATE = 16000


def front_ends() -> dict[str, Callable[[Any], Any]]:
    import tensorflow as tf

    def log_mel(power: Any, bins: int) -> Any:
        return tf.math.log(tf.maximum(power @ tf.signal.linear_to_mel_weight_matrix(80, bins, RATE, 0, 8000), 1e-10))

    def whisper(x: Any) -> Any:
        levels = log_mel(tf.abs(tf.signal.stft(x, 400, 160, 400)[:, :-1]) ** 2, 201) / np.log(10)
        return (tf.maximum(levels, tf.reduce_max(levels) - 8) + 4) / 4

    def mfccs(x: Any) -> Any:
        return tf.signal.mfccs_from_log_mel_spectrograms(log_mel(tf.abs(tf.signal.stft(x, 400, 160)), 257))[..., :13]

    def masked(x: Any) -> Any:
        spectrum, window = tf.signal.stft(x, 512, 128), tf.signal.inverse_stft_window_fn(128)
        mask = tf.cast(tf.sigmoid(tf.abs(spectrum) - 9), tf.complex64)
        return tf.signal.inverse_stft(spectrum * mask, 512, 128, window_fn=window)

    return {
        "Whisper's front end": whisper,
        "13 MFCCs": mfccs,
        "inverse_stft of a masked stft": masked,
        "abs(stft), frames of 8,192": lambda x: tf.abs(tf.signal.stft(x, 8192, 2048)),
    }


def measure() -> list[list[object]]:
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    audio = np.random.default_rng(0).normal(size=(1, 60 * RATE)).astype(np.float32)
    specs, rows = [tf.TensorSpec([None, None], name="audio")], []
    for name, function in front_ends().items():
        model, traced, fed = export(function, specs), tf.function(function, input_signature=specs), tf.constant(audio)
        calls = {"ours": runner(model, {"audio": audio}), "theirs": lambda traced=traced, fed=fed: traced(fed).numpy()}
        actual, expected = calls["ours"]()[0], calls["theirs"]()
        error, times = abs(actual - expected).max() / abs(expected).max(), interleaved(calls, rounds=20)
        ratio, size = times["ours"] / times["theirs"], model.ByteSize() / 1e6
        rows.append([name, round(times["theirs"] * 1e3), ratio, f"{error:.0e}", size])
    return rows


def main() -> None:
    header = ["", "TensorFlow, ms", "export over TensorFlow", "largest difference over largest value", "file, MB"]
    print_table("A minute of audio", header, in_new_process(measure))
