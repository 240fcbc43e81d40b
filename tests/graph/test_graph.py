"""ONNX files and their index, without TensorFlow."""

import os

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import TensorProto, numpy_helper

from tf2onnx_floordiv import Error
from tf2onnx_floordiv._graph.defaults import fed_inputs, index_of
from tf2onnx_floordiv._graph.external import data_files, gather_external, inline_small_integers
from tf2onnx_floordiv._graph.files import check_target, files_named, read_model, staged
from tf2onnx_floordiv._graph.index import foreign_operators, remainder_parts
from tf2onnx_floordiv._graph.sizing import SIZE_INPUTS, feeding

BRANCHING = """g (int32[n] a, bool c, int32 d) => (int32[n] y, int64[1] s) <int32 d = {2}, int32 k = {3}> {
    same = Identity(k)
    y = If(c) <then_branch = t () => (int32[n] r) { q = Div(a, same) p = Mul(k, q) r = Sub(a, p) },
               else_branch = e () => (int32[n] o) { o = Div(a, d) }>
    s = Shape(y)
    less = Less(a, k)
    wide = Cast<to = 11>(less)
}"""


def parsed(text, opset=15, ir_version=8):
    return onnx.parser.parse_model(f'<ir_version: {ir_version}, opset_import: ["": {opset}]> {text}')


def values(index):
    return {value.name: value for node in index.nodes for value in (*node.inputs, *node.outputs)}


def test_the_index_links_values_across_bodies_and_types_them():
    index = index_of(parsed(BRANCHING))
    found = values(index)
    assert [node.op_type for node in found["a"].consumers] == ["Div", "Sub", "Div", "Less"]
    assert [found[name].dtype for name in ("q", "less", "wide")] == [
        TensorProto.INT32,
        TensorProto.BOOL,
        TensorProto.DOUBLE,
    ]
    assert (found["same"].array, found["d"].array) == (3, None)
    assert [found[name].is_output for name in ("r", "y", "q")] == [True, True, False]
    assert (len(index.graphs), index.graphs[-1]) == (3, index.main)
    assert remainder_parts(found["p"]) == (found["q"].producer, found["a"])
    assert remainder_parts(found["r"]) is None
    assert [index.fresh_name(stem) for stem in ("q", "new", "new")] == ["q_1", "new", "new_1"]


def test_what_feeds_a_size_is_followed_into_bodies_but_not_through_a_shape():
    index = index_of(parsed(BRANCHING))
    found = values(index)
    assert {"a", "c", "d"} <= {value.name for value in feeding(index, {}, [found["y"]])}
    assert feeding(index, SIZE_INPUTS, [found["s"]]) == {found["s"]}


@pytest.mark.parametrize(("opset", "foreign"), [(15, ["BitwiseNot", "Erfc"]), (18, ["Erfc"])])
def test_foreign_operators_heed_the_opset(opset, foreign):
    nodes = "b = BitwiseNot(a) c = Erfc(b) d = com.example.Own(c) y = LayerNormalization(d, d)"
    assert foreign_operators(index_of(parsed(f"g (int32 a) => (int32 y) {{ {nodes} }}", opset))) == foreign


@pytest.mark.parametrize(
    ("opset", "ir_version", "fed"), [(8, 3, {"a"}), (8, 4, {"a", "d"}), (9, 4, {"a", "d", "k__1"})]
)
def test_which_listed_constants_can_be_fed(opset, ir_version, fed):
    text = (
        "tf2onnx (int32 a, int32 d, int32 k__1) => (int32 y) <int32 d = {2}, int32 k__1 = {3}> { y = Sum(a, d, k__1) }"
    )
    assert fed_inputs(parsed(text, opset, ir_version)) == fed


@pytest.mark.parametrize(
    ("content", "words"), [(b"", "empty"), (b"PK\3\4", "zip"), (b"\xff", "not an ONNX"), (b"\x08\x08", "cut short")]
)
def test_a_file_that_is_no_model(content, words, tmp_path):
    (tmp_path / "m").write_bytes(content)
    with pytest.raises(Error, match=words):
        read_model(tmp_path / "m")


def test_external_data_is_gathered_and_small_integers_are_read(tmp_path):
    model, path = parsed(BRANCHING), tmp_path / "m.onnx"
    arrays = {"small": np.arange(1024), "large": np.arange(1025), "floats": np.ones(3)}
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in arrays.items())
    onnx.save(model, str(path), save_as_external_data=True, location="weights", size_threshold=0)
    model = read_model(path)
    assert data_files(model, path) == {tmp_path / "weights"}
    inline_small_integers(model, path)
    assert [tensor.name for tensor in model.graph.initializer if tensor.external_data] == ["large", "floats"]
    assert gather_external(model, path, tmp_path / "gathered")
    assert (tmp_path / "gathered").read_bytes() == arrays["large"].tobytes() + arrays["floats"].tobytes()
    assert not gather_external(parsed(BRANCHING), path, tmp_path / "none")
    for size, location, words in ((8223, "gathered", "cut short"), (8224, "../gathered", "outside")):
        os.truncate(tmp_path / "gathered", size)
        model.graph.initializer[-1].external_data[0].value = location
        with pytest.raises(Error, match=words):
            data_files(model, path)


def test_a_staged_file_moves_into_place_only_on_success_and_keeps_its_mode(tmp_path):
    target = tmp_path / "m"
    target.write_text("old")
    target.chmod(0o604)
    with pytest.raises(KeyError), staged(target) as draft:
        draft.write_text("new")
        raise KeyError
    assert (os.listdir(tmp_path), target.read_text()) == (["m"], "old")
    with staged(target) as draft:
        draft.write_text("new")
        draft.with_name("m.data").write_text("weights")
    assert (sorted(os.listdir(tmp_path)), target.read_text(), target.stat().st_mode & 0o777) == (
        ["m", "m.data"],
        "new",
        0o604,
    )


def test_an_input_is_protected_under_any_of_its_names(tmp_path):
    (tmp_path / "a").touch()
    os.link(tmp_path / "a", tmp_path / "b")
    check_target(tmp_path / "b", {tmp_path / "absent"})
    with pytest.raises(Error, match="which is an input"):
        check_target(tmp_path / "b", {tmp_path / "absent", tmp_path / "a"})


def test_a_name_that_exists_is_no_wildcard(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("m[1].onnx", "m1.onnx", "m2.txt"):
        (tmp_path / name).touch()
    assert files_named("m[1].onnx", ".onnx") == ["m[1].onnx"]
    assert files_named("m?.onnx", ".onnx") == ["m1.onnx"]
    assert files_named("absent.onnx", ".onnx") == ["absent.onnx"]
    assert list(map(os.path.basename, files_named(".", ".onnx"))) == ["m1.onnx", "m[1].onnx"]
