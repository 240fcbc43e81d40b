"""Installs the package in each way into a new environment, which borrows this one's TensorFlow."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest
from child import run
from helpers import ROOT, SAVED, as_lists, ints

pytestmark = pytest.mark.installs


def call(*command, cwd):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    root = tmp_path_factory.mktemp("source") / "checkout"
    shutil.copytree(ROOT, root, symlinks=True, ignore=shutil.ignore_patterns(".*", "*.egg-info", "build", "dist"))
    call("git", "init", cwd=root)
    call("git", "add", ".", cwd=root)
    call("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Source", cwd=root)
    call(sys.executable, "-m", "build", cwd=root)
    return root


@pytest.mark.parametrize("way", ["wheel", "sdist", "git", "editable"])
def test_install_use_and_uninstall(way, checkout, tmp_path):
    call(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    python, site = tmp_path / "env/bin/python", next(tmp_path.glob("env/lib/*/site-packages"))
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    before = set(os.listdir(site))
    source = {
        "wheel": checkout.glob("dist/*.whl"),
        "sdist": checkout.glob("dist/*.tar.gz"),
        "git": [f"git+{checkout.as_uri()}"],
        "editable": ["--editable", checkout],
    }[way]
    call(python, "-m", "pip", "install", *source, cwd=tmp_path)
    assert all("tf2onnx_floordiv" in name for name in set(os.listdir(site)) - before - {"__pycache__"})
    assert way == "editable" or (site / "tf2onnx_floordiv/py.typed").exists()

    for cwd in (checkout, tmp_path):
        output = tmp_path / f"{cwd.name}.onnx"
        flags = ["--saved-model", SAVED / "ceildiv", "--output", output, "--extra_opset", "tf2onnx_floordiv:1"]
        call(python, "-m", "tf2onnx.convert", *flags, cwd=cwd)
        assert as_lists(run(output, [ints(3, 7, 10), ints(3)])) == [[1, 3, 4]]
        call(python.with_name("tf2onnx-floordiv"), "audit", output, cwd=cwd)
        blocked = "import sys; sys.modules.update(tensorflow=None, tf2onnx=None); import tf2onnx_floordiv as t; "
        call(python, "-c", blocked + "assert t.audit(sys.argv[1]); t.repair(sys.argv[1], 'new.onnx')", output, cwd=cwd)

    call(python, "-m", "pip", "uninstall", "--yes", "tf2onnx-floordiv", cwd=tmp_path)
    assert set(os.listdir(site)) - {"__pycache__"} == before - {"__pycache__"}
