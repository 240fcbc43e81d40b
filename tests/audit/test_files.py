"""A model may come from anywhere."""

import json
import os
import random
from pathlib import Path

import numpy as np
import onnx
import pytest
import tensorflow as tf
from helpers import assert_refused, cli, export, golden_export, ints

STOCK = Path(__file__).with_name("stock")  # stored, since tf2onnx names its nodes differently in each run


@pytest.fixture
def model_with(tmp_path):
    """Writes a model whose weights have these entries, in a folder beside a file that is not its own."""
    folder = tmp_path / "model"
    folder.mkdir()
    model = export(lambda a: tf.gather(np.arange(5000.0), a % 5000), ints(1), stock=True)
    onnx.save(model, str(folder / "m.onnx"), save_as_external_data=True, location="weights")
    (tmp_path / "outside").write_bytes((folder / "weights").read_bytes())
    (folder / "link").symlink_to(tmp_path / "outside")
    (folder / "up").symlink_to(tmp_path)
    os.mkfifo(folder / "pipe")

    def write(**entries):
        (tensor,) = (tensor for tensor in model.graph.initializer if tensor.external_data)
        for entry in tensor.external_data:
            entry.value = str(entries.get(entry.key, entry.value)).format(tmp_path)
        (folder / "m.onnx").write_bytes(model.SerializeToString())
        return folder / "m.onnx"

    return write


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        *(({"location": place}, "outside") for place in ("../outside", "{}/outside", "link", "up/outside", "")),
        ({"location": "pipe"}, "not a regular file"),
        ({"location": "absent"}, "not beside"),
        ({"length": 10**12}, "cut short"),
        ({"length": -1}, "cut short"),
        ({"offset": -8}, "cut short"),
        ({"offset": "x"}, "malformed"),
    ],
    ids=str,
)
def test_external_data_is_read_only_where_it_belongs(entries, cause, model_with, tmp_path):
    path = model_with(**entries)
    assert_refused(cli("repair", path, "--output", tmp_path / "new.onnx"), cause)
    assert_refused(cli("audit", "--confirm", path), cause)
    assert sorted(os.listdir(tmp_path)) == ["model", "outside"]
    assert cli("audit", path)[0] == 1


def test_a_way_round_that_ends_inside_is_read(model_with, tmp_path):
    assert cli("repair", model_with(location="up/model/weights"), "--output", tmp_path / "new.onnx")[0] == 0


@pytest.mark.parametrize("output", ["link", "dangling", "pipe", "read-only", "newdir/", "newdir/.", ""])
def test_only_an_ordinary_file_is_replaced(output, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("other", "read-only"):
        (tmp_path / name).write_text("earlier")
    os.chmod("read-only", 0o444)
    os.symlink("other", "link")
    os.symlink("nowhere", "dangling")
    os.mkfifo("pipe")
    before = {name: os.lstat(name)[:7] for name in os.listdir()}
    assert_refused(cli("repair", golden_export("ceildiv", stock=True), "--output", output))
    assert {name: os.lstat(name)[:7] for name in os.listdir()} == before


def test_an_input_that_might_never_end_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert_refused(cli("audit", tmp_path / "pipe"), "not a regular file")
    assert_refused(cli("audit", "--confirm", golden_export("ceildiv"), "--inputs", tmp_path / "pipe"), "not a regular")
    with open(tmp_path / "huge.onnx", "wb") as file:
        file.truncate(2**31)
    assert_refused(cli("audit", tmp_path / "huge.onnx"), "2 GiB")


def test_a_stamp_that_is_not_text(tmp_path):
    content = golden_export("ceildiv").read_bytes()
    position = content.index(b"tf2onnx_floordiv\x12") + len("tf2onnx_floordiv") + 2
    (tmp_path / "m.onnx").write_bytes(content[:position] + b"\xff" + content[position + 1 :])
    result = cli("audit", "--json", tmp_path / "m.onnx")
    assert result[0] == 2
    assert "error" in json.loads(result[1])["models"][0]


def test_a_domain_that_is_not_text(tmp_path):
    content = (STOCK / "conv_lengths.onnx").read_bytes()
    (tmp_path / "m.onnx").write_bytes(content.replace(b"ai.onnx.ml", b"ai.onnx.m\xff"))
    assert_refused(cli("audit", tmp_path / "m.onnx"), "not UTF-8")


def test_a_nodes_domain_that_is_not_text(tmp_path):
    model = onnx.load(str(STOCK / "conv_lengths.onnx"))
    model.graph.node[0].domain = "of.one.node"
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString().replace(b"of.one.node", b"of.one.nod\xff"))
    assert_refused(cli("audit", tmp_path / "m.onnx"), "not UTF-8")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["conv_lengths", "loop_with_cond"])
def test_a_model_with_a_few_bytes_changed(name, tmp_path):
    whole, choices, codes = (STOCK / f"{name}.onnx").read_bytes(), random.Random(0), set()
    source, target = tmp_path / "old.onnx", tmp_path / "new.onnx"
    for _ in range(300):
        content = bytearray(whole)
        for position in choices.sample(range(len(whole)), choices.choice([1, 2])):
            content[position] = choices.randrange(256)
        source.write_bytes(content)
        target.unlink(missing_ok=True)
        for arguments in (["audit", "--json", source], ["repair", source, "--output", target]):
            code, _, err = cli(*arguments)
            assert len(err.splitlines()) == (code == 2)
            assert "unexpected" not in err.partition("error: ")[2][:10], err
        assert target.exists() == (code != 2)
        codes.add(code)
    assert {0, 2} <= codes
