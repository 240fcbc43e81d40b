import json
import shlex

import numpy as np
import onnx
import onnx.parser
import pytest
import tensorflow as tf
from child import run
from helpers import (
    TOUCHED,
    WITH_WORKAROUND,
    as_lists,
    assert_refused,
    assert_same,
    cli,
    export,
    golden_export,
    in_tensorflow,
    ints,
    matches_golden,
    python,
    save,
    stamp,
)

from tf2onnx_floordiv import Error, __version__, audit, repair
from tf2onnx_floordiv._audit.repair import write_checked

A, B = ints(9, -9, 9, -9, -8), ints(4, 4, -4, -4, 4)
FLOORED, TRUNCATED = [2, -3, -3, 2, -2], [2, -2, -2, 2, -2]
FLOOR_MOD, TRUNCATE_MOD = [1, 3, -3, -1, 0], [1, -1, 1, -1, 0]


def repaired(model, tmp_path, **options):
    """Also checks that a second repair changes nothing."""
    repair(save(model, tmp_path / "old.onnx"), tmp_path / "new.onnx", **options)
    assert not repair(tmp_path / "new.onnx", tmp_path / "again.onnx", skip=options.get("skip", ())).changed
    assert (tmp_path / "again.onnx").read_bytes() == (tmp_path / "new.onnx").read_bytes()
    result = onnx.load(str(tmp_path / "new.onnx"))
    onnx.checker.check_model(result, full_check=True)
    return result


@pytest.mark.parametrize("name", TOUCHED)
def test_a_repaired_golden_model_matches_tensorflow(name, tmp_path):
    old = onnx.load(str(golden_export(name, stock=True)))
    old.metadata_props.add(key="owner", value="ranking")
    new = repaired(old, tmp_path)
    assert matches_golden(new, name)
    assert audit(tmp_path / "new.onnx")
    assert (new.graph.input, new.graph.output, new.opset_import) == (
        old.graph.input,
        old.graph.output,
        old.opset_import,
    )
    kept, read = old.graph.initializer[:], {name for node in new.graph.node for name in node.input}
    if name in WITH_WORKAROUND:  # the formula's own constants go with it
        kept = [tensor for tensor in kept if tensor.dims or tensor.name in read]
    assert new.graph.initializer[: len(kept)] == kept
    assert (new.metadata_props[0].value, stamp(new)) == ("ranking", __version__)


def merged(function, name):
    model = export(function, A, B, stock=True)
    (div,) = (node for node in model.graph.node if node.op_type == "Div")
    div.name = name  # which name tf2onnx keeps varies from run to run
    return model


