"""`python tests/sweep.py [OP ...]` holds stock and the plugin against TensorFlow, one op at a time."""

import logging
import os
import sys
from collections import Counter, defaultdict

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", ORT_DISABLE_TELEMETRY="1")

import numpy as np
from child import run
from edge_values import edges

TYPES = ["float16", "float32", "float64", "int8", "int32", "int64"]
OPSET = 18
DRAWS = 12
TOLERANCES = {"float16": 2e-2, "float32": 1e-4, "float64": 1e-9}
RIGHT, LOUD = "right", "fails loudly"


def families(dtype, side):
    """Inputs by family, the tamest first."""
    random, values = np.random.default_rng(0), edges(dtype)
    pools = {
        "small values": values[abs(values.astype(float)) <= 9],
        "large values": values[abs(values.astype(float)) <= 2e9],
        "extremes": values,
    }
    return {name: random.choice(pool, (DRAWS, 2, side, side)) for name, pool in pools.items()}


def agrees(actual, expected):
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return False
    tolerance = TOLERANCES.get(expected.dtype.name)
    if tolerance is None:
        return np.array_equal(actual, expected)
    with np.errstate(all="ignore"):
        return np.allclose(actual, expected, tolerance, tolerance, equal_nan=True)


def verdict(model, trials):
    for family, inputs, expected in trials:
        try:
            actual = run(model, inputs)
        except RuntimeError:
            return LOUD
        if not all(map(agrees, actual, expected)):
            return f"differs on {family}"
    return RIGHT


def verdicts(case, dtype):
    """Of stock and of the plugin. None where TensorFlow has no such op for this type."""
    import tensorflow as tf
    from helpers import export, in_tensorflow
    from sweep_cases import SIDE

    def function(x, y):
        return tf.nest.flatten(case(x, y))

    trials = []
    for family, draws in families(dtype, SIDE).items():
        for x, y in draws:
            try:
                trials.append((family, {"a": x, "b": y}, in_tensorflow(function, x, y)))
            except (tf.errors.OpError, TypeError, ValueError):
                break
    if not trials:
        return None
    found, specs = [], [tf.TensorSpec([None, None], dtype)] * 2
    for stock in (True, False):
        try:
            found.append(verdict(export(function, *specs, opset=OPSET, stock=stock), trials))
        except Exception:
            found.append(LOUD)
    return tuple(found)


def handled_ops():
    import tensorflow as tf
    import tf2onnx.onnx_opset
    from tf2onnx.handler import tf_op

    assert tf2onnx.onnx_opset  # importing it fills the registry
    return {name for handlers in tf_op.get_opsets()[""] for name in handlers if hasattr(tf.raw_ops, name)}


def main(names):
    from sweep_cases import CASES, LEFT_OUT

    logging.disable(logging.CRITICAL)
    if forgotten := handled_ops() - {*CASES, *" ".join(LEFT_OUT.values()).split()}:
        sys.exit(f"sweep_cases.py has no case for {sorted(forgotten)}")
    totals, worse = [Counter(), Counter()], []
    print("| Op | Types | Stock | Plugin |\n| --- | --- | --- | --- |")
    for name in names or sorted(CASES):
        by_verdicts = defaultdict(list)
        for dtype in TYPES:
            if found := verdicts(CASES[name], dtype):
                by_verdicts[found].append(dtype)
                for total, one in zip(totals, found):
                    total[one] += 1
        if not by_verdicts:
            sys.exit(f"TensorFlow rejects the case for {name} in every type")
        for found, dtypes in by_verdicts.items():
            if set(found) not in ({RIGHT}, {LOUD}):
                print("|", " | ".join([name, ", ".join(dtypes), *found]), "|", flush=True)
            if found[0] == RIGHT and set(found) != {RIGHT}:
                worse.append(name)
    for side, total in zip(("stock", "plugin"), totals):
        print(f"{side}: {dict(sorted(total.items()))}")
    sys.exit(f"worse than stock: {worse}" if worse else 0)


if __name__ == "__main__":
    main(sys.argv[1:])
