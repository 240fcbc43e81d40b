"""What the ops that mix the two parts of a complex tensor become. Each formula adds real ops to the Graph."""

from __future__ import annotations

import functools
from typing import Any, Callable, NamedTuple

import numpy as np
from onnx import helper

from ..._ops.spectra import DFT_OPSET, least_opset
from ..nodes import add_mark, constant, has_sure_shapes

_TRANSFORMS = {f"{inverse}{real}FFT{axes}" for inverse in ("", "I") for real in ("", "R") for axes in ("", "2D")}
ONLY_COMPLEX = {*_TRANSFORMS, "Real", "Imag", "Conj", "Complex", "ComplexAbs", "Angle"}


class Parts(NamedTuple):
    """The names of two real tensors. A real value has no second."""

    real: str
    imaginary: str = ""


class Steps:
    """Adds the nodes that one node becomes."""

    def __init__(self, ctx: Any, node: Any) -> None:
        self.ctx, self.node = ctx, node

    def __call__(self, op_type: str, *inputs: str) -> str:
        """An op of TensorFlow's. Its result is like its first operand."""
        like = [self.ctx.get_shape(inputs[0])], [self.ctx.get_dtype(inputs[0])]
        return self._add(op_type, inputs, {}, *like)[0]

    def again(self, *inputs: str) -> list[str]:
        """The node's own op, on other inputs."""
        node = self.node
        return self._add(node.type, inputs, dict(node.attr), node.output_shapes, node.output_dtypes)

    def constant(self, value: Any, part: str) -> str:
        return str(self.ctx.make_const(f"{self.node.name}/{part}", np.asarray(value)).output[0])

    def recipe(self, name: str, *inputs: str, count: int = 2, is_last: bool = True, **attributes: Any) -> Parts:
        shape = self.node.output_shapes[0]
        shape = shape if is_last else shape and [-1] * len(shape)
        return Parts(*add_mark(self.ctx, f"Exact{name}", self.node, list(inputs), shape, count, **attributes).output)

    def _add(self, op_type: str, inputs: Any, attributes: dict[str, Any], shapes: Any, dtypes: Any) -> list[str]:
        options = {"shapes": shapes, "dtypes": dtypes, "op_name_scope": self.node.name, "infer_shape_dtype": False}
        made = self.ctx.make_node(op_type, inputs, attributes, len(dtypes), **options)
        made.skip_conversion = self.node.need_skip()
        return list(made.output)


def _cast(steps: Steps, x: Parts) -> Parts:
    steps.node.set_attr("to", steps.node.output_dtypes[0])
    (real,) = steps.again(x.real)
    return Parts(real, steps.again(x.imaginary)[0] if x.imaginary else steps("ZerosLike", real))


def _conjugate(steps: Steps, x: Parts) -> Parts:
    return Parts(x.real, steps("Neg", x.imaginary))


def _product(steps: Steps, x: Parts, y: Parts) -> Parts:
    """(a + bi)(c + di) = ac - bd + (ad + bc)i, for elements and for matrices. An adjoint is conjugated too."""
    flags = map(steps.node.get_attr_value, ("adj_x", "adj_y"))
    x, y = (_conjugate(steps, z) if is_adjoint else z for z, is_adjoint in zip((x, y), flags))
    ac, ad, bc, bd = (steps.again(left, right)[0] for left in x for right in y)
    return Parts(steps("Sub", ac, bd), steps("AddV2", ad, bc))


def _einsum(steps: Steps, x: Parts, y: Parts | None = None) -> Parts:
    return _product(steps, x, y) if y else Parts(*(steps.again(part)[0] for part in x))


def _square(steps: Steps, x: Parts) -> Parts:
    steps.node.type = "Mul"
    return _product(steps, x, x)


def _reciprocal(steps: Steps, x: Parts) -> Parts:
    return steps.recipe("ComplexQuotient", *_number(steps, 1), *x)


