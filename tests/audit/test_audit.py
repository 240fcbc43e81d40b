import json

import numpy as np
import onnx
import onnx.parser
import onnxslim
import pytest
import tensorflow as tf
from child import run
from helpers import (
    GOLDEN,
    RENAMINGS,
    TOUCHED,
    as_lists,
    assert_refused,
    cli,
    export,
    golden_export,
    ints,
    python,
    save,
    unnamed,
    workaround,
)
from onnx import helper
from sampling import sampled

from tf2onnx_floordiv import OPSET, audit, repair

A = ints(1)


def statuses(model, tmp_path):
    return {finding.node: finding.status for finding in audit(save(model, tmp_path / "model.onnx")).findings}


@pytest.mark.parametrize("name", sampled(GOLDEN, *list(GOLDEN)[::2]))
def test_golden_models(name, tmp_path):
    assert cli("audit", golden_export(name, stock=True))[0] == (name in (*TOUCHED, "truncatediv"))  # MIN / -1
    assert cli("audit", golden_export(name))[0] == 0
    slimmed = onnxslim.slim(onnx.load(str(golden_export(name))))
    del slimmed.metadata_props[:]
    assert audit(save(slimmed, tmp_path / "slim.onnx"))


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda a, b: a // b, {"floordiv": "at_risk"}),
        (lambda a, b: a % b, {"mod": "at_risk"}),
        (lambda a, b: tf.math.floormod(a, b, name="bucket"), {"bucket": "at_risk"}),
        (lambda a, b: tf.raw_ops.Mod(x=a, y=b), {"Mod": "at_risk"}),
        (lambda a, b: tf.math.floordiv(a, b, name="frames"), {"frames": "unclear"}),
        (lambda a, b: tf.compat.v1.div(a, b), {"div": "unclear"}),
        (lambda a, b: tf.truncatediv(a, b, name="floordiv/TruncateDiv"), {"floordiv/TruncateDiv": "at_risk"}),
        (lambda a, b: tf.truncatediv(a, 3, name="floordiv/TruncateDiv"), {"floordiv/TruncateDiv": "safe"}),
        (lambda a, b: a - tf.truncatediv(a, 3) * 3, {"TruncateDiv": "safe"}),
        (lambda a, b: (tf.size(a) + 3) // 4, {"floordiv": "safe"}),
        (lambda a, b: (8 - tf.size(a) % 8) % 8, {"mod": "safe", "mod_1": "safe"}),
        (workaround, dict.fromkeys(["floordiv", "floordiv_1", "mod"], "compensated")),
        (lambda a, b: workaround(a, 3, lambda r: True), {"SelectV2": "at_risk"}),
    ],
)
def test_sorting(function, expected, tmp_path):
    assert statuses(export(function, A, A, stock=True), tmp_path) == expected


def test_divisions_of_tf2onnx_itself_are_safe(tmp_path):
    found = statuses(export(lambda a, b: tf.roll(a, b[0], 0), A, A, stock=True), tmp_path)
    assert set(found.values()) == {"safe"}


