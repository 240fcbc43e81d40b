"""A right model of another exporter gets no witness, and no command that would make it wrong."""

import numpy as np
import onnx.parser
import pytest
from child import run
from helpers import cli, save

from tf2onnx_floordiv import Error, audit, repair

FLOORED = {
    "PyTorch, by sign": """q = Div(a, b) s = Sign(a) t = Sign(b) e = Equal(s, t) n = Not(e) r = Mod(a, b)
        m = Cast<to=9>(r) both = And(n, m) c = Cast<to=7>(both) y = Sub(q, c)""",
    "PyTorch, by TorchScript": """q = Div(a, b) s = Less(a, zero) t = Less(b, zero) n = Xor(s, t) r = Mod<fmod=0>(a, b)
        e = Equal(r, zero) m = Not(e) both = And(n, m) d = Sub(q, one) y = Where(both, d, q)""",
    "JAX": """q = Div(a, b) p = Mul(q, b) r = Sub(a, p) e = Equal(r, zero) m = Not(e) s = Less(r, zero)
        t = Less(b, zero) n = Xor(s, t) both = And(m, n) d = Sub(q, one) y = Where(both, d, q)""",
    "without the remainder": "r = Mod(a, b) d = Sub(a, r) y = Div(d, b)",
}


def written(body, folder, producer="pytorch", divisor=None):
    inputs, constant = ("", f", int64 b = {{{divisor}}}") if divisor else (", int64[n] b", "")
    graph = f"g (int64[n] a{inputs}) => (int64[n] y) <int64 zero = {{0}}, int64 one = {{1}}{constant}> {{ {body} }}"
    header = f'<ir_version: 8, opset_import: ["": 15], producer_name: "{producer}">'
    return save(onnx.parser.parse_model(f"{header} {graph}"), folder / "m.onnx")


@pytest.mark.parametrize("producer", ["pytorch", ""])
@pytest.mark.parametrize("divisor", [None, 3, -60])
@pytest.mark.parametrize("form", FLOORED)
def test_a_right_floor_division_is_safe(form, divisor, producer, tmp_path):
    path, a = written(FLOORED[form], tmp_path, producer, divisor), np.int64([-7, 7, 60])
    assert run(path, [a] if divisor else [a, np.int64([2] * 3)])[0].tolist() == (a // (divisor or 2)).tolist()
    assert {finding.status for finding in audit(path).findings} == {"safe"}
    assert not repair(path, tmp_path / "new.onnx").changed


@pytest.mark.parametrize(
    "body",
    [
        FLOORED["PyTorch, by sign"].replace("And", "Or"),
        FLOORED["JAX"].replace("y = Where(both, d, q)", "w = Where(both, d, q) v = Shape(q) y = Add(w, v)"),
    ],
)
def test_a_wrong_or_partial_correction_is_unclear(body, tmp_path):
    assert "unclear" in {finding.status for finding in audit(written(body, tmp_path)).findings}


def test_a_truncation_that_may_be_meant_gets_no_witness_and_no_command(tmp_path):
    path = written("y = Div(a, b)", tmp_path)
    with pytest.raises(Error, match="may well mean it"):
        audit(path, confirm=True)
    code, out, _ = cli("repair", path, "--output", tmp_path / "new.onnx")
    assert (code, "--node=" in out) == (1, False)
    assert repair(path, tmp_path / "new.onnx", nodes=["y"]).changed
