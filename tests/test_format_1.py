"""The files in format_1/ were written by commit 79c180a, which is release 0.1.0, and must never be written again."""

import json
import zipfile

import onnx
import pytest
from helpers import RENAMINGS, ROOT, SAVED, cli, save, unnamed

from tf2onnx_floordiv import audit, repair, verify

STORED = ROOT / "tests/format_1"


def holds(new, old):
    """Whether all of the old report is in the new one."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old


@pytest.mark.parametrize("name", ["export.onnx", "repaired.onnx"])
def test_its_models_keep_their_stamp_and_stay_clean(name, tmp_path):
    assert verify(SAVED / "ceildiv", STORED / name, trials=9).stamp == "0.1.0"
    assert audit(STORED / name)
    assert repair(STORED / name, tmp_path / name).changed == ()
    assert (tmp_path / name).read_bytes() == (STORED / name).read_bytes()


def test_its_saved_failure_replays_to_its_report():
    arguments = ["--saved-model", SAVED / "ceildiv", STORED / "stock.onnx", "--inputs", STORED / "failure.npz"]
    old = json.loads((STORED / "verify.json").read_text()) | {"ran": 1, "skipped": 0}
    assert holds(json.loads(cli("verify", *arguments, "--json")[1]), old)


def test_its_audit_report(monkeypatch):
    monkeypatch.chdir(STORED)
    assert holds(json.loads(cli("audit", "--json", "stock.onnx")[1]), json.loads((STORED / "audit.json").read_text()))


def test_each_of_its_recipes_is_left_alone_under_any_names(tmp_path):
    """recipes.zip has an export of `operand_pairs` for each kind of division and type, at opsets 7, 9 and 15."""
    with zipfile.ZipFile(STORED / "recipes.zip") as archive:
        models = {name: onnx.ModelProto.FromString(archive.read(name)) for name in archive.namelist()}
    assert len(models) == 72
    for file, model in models.items():
        assert audit(save(model, tmp_path / "named.onnx")), file
        for name in RENAMINGS:
            report = audit(save(unnamed(model, name), tmp_path / "renamed.onnx"))
            # Nameless, a truncating division is a bare Div, and so unclear.
            allowed = {"safe", "unclear"} if file.startswith("trunc") else {"safe"}
            assert {finding.status for finding in report.findings} <= allowed, file