@pytest.mark.parametrize(
    ("name", "options", "is_changed", "is_resolved"),
    [
        ("floordiv", {}, True, True),
        ("floordiv", {"skip": ["mod"]}, False, True),
        ("floordiv", {"skip": ["floordiv"]}, False, True),
        ("TruncateDiv", {}, False, False),
        ("Div__7", {}, False, False),
        ("Div__7", {"nodes": ["Div__7"]}, True, True),
        ("Div__7", {"nodes": ["mod"]}, True, True),
    ],
)
def test_all_uses_of_a_merged_div_change_or_none(name, options, is_changed, is_resolved, tmp_path):
    new = repaired(merged(lambda a, b: (a // b, a % b), name), tmp_path, **options)
    assert as_lists(run(new, [A, B])) == ([FLOORED, FLOOR_MOD] if is_changed else [TRUNCATED, TRUNCATE_MOD])
    assert bool(repair(tmp_path / "old.onnx", tmp_path / "new.onnx", **options)) == is_resolved
    assert (stamp(new) is not None, audit(tmp_path / "new.onnx").ok) == (is_changed, is_changed)


@pytest.mark.parametrize("name", ["floordiv", "Div__7"])
def test_a_model_whose_errors_cancel_stays_right(name, tmp_path):
    new = repaired(merged(lambda a, b: a // 60 * 60 + a % 60, name), tmp_path)
    assert as_lists(run(new, [A, B])) == [A.tolist()]


@pytest.mark.parametrize("name", ["floordiv", "TruncateDiv"])
@pytest.mark.parametrize("step", [lambda x: x, lambda x: x * 2 + 1])
def test_two_quotients_that_were_merged_are_never_safe_and_never_changed(step, name, tmp_path):
    model = merged(lambda a, b: (step(a // 3), step(tf.truncatediv(a, 3))), name)
    assert repaired(model, tmp_path) == model
    assert [finding.status for finding in audit(tmp_path / "new.onnx").findings] == ["unclear"]


def test_an_output_is_mended_whole_or_not_at_all(tmp_path):
    def function(a, b):
        return tf.math.floordiv(a, 4, name="fours") - tf.identity(a + 0 * b) // 4, b // 3

    report = repair(save(export(function, A, B, stock=True), tmp_path / "old.onnx"), tmp_path / "new.onnx")
    assert ([x.node for x in report.changed], len(report.unresolved)) == (["floordiv_1"], 2)
    assert_same(run(tmp_path / "new.onnx", [A, B]), in_tensorflow(function, A, B))
    assert tuple(x for x in audit(tmp_path / "new.onnx").findings if x.status != "safe") == report.unresolved
    assert repair(tmp_path / "new.onnx", tmp_path / "last.onnx", nodes=["fours"])


def test_a_repaired_file_can_be_told_from_an_export(tmp_path):
    assert repair(golden_export("ceildiv", stock=True), tmp_path / "new.onnx")
    reports = [audit(path) for path in (tmp_path / "new.onnx", golden_export("ceildiv"))]
    assert [report.repaired for report in reports] == [__version__, None]
    assert "repaired" in cli("audit", tmp_path / "new.onnx")[1]


@pytest.mark.parametrize("opset", [7, 13])
@pytest.mark.parametrize(
    ("function", "inputs"),
    [
        (lambda a, b: a // b + b % a, [ints(-(2**31), 7), ints(-1, -2)]),
        (lambda n: 1 % n, [ints(1, 2, -5)]),
        (lambda a, b: (a // 10) // b, [A, B]),
        (lambda a, b: (a % 5 - 2) // b, [A, B]),
        (lambda a: tf.transpose(a, [0, 2, 3, 1]) % 7, [np.arange(-60, 60, dtype=np.int64).reshape(2, 3, 4, 5)]),
        (lambda a, b: a // b, [np.int16(A), np.int16(B)]),
    ],
)
def test_traps_stay_mended(function, inputs, opset, tmp_path):
    new = repaired(export(function, *inputs, stock=True, opset=opset), tmp_path)
    assert_same(run(new, inputs), in_tensorflow(function, *inputs))


def test_a_constant_whose_name_a_body_uses_too_is_not_borrowed(tmp_path):
    model = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["": 15], producer_name: "tf2onnx">
        g (int32[n] a, int32[n] b, bool c) => (int32[n] y, int32[n] z) <int32 one = {1}> {
            z = Add(a, one)
            y = If(c) <then_branch = t () => (int32[n] floordiv) <int32 one = {100}> { floordiv = Div(a, b) },
                       else_branch = e () => (int32[n] same) { same = Identity(a) }>
        }"""
    )
    repair(save(model, tmp_path / "old.onnx"), tmp_path / "new.onnx")
    (branch, _) = onnx.load(str(tmp_path / "new.onnx")).graph.node[1].attribute
    assert len(branch.g.node) > 1
    assert not any("one" in node.input for node in branch.g.node)


def test_tensorflows_mod_is_made_to_truncate(tmp_path):
    model = export(lambda a, b: tf.raw_ops.Mod(x=a, y=b), A, B, stock=True)
    assert as_lists(run(repaired(model, tmp_path), [A, B])) == [TRUNCATE_MOD]


@pytest.mark.parametrize("name", ["mod", "padding"])
@pytest.mark.parametrize("dtype", [tf.int32, tf.int64], ids=["int32", "int64"])
def test_a_repair_is_final_where_a_recipe_hides_a_bound(dtype, name, tmp_path):
    def function(a):
        return tf.math.floormod(4 - (tf.size(a, dtype) - 3) % 4, 4, name=name), (4 - a % 4) // 3

    new = repaired(export(function, A, stock=True), tmp_path)
    assert audit(tmp_path / "new.onnx")
    for size in range(6):
        assert_same(run(new, [A[:size]]), in_tensorflow(function, A[:size]))


def test_the_command_lists_what_it_changed_and_left(tmp_path):
    model = export(lambda a, b: (b // a, tf.math.floordiv(a, b, name="frames")), A, B, stock=True)
    arguments = ["repair", save(model, tmp_path / "it's old.onnx"), "--output", tmp_path / "new.onnx"]
    code, out, _ = cli(*arguments)
    changed, left = out.split("left:")
    assert (code, "floordiv" in changed, "frames" in left) == (1, True, True)
    report = json.loads(cli(*arguments, "--json")[1])
    assert (report["exit_code"], report["unresolved"][0]["node"], report["command"]) == (
        1,
        "frames",
        out.splitlines()[-1],
    )
    assert as_lists(run(tmp_path / "new.onnx", [A, B]))[1] == TRUNCATED
    assert cli(*shlex.split(report["command"])[1:])[0] == 0
    assert as_lists(run(tmp_path / "new.onnx", [A, B]))[1] == FLOORED
    assert_refused(cli(*arguments, "--skip", "frame"), "'frame'")
    assert_refused(cli(*arguments, "--node", "frames", "--skip", "frames"), "both")


@pytest.fixture
def external(tmp_path):
    model = export(lambda a: tf.gather(np.arange(5000.0), a % 5000), A, stock=True)
    onnx.save(model, str(tmp_path / "old.onnx"), save_as_external_data=True, location="new.onnx.data", size_threshold=0)
    return tmp_path / "old.onnx"


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def test_external_data_goes_with_the_new_model(external, tmp_path):
    (tmp_path / "out").mkdir()
    repair(external, tmp_path / "out/new.onnx")
    (tmp_path / "new.onnx.data").unlink()
    assert as_lists(run(tmp_path / "out/new.onnx", [A])) == [(A % 5000).tolist()]


def test_another_models_data_file_is_never_replaced(external, tmp_path):
    repair(external, tmp_path / "out.onnx")
    first = (tmp_path / "out.onnx").rename(tmp_path / "first.onnx")
    other = export(lambda a: tf.gather(-np.arange(5000.0), a % 5000), A, stock=True)
    onnx.save(other, str(tmp_path / "other.onnx"), save_as_external_data=True, location="other.data")
    for _ in range(2):
        assert "out.onnx.1.data" in repair(tmp_path / "other.onnx", tmp_path / "out.onnx").notes[0]
    assert [run(path, [A])[0][0] for path in (first, tmp_path / "out.onnx")] == [9, -9]


@pytest.mark.parametrize("output", ["old.onnx", "link.onnx", "new.onnx.data", "new.onnx", "absent/new.onnx", "."])
def test_it_never_overwrites_its_inputs(output, external, tmp_path):
    (tmp_path / "link.onnx").symlink_to(external)
    before = contents(tmp_path)
    assert_refused(cli("repair", external, "--output", tmp_path / output))
    assert contents(tmp_path) == before


def test_cut_external_data_leaves_no_file(external, tmp_path):
    data = tmp_path / "new.onnx.data"
    data.write_bytes(data.read_bytes()[:9000])
    before = contents(tmp_path)
    assert_refused(cli("repair", external, "--output", tmp_path / "out.onnx"), "external data")
    assert contents(tmp_path) == before


def test_a_result_that_fails_the_checker_is_not_written(tmp_path):
    model = export(lambda a, b: a // b, A, B, stock=True)
    source = save(model, tmp_path / "old.onnx")
    model.graph.node[0].input[0] = "lost"  # as a faulty rewrite would leave it
    with pytest.raises(Error, match=r"fails onnx\.checker, so it was not written"):
        write_checked(model, source, tmp_path / "new.onnx")
    assert list(contents(tmp_path)) == ["old.onnx"]


def test_an_input_that_fails_the_checker_is_repaired_with_a_note(tmp_path):
    model = export(lambda a, b: a // b, A, B, stock=True)
    model.graph.output[0].type.tensor_type.ClearField("shape")
    (note,) = repair(save(model, tmp_path / "old.onnx"), tmp_path / "new.onnx").notes
    assert "Like its input, it fails onnx.checker" in note
    assert as_lists(run(tmp_path / "new.onnx", [A, B])) == [FLOORED]


@pytest.mark.slow
def test_a_failed_write_keeps_what_was_there(external, tmp_path):
    (tmp_path / "out.onnx").write_text("earlier")
    before = contents(tmp_path)
    script = (
        "import resource, sys; from tf2onnx_floordiv._cli import main\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)); sys.exit(main())"
    )
    result = python("-c", script, "repair", external, "--output", tmp_path / "out.onnx")
    assert_refused((result.returncode, result.stdout, result.stderr), "cannot write")
    assert contents(tmp_path) == before
