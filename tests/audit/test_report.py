import numpy as np
import onnx
import pytest
import tensorflow as tf
from helpers import cli, export, ints, save
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper

from tf2onnx_floordiv import audit, repair
from tf2onnx_floordiv._audit.names import short_names

X, A = np.ones((1, 1), np.float32), ints(1)


def dim(x):
    return tf.shape(x)[1]


@pytest.mark.parametrize("opset", [9, 15])
@pytest.mark.parametrize(
    ("function", "expression", "condition"),
    [
        (lambda x, n: (dim(x) - 10) // 5, "(dim(a, 1) - 10) // 5", "dim(a, 1) < 10"),
        (lambda x, n: ((dim(x) + 4) // 5 - 3) // 2, "((dim(a, 1) + 4) // 5 - 3) // 2", "dim(a, 1) < 11"),
        (lambda x, n: (12 - tf.unstack(tf.shape(x), 2)[0]) % 8, "(12 - dim(a, 0)) % 8", "dim(a, 0) > 12"),
        (lambda x, n: -dim(tf.tanh(x)) % 8, "-dim(a, 1) % 8", "dim(a, 1) > 0"),
        (lambda x, n: (-3 + dim(x)) // 2, "(-3 + dim(a, 1)) // 2", "dim(a, 1) < 3"),
        (lambda x, n: n // -3, "b // -3", "b > 0"),
        (lambda x, n: (n + 5) // 3, "(b + 5) // 3", "b + 5 < 0"),
        (lambda x, n: (tf.reduce_sum(n) - 5) // 3, "(ReduceSum(b) - 5) // 3", "ReduceSum(b) < 5"),
        (lambda x, n: dim(x) // n, "dim(a, 1) // b", "b < 0"),
        (lambda x, n: n // -1, "b // -1", "b == -2147483648"),
        (lambda x, n: n // (n - dim(x)), "b // (b - dim(a, 1))", None),
    ],
)
def test_expression_and_condition(function, expression, condition, opset, tmp_path):
    finding = audit(save(export(function, X, A, stock=True, opset=opset), tmp_path / "model.onnx")).findings[-1]
    assert (finding.expression, finding.condition) == (expression, condition)


SCOPE = "a_model_with_a_long_name/its_encoder/layer_{}/attention/self/a_scope_that_all_share/and_another"


def layered(x):
    for i in range(3):
        with tf.name_scope(SCOPE.format(i)):
            x = tf.pad(x @ tf.transpose(x), [[0, 0], [0, -dim(x @ tf.transpose(x)) % 8]])
    return x


@pytest.mark.parametrize("width", [40, 80])
def test_copies_are_grouped_and_the_width_is_kept(width, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(width))
    monkeypatch.chdir(tmp_path)
    out = cli("audit", save(export(layered, X, stock=True), "model.onnx"))[1]
    assert str(tmp_path / "model.onnx") in cli("audit", tmp_path / "model.onnx")[1]
    assert max(map(len, out.splitlines())) <= width
    assert out.count("% 8") == 1
    assert "3 nodes: layer_0/.../mod, layer_1/.../mod, layer_2/.../mod" in " ".join(out.split())


def test_repair_takes_full_and_short_names(tmp_path):
    path = save(export(layered, X, stock=True), tmp_path / "model.onnx")
    report = repair(path, tmp_path / "new.onnx", skip=["layer_0/.../mod", f"{SCOPE.format(2)}/mod"])
    assert [finding.node for finding in report.changed] == [f"{SCOPE.format(1)}/mod"]


@given(
    st.sets(
        st.lists(
            st.sampled_from(["x" * 20, "z", *(f"{'y' * 32}_{end}" for end in ("a", "a_a", "b_a"))]),
            min_size=1,
            max_size=5,
        ).map("/".join)
    )
)
def test_short_names_tell_all_apart(names):
    short = short_names(names)
    assert len(set(short.values())) == len(names)
    assert all(short[name] == name or short[name] not in names for name in names)


def test_a_long_scope_keeps_the_words_that_differ():
    names = [
        f"__inference_a_model_with_a_long_name_cond_{branch}_of_that_model/floordiv" for branch in ("true", "false")
    ]
    assert list(short_names(names).values()) == ["...true.../floordiv", "...false.../floordiv"]


def test_an_operator_that_no_runtime_loads_is_named(tmp_path):
    model = export(lambda a: tf.truncatemod(a, 3), A, stock=True)
    assert "No runtime will load it: ONNX has no operator TruncateMod." in audit(save(model, tmp_path / "m.onnx")).notes


def test_a_file_with_only_classical_operators_is_clean(tmp_path):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Binarizer", ["x"], ["y"], domain="ai.onnx.ml")], "g", [x], [y])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("ai.onnx.ml", 1)]), str(tmp_path / "m.onnx"))
    assert cli("audit", tmp_path / "m.onnx")[0] == 0
    assert cli("repair", tmp_path / "m.onnx", "--output", tmp_path / "new.onnx")[0] == 0