def _logarithm(steps: Steps, x: Parts) -> Parts:
    size, turn = (steps.recipe(name, *x, count=1).real for name in ("ComplexMagnitude", "ComplexAngle"))
    return Parts(steps("Log", size), turn)


def _adjoint(steps: Steps, x: Parts, permutation: Parts) -> Parts:
    steps.node.type = "Transpose"
    return Parts(*(steps.again(part, permutation.real)[0] for part in _conjugate(steps, x)))


def _number(steps: Steps, real: float) -> Parts:
    dtype = helper.tensor_dtype_to_np_dtype(steps.node.output_dtypes[0])
    return Parts(steps.constant(np.array(real, dtype), "real"), steps.constant(np.array(0, dtype), "imaginary"))


def _transform(steps: Steps, x: Parts, *lengths: Parts) -> Parts:
    """Axis by axis. A real signal is next to its own transform: first in RFFT2D, and last in IRFFT2D."""
    op_type, known = steps.node.type, _lengths(steps.ctx, steps.node)
    is_inverse = op_type.startswith("I")
    axes = sorted(range(-len(known), 0), reverse=not is_inverse)
    for axis in axes:
        is_real = "R" in op_type and axis == -1
        name = f"{'Inverse' * is_inverse}RealFourier" if is_real else "Fourier"
        given: dict[str, Any] = {
            "length": known[axis],
            "axis": axis,
            "inverse": int(is_inverse),
            "is_last": axis == axes[-1],
        }
        operands = *filter(None, x), *(length.real for length in lengths)
        x = steps.recipe(name, *operands, count=1 if is_real and is_inverse else 2, **given)
    return x


def _lengths(ctx: Any, node: Any) -> list[int]:
    """For each axis that is transformed, its length, or 0 if that is open."""
    count = 2 if node.type.endswith("2D") else 1
    if "R" in node.type:
        return list(constant(node, 1) or [0] * count)
    shape = ctx.get_shape(node.input[0]) if ctx.opset < DFT_OPSET or has_sure_shapes(ctx, node) else None
    return [max(size, 0) for size in (shape or [0] * count)[-count:]]


def needs_dft(ctx: Any, node: Any) -> bool:
    return node.type in _TRANSFORMS and any(map(least_opset, _lengths(ctx, node)))


def _by_recipe(name: str, steps: Steps, *operands: Parts, count: int = 2) -> Parts:
    return steps.recipe(name, *(part for x in operands for part in x if part), count=count)


FORMULAS: dict[str, Callable[..., Parts]] = {
    **dict.fromkeys(("Real", "TFL_REAL"), lambda steps, x: Parts(x.real)),
    **dict.fromkeys(("Imag", "TFL_IMAG"), lambda steps, x: Parts(x.imaginary)),
    **dict.fromkeys(("Mul", "MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"), _product),
    "Einsum": _einsum,
    **dict.fromkeys(("RealDiv", "Div"), functools.partial(_by_recipe, "ComplexQuotient")),
    **dict.fromkeys(_TRANSFORMS, _transform),
    "Cast": _cast,
    "Conj": _conjugate,
    "Square": _square,
    "Reciprocal": _reciprocal,
    "Log": _logarithm,
    "Sqrt": lambda steps, x: steps.recipe("ComplexPower", *x, *_number(steps, 0.5)),
    "Pow": functools.partial(_by_recipe, "ComplexPower"),
    "ConjugateTranspose": _adjoint,
    "OnesLike": lambda steps, x: Parts(steps("OnesLike", x.real), steps("ZerosLike", x.real)),
    "Complex": functools.partial(_by_recipe, "ComplexPair"),
    "Exp": functools.partial(_by_recipe, "ComplexExponential"),
    "ComplexAbs": functools.partial(_by_recipe, "ComplexMagnitude", count=1),
    "Angle": functools.partial(_by_recipe, "ComplexAngle", count=1),
}
