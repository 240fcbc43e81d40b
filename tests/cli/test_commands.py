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


def test_advice_is_in_the_callers_terms():
    with pytest.raises(Error, match=r"smaller shapes=, or give inputs=$"):
        verify(SAVED / "ceildiv", golden_export("ceildiv"), shapes={"a": [10**10]})
    flags = ["--saved-model", SAVED / "ceildiv", golden_export("ceildiv"), "--shape", "a=9999999999", "--json"]
    assert json.loads(cli("verify", *flags)[1])["error"].endswith("smaller --shape, or give --inputs")


def test_errors_add_one_excepthook():
    hooks = set()
    for _ in range(3):
        with pytest.raises(Error):
            export(tf.negative, ints(1), opset=6)
        hooks.add(sys.excepthook)
    assert len(hooks) == 1


@pytest.mark.parametrize("name", tf2onnx_floordiv.__all__)
def test_public_functions_document_each_parameter_and_an_example(name):
    public = getattr(tf2onnx_floordiv, name)
    if inspect.isfunction(public):
        assert all(f"{word}:" in public.__doc__ for word in ("Example", *inspect.signature(public).parameters))
