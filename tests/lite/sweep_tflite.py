"""Holds exports of TFLite files against TFLite, by verify.

python tests/lite/sweep_tflite.py ops [OP ...]     the cases of sweep_cases.py and some layers, in three precisions
python tests/lite/sweep_tflite.py files FILE ...   real files, of TFLite or of TF.js
"""

import logging
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3")
sys.path.append(str(Path(__file__).parent.parent))

import numpy as np
import tensorflow as tf
from files import KINDS, converted, operators_in
from helpers import cli
from sweep_cases import CASES, SIDE

import tf2onnx_floordiv

RANDOM = np.random.default_rng(0)
KERNEL = RANDOM.normal(size=(3, 3, 16, 16)).astype(np.float32)


def image(x):
    return tf.tile(x[None, :, :, None], [1, 1, 1, 16]) * KERNEL[0, 0, 0]


LAYERS = {
    "dense": lambda x, y: tf.nn.relu(tf.reshape(image(x), [SIDE, -1, 16]) @ KERNEL.reshape(16, -1) + 1),
    "convolution": lambda x, y: tf.nn.relu6(tf.nn.conv2d(image(x), KERNEL, 1, "SAME", dilations=2) + KERNEL[0, 0, 0]),
    "depthwise": lambda x, y: tf.nn.depthwise_conv2d(image(x), KERNEL[..., :8], [1, 2, 2, 1], "SAME") + 1,
    "transposed": lambda x, y: (
        tf.nn.conv2d_transpose(image(x), KERNEL, [1, 2 * SIDE, 2 * SIDE, 16], 2) + KERNEL[0, 0, 0]
    ),
    "hard swish": lambda x, y: x * tf.nn.relu6(x + 3) / 6,
    "prelu": lambda x, y: tf.nn.relu(image(x)) - KERNEL[0, 0, 0] * tf.nn.relu(-image(x)),
    "direction": lambda x, y: tf.math.l2_normalize(x, -1),
    "gelu": lambda x, y: tf.nn.gelu(x, approximate=True),
}


def verdict(path, **options):
    flag, exported = "--tfjs" if path.endswith(".json") else "--tflite", Path(SCRATCH.name, "model.onnx")
    code, _, err = cli("convert", flag, path, "--output", exported)
    if code:
        return "a traceback" if "tf2onnx failed" in err else "is refused", err.rpartition("error:")[2]
    try:
        report = tf2onnx_floordiv.verify(path, exported, trials=8, **options)
    except tf2onnx_floordiv.Error as error:
        return "cannot be compared", str(error)
    return "agrees" if report else "differs", str(report)


def ops(*names):
    met = set()
    for name, case in {name: (CASES | LAYERS)[name] for name in names or CASES | LAYERS}.items():
        for dtype, kind in [*((np.float32, kind) for kind in KINDS[:3]), (np.int32, "float"), (np.bool_, "float")]:
            examples = list((RANDOM.uniform(-3, 3, (2, SIDE, SIDE))).astype(dtype))
            try:
                path = converted(lambda x, y, case=case: case(x, y), examples, Path(SCRATCH.name, "m.tflite"), kind)
                tf.lite.Interpreter(path).allocate_tensors()
            except Exception:  # TensorFlow or TFLite lacks it
                continue
            met |= operators_in(path)
            ranges = {x["name"]: (-3, 3) for x in tf.lite.Interpreter(path).get_input_details() if dtype != np.bool_}
            yield f"{name} {np.dtype(dtype)} {kind}", *verdict(path, ranges=ranges)
    print(f"{len(met)} of TFLite's operators were met")


def files(*paths):
    return ((Path(path).name, *verdict(path)) for path in paths)


if __name__ == "__main__":
    logging.disable(logging.CRITICAL)
    SCRATCH, totals = tempfile.TemporaryDirectory(), Counter()
    for label, outcome, said in {"ops": ops, "files": files}[sys.argv[1]](*sys.argv[2:]):
        totals[outcome] += 1
        if outcome != "agrees":
            print(f"{label} | {outcome} | {' '.join(said.split())[:400]}", flush=True)
    print(dict(totals))
    sys.exit(bool(totals["differs"] or totals["a traceback"]))
