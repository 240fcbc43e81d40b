"""One division in ONNX Runtime: the plugin's real output beside the formulas of other exporters."""

from __future__ import annotations

import itertools
import operator
import statistics
from pathlib import Path

import numpy as np
import onnx
import tensorflow as tf
from matplotlib.figure import Figure
from onnx import helper, numpy_helper, parser

from .common import export, print_table, runner, time_models

CHART = Path(__file__).parent.parent / "docs/performance.png"
HEADLINE_SIZE = 65536
DIVISORS = ["tensor", "scalar input", "constant 7", "constant 8"]
PEERS = {
    "FloorDiv": {
        "PyTorch": """q = Div(a, b) an = Less(a, zero) bp = Greater(b, zero) opposite = Equal(an, bp)
            r = Mod(a, b) inexact = Cast<to=9>(r) down = And(opposite, inexact) step = Cast<to=TYPE>(down)
            y = Sub(q, step)""",
        "jax2onnx": """q = Div(a, b) p = Mul(q, b) r = Sub(a, p) exact = Equal(r, zero) inexact = Not(exact)
            rn = Less(r, zero) bn = Less(b, zero) opposite = Xor(rn, bn) down = And(inexact, opposite)
            lower = Sub(q, one) y = Where(down, lower, q)""",
        "workaround": """p = Mul(a, b) same = GreaterOrEqual(p, zero) q = Div(a, b) aa = Abs(a) ab = Abs(b)
            na = Neg(aa) nq = Div(na, ab) aq = Div(aa, ab) ap = Mul(aq, ab) r = Sub(aa, ap) exact = Equal(r, zero)
            inexact = Not(exact) step = Cast<to=TYPE>(inexact) lower = Sub(nq, step) y = Where(same, q, lower)""",
    },
    "FloorMod": {"Mod": "y = Mod(a, b)"},
}
Cells = dict[str, dict[str, float]]


def by_formula(formula: str, feeds: dict[str, np.ndarray], b: np.ndarray) -> onnx.ModelProto:
    code = helper.np_dtype_to_tensor_dtype(b.dtype)
    nodes = parser.parse_graph(f"g () => () {{ {formula.replace('TYPE', str(code))} }}").node
    constants = {"zero": np.array(0, b.dtype), "one": np.array(1, b.dtype)} | ({} if "b" in feeds else {"b": b})
    graph = helper.make_graph(
        nodes,
        "peer",
        [helper.make_tensor_value_info(name, code, [None] * array.ndim) for name, array in feeds.items()],
        [helper.make_tensor_value_info("y", code, [None])],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 16)], ir_version=8)


def measure(op: str, dtype: str, divisor: str, size: int) -> dict[str, float]:
    """Each contender's time over that of stock's bare Div."""
    random = np.random.default_rng(0)
    a = random.integers(-(10**6), 10**6, size).astype(dtype)
    tensor = random.integers(1, 1000, size) * random.choice([-1, 1], size)
    b = np.array(tensor if divisor == "tensor" else 8 if divisor == "constant 8" else 7, dtype)
    feeds = {"a": a} if divisor.startswith("constant") else {"a": a, "b": b}
    specs = [tf.TensorSpec([None] * array.ndim, dtype, name) for name, array in feeds.items()]
    divide = operator.floordiv if op == "FloorDiv" else operator.mod
    models = {name: by_formula(formula, feeds, b) for name, formula in PEERS[op].items()}
    models["plugin"] = export(lambda *x: divide(x[0], x[1] if x[1:] else b), specs)
    for name, model in models.items():
        np.testing.assert_array_equal(runner(model, feeds)()[0], divide(a, b), name)
    models["Div"] = export(lambda *x: x[0] // (x[1] if x[1:] else b), specs, stock=True)
    times = time_models(models, feeds, rounds=3 if size > HEADLINE_SIZE else 30, repeats=3 if size > 8 else 100)
    return {name: times[name] / times["Div"] for name in ("plugin", *PEERS[op])}


def speedup(cell: dict[str, float]) -> float:
    return min(time for name, time in cell.items() if name != "plugin") / cell["plugin"]


def draw(results: dict[str, Cells]) -> None:
    figure = Figure(figsize=(11, 5), layout="constrained")
    for axes, (op, cells) in zip(figure.subplots(1, 2, sharey=True), results.items()):
        names = ["plugin", *PEERS[op]]
        for i, (name, color) in enumerate(zip(names, ["#0b6fb8", "#555555", "#999999", "#cccccc"])):
            positions = np.arange(len(cells)) + (i - (len(names) - 1) / 2) * 0.2
            axes.barh(positions, [cell[name] for cell in cells.values()], 0.2, label=name, color=color)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(title=op, xlabel="time over a bare Div (shorter is faster)", ylim=(len(cells) - 0.4, -0.6))
        axes.set_yticks(range(len(cells)), list(cells))
        axes.legend(loc="lower right")
    figure.savefig(CHART, dpi=90, metadata={"Software": None})


def main() -> None:
    results = {
        (size, op): {f"{t}, {d}": measure(op, t, d, size) for t, d in itertools.product(["int32", "int64"], DIVISORS)}
        for size, op in itertools.product((HEADLINE_SIZE, 8, 1_000_000), PEERS)
    }
    for op, peers in PEERS.items():
        rows = ([name, *cell.values()] for name, cell in results[HEADLINE_SIZE, op].items())
        print_table(f"{op} of {HEADLINE_SIZE:,} elements: time over a bare Div", ["", "plugin", *peers], rows)
    columns = [[speedup(cell) for cell in cells.values()] for cells in results.values()]
    rows = [*zip(results[8, "FloorDiv"], *columns), ["geometric mean", *map(statistics.geometric_mean, columns)]]
    print_table("Speed-up over the fastest peer", ["", *(f"{op} {size:,}" for size, op in results)], rows)
    draw({op: results[HEADLINE_SIZE, op] for op in PEERS})
