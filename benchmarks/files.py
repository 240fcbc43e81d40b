"""Time and peak memory of the audit and repair commands, start-up included."""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import onnx
from onnx import TensorProto, helper

from .common import print_table

COMMAND = "from tf2onnx_floordiv._cli import main; main(); print(open('/proc/self/status').read())"


def chain(size: int) -> onnx.ModelProto:
    """What stock writes for `x = a - x % 7 // 7`, over and over: two at-risk divisions in five nodes."""
    nodes, x = [], "a"
    for i in range(size // 5):
        steps = [f"Div__{i}", f"Mul__{i}", f"mod_{i}", f"floordiv_{i}", f"sub_{i}"]
        operands = [[x, "seven"], [steps[0], "seven"], [x, steps[1]], [steps[2], "seven"], ["a", steps[3]]]
        for op_type, inputs, name in zip(["Div", "Mul", "Sub", "Div", "Sub"], operands, steps):
            nodes.append(helper.make_node(op_type, inputs, [name], name))
        x = steps[-1]
    inputs, outputs = ([helper.make_tensor_value_info(name, TensorProto.INT32, [None])] for name in ("a", x))
    graph = helper.make_graph(
        nodes, "chain", inputs, outputs, [helper.make_tensor("seven", TensorProto.INT32, [], [7])]
    )
    return helper.make_model(graph, producer_name="tf2onnx", opset_imports=[helper.make_opsetid("", 15)])


def side_by_side(count: int) -> onnx.ModelProto:
    """The sum of `a // 2`, `a // 3` and so on: one output, to which each finding matters."""
    nodes, constants, total = [], [], "a"
    for i in range(count):
        constants.append(helper.make_tensor(f"divisor_{i}", TensorProto.INT32, [], [i + 2]))
        nodes.append(helper.make_node("Div", ["a", f"divisor_{i}"], [f"floordiv_{i}"], f"floordiv_{i}"))
        nodes.append(helper.make_node("Add", [total, f"floordiv_{i}"], [total := f"add_{i}"], f"add_{i}"))
    inputs, outputs = ([helper.make_tensor_value_info(name, TensorProto.INT32, [None])] for name in ("a", total))
    graph = helper.make_graph(nodes, "sum", inputs, outputs, constants)
    return helper.make_model(graph, producer_name="tf2onnx", opset_imports=[helper.make_opsetid("", 15)], ir_version=8)


def measure(*arguments: object) -> list[object]:
    start = time.perf_counter()
    out = subprocess.check_output([sys.executable, "-c", COMMAND, *map(str, arguments)], text=True)
    assert "at risk" in out
    return [time.perf_counter() - start, int(re.findall(r"VmHWM:\s*(\d+)", out)[0]) // 1024]


def main() -> None:
    rows, confirmed = [], []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "chain.onnx")
        for size in (10, 10_000, 100_000):
            onnx.save(chain(size), path)
            rows.append([f"{size:,}", *measure("audit", path), *measure("repair", path, "--output", f"{path}.new")])
        for count in (30, 300):
            onnx.save(side_by_side(count), path)
            confirmed.append([count, *measure("audit", "--confirm", path)])
    print_table("Confirming", ["findings", "seconds", "MiB"], confirmed)
    print_table("Audit and repair", ["nodes", "audit, seconds", "audit, MiB", "repair, seconds", "repair, MiB"], rows)
