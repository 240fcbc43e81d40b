"""What released versions wrote, which must never be written again.

format_1/ is from commit 79c180a, release 0.1.0. Its release_0_2/ is from fd4776d, release_0_3/ from 091d61e, and
release_0_4/ from b006bc9. release_0_5/ is from 0.5.0.
"""

import json
import zipfile

import numpy as np
import onnx
import pytest
from child import run
from helpers import RENAMINGS, ROOT, SAVED, as_lists, cli, save, unnamed

from tf2onnx_floordiv import audit, repair, verify

FIRST = ROOT / "tests/format_1"
STORED = {"0.1.0": FIRST} | {f"0.{minor}.0": FIRST / f"release_0_{minor}" for minor in (2, 3, 4, 5)}
CONFIRMED = ["--confirm", "--inputs", "failure.npz"]
RELEASES = pytest.mark.parametrize("release", STORED)


def holds(new, old):
    """Whether all of the old report is in the new one, but for the values of a real input."""
    if isinstance(old, dict):
        if new.get("source"):
            inputs = {name: x | {"values": None} for name, x in old["inputs"].items()}
            old = old | {"inputs": inputs, "source": old.get("source") or new["source"]}
        return all(key in new and holds(new[key], value) for key, value in old.items())
    return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old


def models_in(path):
    with zipfile.ZipFile(path) as archive:
        return {name: onnx.ModelProto.FromString(archive.read(name)) for name in archive.namelist()}


@RELEASES
@pytest.mark.parametrize("name", ["export.onnx", "repaired.onnx"])
def test_its_models_keep_their_stamp_and_stay_clean(name, release, tmp_path):
    path = STORED[release] / name
    report = verify(SAVED / "ceildiv", path, trials=9)
    assert (report.ok, report.stamp) == (True, release)
    assert audit(path)
    assert repair(path, tmp_path / name).changed == ()
    assert (tmp_path / name).read_bytes() == path.read_bytes()


@RELEASES
def test_its_saved_failure_replays_to_its_report(release):
    arguments = ["--saved-model", SAVED / "ceildiv", FIRST / "stock.onnx", "--inputs", STORED[release] / "failure.npz"]
    old = json.loads((STORED[release] / "verify.json").read_text()) | {"ran": 1, "skipped": 0}
    assert holds(json.loads(cli("verify", *arguments, "--json")[1]), old)


@RELEASES
def test_its_audit_report(release, monkeypatch):
    monkeypatch.chdir(FIRST)
    flags = CONFIRMED * (release != "0.1.0")
    old = json.loads((STORED[release] / "audit.json").read_text())
    assert holds(json.loads(cli("audit", "--json", "stock.onnx", *flags)[1]), old)


@pytest.mark.parametrize(("release", "count"), [("0.1.0", 72), ("0.2.0", 36), ("0.3.0", 6)])
@pytest.mark.slow
def test_each_of_its_recipes_is_left_alone_under_any_names(release, count, tmp_path):
    """recipes.zip has an export of `operand_pairs` for each kind of division, in several types and opsets."""
    models = models_in(STORED[release] / "recipes.zip")
    assert len(models) == count
    for file, model in models.items():
        report = audit(save(model, tmp_path / "named.onnx"))
        assert {finding.status for finding in report.findings} == {"safe"}, file
        if report.unloadable:  # 0.1.0 compared unsigned integers at opsets that cannot
            with pytest.raises(RuntimeError, match="INVALID_GRAPH"):
                run(model, {})
        for name in RENAMINGS:
            renamed = save(unnamed(model, name), tmp_path / "renamed.onnx")
            assert repair(renamed, tmp_path / "new.onnx").changed == (), file


def test_its_exports_of_either_version_are_judged_by_their_nodes():
    reports = [verify(SAVED / "guarded_sqrt", STORED["0.3.0"] / f"version_{n}.onnx", trials=9) for n in (1, 2)]
    assert [(report.ok, report.stamp) for report in reports] == [(False, "0.3.0"), (True, "0.3.0")]
    assert reports[0].difference.origin.cure == "export with the plugin"


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
@pytest.mark.slow
def test_its_exports_of_the_workaround_are_at_risk_and_can_be_repaired(release, tmp_path):
    a, b = np.array([-7, -6, 7, 6]), np.array([3, 3, -3, 3])
    meant = {"plain": a // b, "collapsed": a // b, "constant": a // 3, "length": np.full(4, 2)}
    models = models_in(STORED[release] / "workarounds.zip")
    assert len(models) == 16
    for file, model in models.items():
        form, dtype, _ = file.split("_")
        inputs, right = [a.astype(dtype), b.astype(dtype)], [meant[form].tolist()]
        assert as_lists(run(model, inputs)) != right
        for copy in (model, unnamed(model)):
            assert "at_risk" in {finding.status for finding in audit(save(copy, tmp_path / "old.onnx")).findings}, file
            repair(tmp_path / "old.onnx", tmp_path / "new.onnx")
            assert as_lists(run(tmp_path / "new.onnx", inputs)) == right, file
            assert audit(tmp_path / "new.onnx"), file


def test_its_wrong_remainder_of_two_constants_is_at_risk_and_can_be_repaired(tmp_path):
    path = STORED["0.2.0"] / "fused.onnx"  # 1 % 3 in a branch
    assert not audit(path)
    repair(path, tmp_path / "new.onnx")
    assert [as_lists(run(model, [np.array(True)])) for model in (path, tmp_path / "new.onnx")] == [[0], [1]]