@pytest.mark.parametrize(
    "function", [lambda a, b: (a // b, a % b), lambda a, b: (a // 7, a % -7), lambda a, b: (1 % b, a % b)]
)
def test_a_correction_is_safe_by_its_names_and_never_at_risk_without_them(function, tmp_path):
    model = export(function, A, A)
    assert set(statuses(model, tmp_path).values()) == {"safe"}
    assert set(statuses(unnamed(model), tmp_path).values()) <= {"safe", "unclear"}


def test_the_report_names_the_outputs_reached_and_what_to_do(tmp_path):
    def function(a, b):
        return {"wrong": tf.cond(b[0] > 0, lambda: a // b, lambda: a), "fine": a + b}

    path = save(export(function, A, A, stock=True), tmp_path / "model.onnx")
    code, out, _ = cli("audit", path)
    assert code == 1
    assert all(text in out for text in ("cond/floordiv", '"At risk" is not "wrong"', "verify", "repair"))
    code, out, _ = cli("audit", "--json", path, tmp_path / "absent.onnx")
    report = json.loads(out)
    assert (code, report["format"], report["ok"]) == (2, 1, False)
    assert list(report["models"][0]) == [
        "path",
        "ok",
        "findings",
        "producer",
        "stamp",
        "notes",
        "repaired",
        "unloadable",
    ]
    assert [(f["status"], f["outputs"]) for f in report["models"][0]["findings"]] == [("at_risk", ["wrong"])]
    assert "absent.onnx" in report["models"][1]["error"]


def test_names_cannot_break_the_table(tmp_path):
    model = export(lambda a, b: a // b, A, A, stock=True)
    model.graph.node[0].name = "%s\n\x1b[2J/floordiv"
    assert r"%s\n\x1b[2J/floordiv" in cli("audit", save(model, tmp_path / "model.onnx"))[1]


def test_the_flag_without_the_plugin_is_pointed_out(tmp_path):
    model = export(lambda a, b: a // b, A, A, stock=True, extra_opset=[OPSET])
    assert "The plugin did not run" in cli("audit", save(model, tmp_path / "model.onnx"))[1]


def test_another_exporter_is_not_judged_by_names(tmp_path):
    model = export(lambda a, b: a // b, A, A, stock=True)
    model.producer_name = "pytorch"
    assert statuses(model, tmp_path) == {"floordiv": "unclear"}
    assert "another exporter ('pytorch')" in cli("audit", tmp_path / "model.onnx")[1]


def test_external_weights_are_not_needed_but_small_constants_are_read(tmp_path):
    model = export(lambda a: (tf.size(a) // 4, tf.gather(np.arange(5000.0), a)), A, stock=True)
    path = tmp_path / "model.onnx"
    onnx.save(model, str(path), save_as_external_data=True, all_tensors_to_one_file=False, size_threshold=0)
    max(tmp_path.iterdir(), key=lambda file: file.stat().st_size).unlink()
    assert [finding.status for finding in audit(path).findings] == ["safe"]


def test_unreadable_files(tmp_path):
    whole = golden_export("ceildiv").read_bytes()
    for content in (b"", b"not a model\n", whole[:20], whole[: len(whole) // 2]):
        (tmp_path / "bad.onnx").write_bytes(content)
        assert_refused(cli("audit", tmp_path / "bad.onnx"), "bad.onnx")
    model = onnx.ModelProto.FromString(whole)
    del next(node for node in model.graph.node if node.op_type == "Div").input[1]
    assert_refused(cli("audit", save(model, tmp_path / "bad.onnx")), "malformed")


@pytest.mark.parametrize(("depth", "code"), [(30, 1), (31, 2), (60, 2)])
def test_nesting_limit(depth, code, tmp_path):
    model = export(lambda a, b: a // b, A, A, stock=True)
    graph = model.graph
    for _ in range(depth):
        graph = graph.node.add(op_type="If", input=["a"], output=["y"]).attribute.add(name="then_branch").g
        graph.name = "body"
    (tmp_path / "deep.onnx").write_bytes(model.SerializeToString())
    result = cli("audit", tmp_path / "deep.onnx")
    assert result[0] == code
    assert ("more than 30 deep" in result[2]) == (code == 2)


def test_audit_and_repair_import_neither_tensorflow_nor_tf2onnx(tmp_path):
    script = (
        "import sys; from tf2onnx_floordiv._cli import main; model = sys.argv[1]\n"
        "codes = main(['audit', model]), main(['repair', model, '--output', 'new.onnx'])\n"
        "print(codes, {'tensorflow', 'tf2onnx', 'onnxruntime'} & set(sys.modules))"
    )
    result = python("-c", script, golden_export("ceildiv", stock=True), cwd=tmp_path)
    assert result.stdout.splitlines()[-1] == "(1, 0) set()"


@pytest.mark.parametrize(("fmod", "producer"), [(1, "tf2onnx"), (0, "pytorch")])
def test_a_mod_whose_sign_rule_was_meant_is_safe(fmod, producer, tmp_path):
    model = export(lambda a, b: tf.raw_ops.Mod(x=a, y=b), A, A, stock=True)
    model.producer_name = producer
    model.graph.node[0].attribute.append(helper.make_attribute("fmod", fmod))
    assert statuses(model, tmp_path) == {"Mod": "safe"}


def test_a_ragged_range_is_named_as_such(tmp_path):
    path = save(export(lambda a, b: tf.ragged.range(a, b, 2).flat_values, A, A, stock=True), tmp_path / "model.onnx")
    assert any("tf.ragged.range" in finding.reason for finding in audit(path).findings)


def test_only_wide_types_die_of_the_least_integer(tmp_path):
    for dtype, status in (("int16", "safe"), ("int32", "at_risk")):
        model = export(lambda a, b: tf.truncatediv(a, b), *[np.ones(1, dtype)] * 2, stock=True)
        assert statuses(model, tmp_path) == {"TruncateDiv": status}


def test_a_division_is_unclear_if_a_tool_has_given_every_node_a_name_like_tf2onnxs(tmp_path):
    model = unnamed(export(lambda a, b: a // b + 1, A, A, stock=True), RENAMINGS[0])
    assert list(statuses(model, tmp_path).values()) == ["unclear"]


def with_a_function(body):
    model = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["": 15, "local": 1], producer_name: "tf2onnx">
        g (int32[n] a, int32[n] b) => (int32[n] y, int32[n] z) {{ y = local.f(a, b) z = local.f(b, a) }}
        <domain: "local", opset_import: ["": 15, "local": 1]> f (p, q) => (r) {{ {body} }}"""
    )
    model.functions[0].node[0].name = "floordiv"
    return model


def test_local_functions_are_examined_and_repaired(tmp_path):
    path = save(with_a_function("r = Div(p, q)"), tmp_path / "model.onnx")
    if onnx.__version__ < "1.15":
        return assert_refused(cli("audit", path), "onnx 1.15")
    assert [(x.status, x.outputs) for x in audit(path).findings] == [("at_risk", ("y",)), ("at_risk", ("z",))]
    assert not audit(path, confirm=True)
    assert repair(path, tmp_path / "new.onnx")
    assert as_lists(run(tmp_path / "new.onnx", [ints(-7), ints(2)])) == [[-4], [-1]]


def test_a_function_that_calls_itself_is_refused(tmp_path):
    model = with_a_function("s = Div(p, q) r = local.f(s, q)")
    assert_refused(cli("audit", save(model, tmp_path / "model.onnx")), "local function")


@pytest.mark.parametrize("fault", ["an unknown operator", "a wrong type", "a lost operand"])
def test_a_file_that_no_runtime_loads_does_not_pass(fault, tmp_path):
    model = export(lambda a, b: a + b, A, A, stock=True)
    node = model.graph.node[0]
    node.op_type, node.input[0] = {"an unknown operator": ("Plus", "a"), "a wrong type": ("And", "a")}.get(
        fault, ("Add", "c")
    )
    code, out, _ = cli("audit", save(model, tmp_path / "model.onnx"))
    assert (code, "No runtime will load it" in out) == (1, True)


def test_hidden_folders_are_searched_and_the_summary_says_what_was_judged(tmp_path):
    (tmp_path / ".v1").mkdir()
    (tmp_path / "new.onnx").write_bytes(golden_export("ceildiv").read_bytes())
    (tmp_path / "._new.onnx").write_text("what macOS leaves")
    code, out, _ = cli("audit", tmp_path)
    assert (code, "Only divisions were judged" in out) == (0, True)
    (tmp_path / ".v1/old.onnx").write_bytes(golden_export("ceildiv", stock=True).read_bytes())
    assert cli("audit", tmp_path)[0] == 1
