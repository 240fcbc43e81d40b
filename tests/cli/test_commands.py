import inspect
import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout

import pytest
import tensorflow as tf
from helpers import SAVED, assert_refused, cli, export, golden_export, ints

import tf2onnx_floordiv
from tf2onnx_floordiv import Error, verify
from tf2onnx_floordiv._cli import main


def test_an_unexpected_exception_exits_2():
    closed, err = io.StringIO(), io.StringIO()
    closed.close()
    with redirect_stdout(closed), redirect_stderr(err):
        code = main(["audit", str(golden_export("ceildiv"))])
    assert_refused((code, "", err.getvalue()), "unexpected ValueError")


@pytest.mark.slow
def test_advice_is_in_the_callers_terms():
    with pytest.raises(Error, match=r"smaller shapes=, or give inputs=$"):
        verify(SAVED / "ceildiv", golden_export("ceildiv"), shapes={"a": [10**10]})
    flags = ["--saved-model", SAVED / "ceildiv", golden_export("ceildiv"), "--shape", "a=9999999999", "--json"]
    assert json.loads(cli("verify", *flags)[1])["error"].endswith("smaller --shape, or give --inputs")


def test_errors_add_one_excepthook_which_prints_one_line(monkeypatch, capsys):
    passed_on, hooks = [], set()
    monkeypatch.setattr(sys, "excepthook", lambda kind, *_: passed_on.append(kind))
    for _ in range(3):
        with pytest.raises(Error) as raised:
            export(tf.negative, ints(1), opset=6)
        hooks.add(sys.excepthook)
    (hook,) = hooks
    capsys.readouterr()
    hook(Error, raised.value, None)
    hook(KeyError, KeyError(), None)
    assert capsys.readouterr().err == "tf2onnx-floordiv: error: tf2onnx_floordiv needs opset 7 or newer, not 6\n"
    assert passed_on == [KeyError]


@pytest.mark.parametrize("name", sorted(set(tf2onnx_floordiv.__all__) - {"OPSET"}))
def test_public_names_are_documented_and_functions_with_each_parameter_and_an_example(name):
    public = getattr(tf2onnx_floordiv, name)
    words = ("Example", *inspect.signature(public).parameters) if inspect.isfunction(public) else ()
    assert not public.__doc__.startswith(f"{name}(")  # which a dataclass gets for want of one
    assert all(f"{word}:" in public.__doc__ for word in words)
