"""What an export itself costs: its time over stock's, and the growth of the process's peak over the weights."""

from __future__ import annotations

import contextlib
import logging
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import tf2onnx_floordiv

from .common import export, in_new_process, peak_megabytes, print_table

ROUTES = ("from_function", "from_keras", "model.export", "SavedModel", "GraphDef")


def cnn(keras: Any, scale: int) -> Any:
    return keras.applications.ResNet50(weights=None)


def transformer(keras: Any, scale: int) -> Any:
    layers, width = keras.layers, 512
    ids = keras.Input([64], dtype="int32", name="ids")
    x = layers.Embedding(16_000, width)(ids)
    for _ in range(6):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(8, width // 8)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(width)(layers.Dense(4 * width, "gelu")(x)))
    return keras.Model(ids, x)


def rnn(keras: Any, scale: int) -> Any:
    layers, words = keras.layers, 24_000 * scale
    ids = keras.Input([16], dtype="int32", name="ids")
    return keras.Model(
        ids, layers.Dense(words)(layers.LSTM(512, return_sequences=True)(layers.Embedding(words, 512)(ids)))
    )


def prepared(route: str, model: Any, folder: str) -> Any:
    """The export by this route, as a function of the file to write."""
    import tensorflow as tf
    import tf2onnx.convert

    specs = [tf.TensorSpec(x.shape, x.dtype, "x") for x in model.inputs]
    function = tf.function(lambda x: model(x, training=False), specs)
    function(*(tf.zeros([1, *spec.shape[1:]], spec.dtype) for spec in specs))
    if route == "from_function":
        return lambda path: tf2onnx.convert.from_function(function, specs, output_path=path)
    if route == "from_keras":
        return lambda path: tf2onnx.convert.from_keras(model, specs, output_path=path)
    if route == "model.export":
        return lambda path: model.export(path, "onnx", verbose=False)
    if route == "SavedModel":
        module = tf.Module()
        module.weights = list(function.get_concrete_function().variables)
        tf.saved_model.save(module, folder, function)
        flags = ["--saved-model", folder]
    else:
        from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

        frozen = convert_variables_to_constants_v2(function.get_concrete_function(), lower_control_flow=False)
        tf.io.write_graph(frozen.graph, folder, "frozen.pb", as_text=False)
        flags = ["--graphdef", f"{folder}/frozen.pb", "--inputs", "x:0", "--outputs", frozen.outputs[0].name]

    def by_command(path: str) -> None:
        sys.argv = ["convert", *flags, "--output", path]
        tf2onnx.convert.main()

    return by_command


class Meter:
    """The seconds, and the megabytes by which the peak has grown, since the last `restart`."""

    def restart(self, passed_on: Any = None) -> Any:
        Path("/proc/self/clear_refs").write_text("5")  # which makes the present size the peak
        self.before, self.start = peak_megabytes(), time.perf_counter()
        return passed_on

    def read(self) -> tuple[float, int]:
        return time.perf_counter() - self.start, peak_megabytes() - self.before


def cost(build: Any, scale: int, route: str, stock: bool, is_tried: bool = False) -> tuple[float, float, float]:
    """Megabytes of weights, seconds, and the peak's growth over the weights. Loading a SavedModel does not count."""
    import tensorflow as tf

    logging.disable(logging.WARNING)
    os.environ["TF2ONNX_FLOORDIV_TRIAL"] = str(int(is_tried))
    model, meter, load = build(tf.keras, scale), Meter(), tf.saved_model.load
    with tempfile.TemporaryDirectory() as folder, tf2onnx_floordiv.disabled() if stock else contextlib.nullcontext():
        write = prepared(route, model, folder)
        with mock.patch.object(tf.saved_model, "load", lambda *args, **kwargs: meter.restart(load(*args, **kwargs))):
            meter.restart(write)(f"{folder}/model.onnx")
        (seconds, growth), weights = meter.read(), model.count_params() * 4 / 2**20
        assert not is_tried or b"tried: it agrees" in Path(folder, "model.onnx").read_bytes()
    return weights, seconds, growth / weights


def row(build: Any, route: str, scale: int = 1) -> list[Any]:
    """Stock does not fit into 24 GB at ten times the size."""
    weights, seconds, _ = in_new_process(cost, build, scale, route, False)
    _, with_trial, growth = in_new_process(cost, build, scale, route, False, True)
    cells = [f"{build.__name__}, {weights:.0f} MB", route, f"{seconds:.1f}", f"{with_trial:.1f}", f"{growth:.1f}"]
    if scale > 1:
        return [*cells, "", "", ""]
    _, stock_seconds, stock_growth = in_new_process(cost, build, scale, route, True)
    return [*cells, seconds / stock_seconds, with_trial / stock_seconds, f"{stock_growth:.0f}"]


def tiny_exports(is_tried: bool) -> list[float]:
    """The seconds of a process's first export, and of the slowest of five more."""
    import tensorflow as tf

    os.environ["TF2ONNX_FLOORDIV_TRIAL"], seconds = str(int(is_tried)), []
    for _ in range(6):
        start = time.perf_counter()
        export(lambda a, b: -(-a // b), [tf.TensorSpec([None], tf.int32)] * 2)
        seconds.append(time.perf_counter() - start)
    return [seconds[0], max(seconds[1:])]


def main() -> None:
    import tensorflow as tf

    routes = [route for route in ROUTES if route != "model.export" or hasattr(tf.keras, "KerasTensor")]  # Keras 3's
    cases = [*((build, route) for build in (cnn, transformer, rnn) for route in routes), (rnn, routes[0], 10)]
    header = ["Model", "Route", "Seconds", "With the trial", "Peak", "Over stock", "With the trial", "Stock's peak"]
    print_table("What an export costs", header, (row(*case) for case in cases))
    added = [tried - plain for tried, plain in zip(*(in_new_process(tiny_exports, x) for x in (True, False)))]
    print_table("Seconds that the trial adds to a tiny model", ["First export", "Each later one"], [added])
