"""The checks of CI: lint, and the suite on the three supported stacks."""

import glob
from pathlib import Path

import nox

nox.options.sessions = ["lint", "tests", "downstream", "webgpu"]
nox.options.error_on_missing_interpreters = True
nox.options.default_venv_backend = "venv"  # virtualenv no longer makes Python 3.9 environments

STACKS = {
    "oldest": ("3.9", "tensorflow-cpu==2.12.0 tf2onnx==1.14.0 onnx==1.14.0 onnxruntime==1.14.1 setuptools<80"),
    "middle": ("3.11", "tensorflow-cpu==2.15.1 tf2onnx==1.16.1 onnx==1.16.2 onnxruntime==1.18.1 numpy<2"),
    "newest": ("3.11", "tensorflow-cpu==2.22.0 tf2onnx==1.17.0 onnx==1.24.0 onnxruntime==1.32.0"),
}


@nox.session
def lint(session: nox.Session) -> None:
    session.install("ruff==0.17.8", "mypy==2.5.0", "import-linter==2.18", "onnx==1.24.0", "numpy==2.4.6")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy")
    session.run("lint-imports", "--no-cache")


@nox.session
@nox.parametrize(("python", "pins"), list(STACKS.values()), ids=list(STACKS))
def tests(session: nox.Session, pins: str) -> None:
    session.install(*pins.split(), "--editable", ".[test]")
    session.run("pytest", "-n", "2", "-m", "", *session.posargs)  # with those that the README leaves out


@nox.session(python=STACKS["newest"][0])
def downstream(session: nox.Session) -> None:
    """The tools that users hand an export to."""
    tools = "sympy", "tract==0.23.9", "opencv-python-headless==5.1.0.95"
    session.install(*STACKS["newest"][1].split(), *tools, "--editable", ".[test]")
    session.install("--no-deps", "openvino==2026.5.1")  # this leaves its telemetry out
    session.run("pytest", "-n", "2", *glob.glob("tests/downstream/test_*.py"), *session.posargs)


@nox.session(python=STACKS["newest"][0])
def webgpu(session: nox.Session) -> None:
    """Every recipe on ONNX Runtime's WebGPU provider, without a graphics card. Needs micromamba and libvulkan1."""
    session.install(*STACKS["newest"][1].split(), "onnxruntime-ep-webgpu==0.4.0", "--editable", ".[test]")
    driver = Path(session.create_tmp(), "lavapipe").resolve()
    session.run_install(
        "micromamba", "create", "-qy", "-p", str(driver), "-c", "conda-forge", "mesa-lavapipe>=26.2", external=True
    )
    session.env["VK_DRIVER_FILES"] = str(next(driver.glob("share/vulkan/icd.d/lvp_icd.*.json")))
    session.env["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
    session.run("pytest", "-n", "2", "tests/accelerators/test_accelerators.py", *session.posargs)


@nox.session(python=STACKS["oldest"][0])
def golden(session: nox.Session) -> None:
    """Write saved_models/ again."""
    session.install(*STACKS["oldest"][1].split())
    session.run("python", "saved_models/write.py", *session.posargs)
