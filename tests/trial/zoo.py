"""Measures both sides of the trial on whole models: it must pass their exports, and stop faults planted in them.

python tests/trial/zoo.py planted [MODEL ...]   each model as it is, and with faults in each handler that it meets
python tests/trial/zoo.py applications          every model of keras.applications, as it is
"""

import inspect
import logging
import os
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", ORT_DISABLE_TELEMETRY="1")
sys.path.append(str(Path(__file__).parent.parent))

import numpy as np
import tensorflow as tf
import tf2onnx
from child import run
from planting import FAULTS, planted, verdict_of

import tf2onnx_floordiv

layers, FAULTS_FOR_EACH_OP = tf.keras.layers, 2
GROSS = [name for name in FAULTS if name not in ("a little more", "no such mode")]


def transformer():
    ids, mask = (tf.keras.Input([None], dtype="int32", name=name) for name in ("ids", "attention_mask"))
    x, seen = layers.Embedding(500, 16)(ids), layers.Lambda(lambda m: tf.cast(m[:, None, :], tf.bool))(mask)
    for _ in range(2):
        x = layers.LayerNormalization()(
            x + layers.MultiHeadAttention(2, 8)(x, x, attention_mask=seen, use_causal_mask=True)
        )
        x = layers.LayerNormalization()(x + layers.Dense(16)(layers.Dense(32, "gelu")(x)))
    return tf.keras.Model([ids, mask], layers.Dense(50, "softmax")(x)), [
        np.int32([[3, 7, 9, 400, 5]] * 3),
        np.int32([[1, 1, 1, 1, 0]] * 3),
    ]


def masked_rnn():
    ids = tf.keras.Input([None], dtype="int32", name="ids")
    x = layers.Bidirectional(layers.LSTM(6, return_sequences=True))(layers.Embedding(100, 8, mask_zero=True)(ids))
    return tf.keras.Model([ids], layers.Dense(4)(layers.GRU(6)(x))), [
        np.int32([[3, 7, 9, 0, 0], [1, 2, 3, 4, 5], [9, 0, 0, 0, 0]])
    ]


def cnn():
    image = tf.keras.Input([32, 32, 3], name="image")
    x = layers.ReLU(6)(layers.BatchNormalization()(layers.Conv2D(8, 3, 2, "same")(image)))
    x = layers.MaxPool2D()(x + layers.DepthwiseConv2D(3, padding="same", activation="swish")(x))
    x = layers.GlobalAveragePooling2D()(layers.Conv2D(16, 3)(layers.ZeroPadding2D()(x)))
    return tf.keras.Model([image], layers.Dense(10, "softmax")(x)), [pixels(32, 32)]


def u_net():
    image = tf.keras.Input([None, None, 3], name="image")
    near = layers.Conv2D(4, 3, padding="same", activation="relu")(image)
    far = layers.Conv2D(8, 3, padding="same", activation="elu")(layers.AveragePooling2D(4)(near))
    far = layers.UpSampling2D(interpolation="bilinear")(layers.Conv2DTranspose(4, 3, 2, "same")(far))
    return tf.keras.Model([image], layers.Conv2D(2, 1, activation="sigmoid")(layers.Concatenate()([near, far]))), [
        pixels(16, 24)
    ]


