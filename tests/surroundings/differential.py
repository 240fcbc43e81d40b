"""Holds stock and the plugin against TensorFlow, for each row of the table in drawn surroundings.

PYTHONPATH=tests python tests/surroundings/differential.py DRAWS [ROW ...]
"""

import contextlib
import itertools
import logging
import os
import sys
import zlib
from dataclasses import replace

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", ORT_DISABLE_TELEMETRY="1")

import numpy as np
from child import run

RIGHT = "right"
RUNTIMES = list(itertools.product((True, False), (1, 4)))  # the optimizer, and the threads
_TOLERANCES = {"float16": 2e-3, "float32": 1e-5, "float64": 1e-9}


def agrees(actual, expected, tolerance):
    if expected.dtype.kind in "OSU":
        return np.array_equal(actual.astype(bytes), expected.astype(bytes))
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return False
    if expected.dtype.kind != "f":
        return np.array_equal(actual, expected)
    tolerance = max(tolerance, _TOLERANCES[expected.dtype.name])
    return np.allclose(actual, expected, tolerance, tolerance, equal_nan=True)


def outcomes(setting, call, stock):
    """RIGHT, or what went wrong, in each runtime."""
    import tensorflow as tf
    import tf2onnx
    from settings import Model

    import tf2onnx_floordiv

    model, expected = Model(setting, call), setting.answers(call)
    try:
        with tf2onnx_floordiv.disabled() if stock else contextlib.nullcontext():
            function = tf.function(model.function, autograph=False)
            exported, _ = tf2onnx.convert.from_function(function, model.specs, setting.opset)
    except Exception as error:  # TensorFlow and tf2onnx raise all kinds. It is a fault unless stock raises the same
        return [f"no export: {str(error).partition(' for ')[0]}"] * len(RUNTIMES)

    def outcome(optimize, threads):
        try:
            actual = run(exported, model.feeds, optimize, threads)
        except RuntimeError as error:
            return f"fails: {str(error)[:400]}"
        if all(agrees(x, y, _TOLERANCES.get(setting.dtype.name, 0)) for x, y in zip(actual, expected)):
            return RIGHT
        return f"gives {actual}, not {expected}"[:400]

    return [outcome(*runtime) for runtime in RUNTIMES]


def faults(setting):
    """Where the plugin is worse than stock, or differs from TensorFlow."""
    import tensorflow as tf
    from limits import is_stated_limit

    def is_beyond_tf2onnx():
        """Whether the surroundings fail even with nothing in them."""
        plain = replace(setting, place="nested") if setting.place == "compiled" else setting  # inlining is our claim
        return set(outcomes(plain, lambda *operands: list(map(tf.identity, operands)), stock=True)) != {RIGHT}

    ours = outcomes(setting, setting.call, stock=False)
    if set(ours) == {RIGHT}:
        return
    for (optimize, threads), theirs, own in zip(RUNTIMES, outcomes(setting, setting.call, stock=True), ours):
        if own == RIGHT or (own.startswith("no export") and own == theirs):
            continue
        if theirs == RIGHT or not (is_stated_limit(setting, own) or is_beyond_tf2onnx()):
            where = f"optimizer {'on' if optimize else 'off'}, {threads} threads"
            yield f"{setting}\n  {where}: {' '.join(own.split())}; stock {theirs.split(':')[0].split(' [')[0]}"
            return


def search(claim, draws):
    """How many settings were tried, and the faults in them. `draws` holds the seed of each."""
    from calls import CLAIMS
    from settings import draw

    row, op = CLAIMS[claim]
    settings = [draw(row, op, np.random.default_rng([zlib.crc32(claim.encode()), i])) for i in draws]
    settings = list(filter(None, settings))
    return len(settings), [fault for setting in settings for fault in faults(setting)]


def main(draws, *claims):
    from calls import CLAIMS

    logging.disable(logging.CRITICAL)
    tried = found = 0
    for claim in claims or CLAIMS:
        count, listed = search(claim, range(int(draws)))
        tried, found = tried + count, found + len(listed)
        print(f"{claim}: {count} settings, {len(listed)} faults", *listed, sep="\n", flush=True)
    print(f"{tried} settings, {found} faults")
    sys.exit(bool(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
