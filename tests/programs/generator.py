"""Holds the plugin against TensorFlow and stock, on composed programs with autograph on.

PYTHONPATH=tests python tests/programs/generator.py FIRST_SEED LAST_SEED
"""

import contextlib
import logging
import os
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", ORT_DISABLE_TELEMETRY="1")

import numpy as np
from child import run

RIGHT, WORSE, BOTH_WRONG, BOTH_FAIL = "right", "worse than stock", "wrong in both", "without a result in both"


def converter(program, module, folder):
    """The route, and a function that exports by it. One that TensorFlow cannot take gives way to from_function."""
    import tensorflow as tf
    import tf2onnx
    from helpers import cli
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    function, path = module.compute, f"{folder}/model.onnx"
    if program.route == "SavedModel":
        tf.saved_model.save(module, folder, function)
        flags = "--saved-model", folder, "--opset", program.opset, "--output", path

        def from_saved_model():
            code, _, message = cli("convert", *flags)
            if code:
                raise RuntimeError(message)

        return program.route, from_saved_model
    if program.route == "TFLite":
        frozen = convert_variables_to_constants_v2(function.get_concrete_function(), lower_control_flow=False)
        lite = tf.lite.TFLiteConverter.from_concrete_functions([frozen])
        lite.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
        with contextlib.suppress(Exception):  # its converter has no common class of error
            Path(file := f"{folder}/model.tflite").write_bytes(lite.convert())
            return program.route, lambda: tf2onnx.convert.from_tflite(file, opset=program.opset, output_path=path)
    specs = function.input_signature
    return "function", lambda: tf2onnx.convert.from_function(function, specs, program.opset, output_path=path)


def outcomes(convert, path, trials):
    """For each trial and output, RIGHT or what went wrong."""
    import onnx

    try:
        convert()
        model = onnx.load(path)
        names = {
            ("x" if x.type.tensor_type.elem_type == onnx.TensorProto.FLOAT else "n"): x.name for x in model.graph.input
        }
        results = [run(path, {name: feeds[key] for key, name in names.items()}) for feeds, _ in trials]
    except Exception as error:  # tf2onnx raises all kinds
        return [f"fails: {' '.join(str(error).split())[:300]}"] * 2 * len(trials)
    return [
        RIGHT if x.shape == y.shape and np.allclose(x, y, 1e-4 * (y.dtype.kind == "f"), 1e-4) else "differs"
        for actual, (_, expected) in zip(results, trials)
        for x, y in zip(sorted(actual, key=lambda x: x.dtype.kind), expected)
    ]


def judge(seed):
    """The verdict, the program, and what went wrong."""
    from composing import draw

    import tf2onnx_floordiv

    random = np.random.default_rng(seed)
    program = draw(random)
    module, feeds = program.module(), list(program.inputs(random))
    trials = [(x, [y.numpy() for _, y in sorted(module.compute(**x).items())]) for x in feeds]
    with tempfile.TemporaryDirectory() as folder:
        route, convert = converter(program, module, folder)
        program, ours = replace(program, route=route), outcomes(convert, f"{folder}/model.onnx", trials)
        if set(ours) == {RIGHT}:
            return RIGHT, program, ""
        with tf2onnx_floordiv.disabled():
            stock = outcomes(convert, f"{folder}/model.onnx", trials)
    we_fail, stock_fails = (side[0].startswith("fails") for side in (ours, stock))
    is_worse = (we_fail and not stock_fails) or any(theirs == RIGHT != own for theirs, own in zip(stock, ours))
    return WORSE if is_worse else BOTH_FAIL if we_fail else BOTH_WRONG, program, f"ours {set(ours)}; stock {set(stock)}"


def main(first, last):
    logging.disable(logging.CRITICAL)
    counts = Counter()
    for seed in range(int(first), int(last) + 1):
        verdict, program, details = judge(seed)
        counts[verdict, program.route] += 1
        if verdict != RIGHT:
            print(f"seed {seed} is {verdict}: {program}\n  {details}", flush=True)
    print(*(f"{count} {verdict} by {route}" for (verdict, route), count in sorted(counts.items())), sep="\n")
    sys.exit(any(verdict in (WORSE, BOTH_WRONG) for verdict, _ in counts))


if __name__ == "__main__":
    main(*sys.argv[1:])