def detector():
    def head(x):
        rows = tf.reshape(x, [-1, 64, 7])
        cells = tf.cast(tf.stack([tf.range(64) // 8, tf.range(64) % 8], 1), tf.float32)
        centres, sides = (tf.sigmoid(rows[..., :2]) + cells) / 8, tf.exp(rows[..., 2:4]) / 5
        boxes = tf.concat([centres - sides / 2, centres + sides / 2], -1)[:, :, None]
        return list(tf.image.combined_non_max_suppression(boxes, tf.nn.softmax(rows[..., 4:]), 5, 10, 0.4, 0.2))

    image = tf.keras.Input([32, 32, 3], name="image")
    x = layers.Conv2D(7, 3, 2, "same")(layers.LeakyReLU()(layers.Conv2D(8, 3, 2, "same")(image)))
    body = tf.keras.Model([image], x)
    body.head = head
    return body, [pixels(32, 32)]


def pixels(*sides):
    return np.random.default_rng(1).uniform(-1, 1, (3, *sides, 3)).astype(np.float32)


def traced(build):
    tf.keras.utils.set_random_seed(0)
    model, inputs = build()
    for weight in (x for x in model.weights if len(x.shape) == 1):  # as after training
        weight.assign(weight + np.random.uniform(0, 0.3, weight.shape))
    specs = [tf.TensorSpec(x.shape, x.dtype, x.name.split(":")[0]) for x in model.inputs]
    head = getattr(model, "head", lambda y: y)
    return tf.function(lambda *x: head(model(list(x), training=False)), specs), inputs, model


def from_function(build):
    function, inputs, _ = traced(build)
    return lambda: tf2onnx.convert.from_function(function, function.input_signature)[0], inputs


def from_tflite(build, kind):
    function, inputs, _ = traced(build)
    fixed = function.get_concrete_function(*(tf.TensorSpec(x[:1].shape, x.dtype) for x in inputs))
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    converter = tf.lite.TFLiteConverter.from_concrete_functions([convert_variables_to_constants_v2(fixed)])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if kind == "int8":
        converter.representative_dataset = lambda: ([x[i : i + 1] for x in inputs] for i in range(3))
    (path := Path(SCRATCH.name, f"{build.__name__}_{kind}.tflite")).write_bytes(converter.convert())
    return lambda: tf2onnx.convert.from_tflite(str(path))[0], [x[:1] for x in inputs]


SCRATCH = tempfile.TemporaryDirectory()
MODELS = {build.__name__: (from_function, build) for build in (transformer, masked_rnn, cnn, u_net, detector)}
MODELS |= {
    f"{build.__name__} {kind}": (from_tflite, build, kind) for build in (cnn, u_net) for kind in ("int8", "dynamic")
}


def is_wrong(model, inputs, right):
    """By verify's default tolerance, on inputs that the trial does not know."""
    try:
        pairs = list(zip(run(model, inputs), right))
    except RuntimeError:
        return True
    return any(x.shape != y.shape or not np.allclose(x, y, 1e-3, 1e-3 * min(abs(y).max(), 1)) for x, y in pairs)


def handlers_met(export):
    from tf2onnx.handler import tf_op

    from tf2onnx_floordiv.handlers import mapping

    met, watch = set(), mapping._watch
    mapping._watch = lambda op, *rest, **options: met.add(op) or watch(op, *rest, **options)
    try:
        model = export()
    finally:
        mapping._watch = watch
    return model, sorted(
        met.intersection(op for table in tf_op.get_opsets()[""] for op in table) - {"Const", "Placeholder"}
    )


def outcome(export, inputs, right):
    """None where the fault is harmless, or where a check before the trial finds it."""
    os.environ["TF2ONNX_FLOORDIV_TRIAL"] = "0"
    try:
        if not is_wrong(export(), inputs, right):
            return None
    except Exception:
        return None
    finally:
        del os.environ["TF2ONNX_FLOORDIV_TRIAL"]
    try:
        return verdict_of(export())
    except tf2onnx_floordiv.Error:
        return "stopped"


def plant(*names):
    totals = Counter()
    for name in names or MODELS:
        route, *arguments = MODELS[name]
        export, inputs = route(*arguments)
        model, ops = handlers_met(export)
        right, counts = run(model, inputs), Counter()
        for op in ops:
            for fault in random.Random(f"{name} {op}").sample(GROSS, FAULTS_FOR_EACH_OP):
                with planted(op, fault):
                    said = outcome(export, inputs, right)
                counts[said == "stopped"] += bool(said)
                if said not in (None, "stopped"):
                    print(f"  {name}: {fault} in {op} passes ({said})", flush=True)
        print(f"{name}: {verdict_of(model)}; stops {counts[True]} of {sum(counts.values())} faults", flush=True)
        totals += counts
    print(f"it stops {totals[True]} of {sum(totals.values())} faults")


def applications(*names):
    builders = {name: x for name, x in vars(tf.keras.applications).items() if inspect.isfunction(x)}
    for name in names or builders:
        tf.keras.backend.clear_session()
        model = builders[name](weights=None)
        try:
            said = verdict_of(tf2onnx.convert.from_keras(model, [tf.TensorSpec(model.input.shape)])[0])
        except tf2onnx_floordiv.Error as error:
            said = " ".join(str(error).split())
        print(f"{name}: {said}", flush=True)


if __name__ == "__main__":
    logging.disable(logging.CRITICAL)
    {"planted": plant, "applications": applications}[sys.argv[1]](*sys.argv[2:])
