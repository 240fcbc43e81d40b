"""What recipes are written with. A recipe builds terms, which are then written as ONNX nodes or handed to z3."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Callable

import numpy as np

from .intervals import Interval

if TYPE_CHECKING:
    from .linear import Linear

Array = np.ndarray[Any, Any]
DType = np.dtype[Any]

BOOL, INT32, INT64, FLOAT16, FLOAT32, FLOAT64 = map(np.dtype, ("?", "i4", "i8", "f2", "f4", "f8"))
UINT32, UINT64, STRING = map(np.dtype, ("u4", "u8", "O"))
UNFOLDED = "Unfolded"  # stands for its input, and is never written

# Each operator that a recipe may use, with the type of its result or the position of the input that has that type.
_RESULT_TYPES: dict[str, DType | int] = {
    **dict.fromkeys(("Less", "Greater", "Equal", "Not", "And", "Or", "Xor"), BOOL),
    **dict.fromkeys(("Shape", "Size", "NonZero", "ArgMax"), INT64),
    **dict.fromkeys(("Add", "Sub", "Mul", "Div", "Mod", "MatMul", "Pow", "Min", "Max", "Clip", "BitShift"), 0),
    **dict.fromkeys(
        ("Neg", "Abs", "Sign", "Floor", "Ceil", "Round", "Sqrt", "Exp", "Log", "Erf", "LogSoftmax", "CumSum", "Range"),
        0,
    ),
    **dict.fromkeys(("ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin"), 0),
    **dict.fromkeys(("Reshape", "Squeeze", "Unsqueeze", "Transpose", "Expand", "Concat", "Slice", "Flatten"), 0),
    **dict.fromkeys(("Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND"), 0),
    **dict.fromkeys(("Where", "OneHot"), 2),
}
_AXES_AS_INPUT_OPSET = 13
_FOLDS: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Less": np.less,
    "Greater": np.greater,
    "Equal": np.equal,
    "Min": np.minimum,
    "Max": np.maximum,
    "Clip": lambda x, *ends, **named_ends: np.clip(x, *ends, *named_ends.values()),
    "Gather": lambda table, indices, axis=0: np.take(table, indices, axis),
    "Reshape": np.reshape,
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
}


@dataclass(eq=False, repr=False)
class Term:
    """An operand, a constant, or the result of one ONNX operator."""

    dtype: DType
    op_type: str = ""
    inputs: tuple[Term, ...] = ()
    attributes: dict[str, Any] = field(default_factory=dict)
    siblings: tuple[Term, ...] = ()  # all results of its operator, if there are several
    array: Array | None = None  # of a constant
    was_narrowed: bool = False  # by a Cast that ONNX Runtime may drop if another follows
    known: Interval | None = None
    linear: Linear | None = None  # the sum that it is known to equal

    @property
    def bounds(self) -> Interval:
        return self.known or Interval.of_type(self.dtype)


@dataclass(frozen=True)
class NodeContext:
    """What a recipe is told about its node, besides the operands."""

    attributes: Mapping[str, Any] = field(default_factory=dict)  # those of the TensorFlow op that its row names
    ranks: Sequence[int | None] = ()  # of the operands
    shape: Sequence[int] = ()  # of the first operand, with -1 for an open size
    result_types: Sequence[DType] = ()
    of_sizes: bool = False  # the operands come from shapes and constants alone
    of_constants: bool = False  # they come from constants alone, which in a branch or a loop nobody has folded
    is_strided_length: bool = False  # it shapes a tensor, in a graph with a convolution or pool of this stride
    may_fuse: bool = False  # ONNX Runtime may take the dividend for the 1 of `1 / n * k`
    transposed: bool = False  # tf2onnx's optimizer may break a Sub that reads the dividend
    cast_follows: bool = False  # so a last, narrowing Cast may be dropped: see keep_cast


class Tape:
    """Makes terms. It folds constants, and gives equal terms one identity, so that they are written once."""

    def __init__(self, opset: int) -> None:
        self.opset = opset
        self._built: dict[object, Term] = {}

    def __call__(self, op_type: str, *inputs: Term, **attributes: Any) -> Term:
        rule = attributes["value"].dtype if op_type == "ConstantOfShape" else _RESULT_TYPES.get(op_type)
        if rule is None:
            raise TypeError(f"the tape does not know the type of {op_type}'s result: add it to _RESULT_TYPES")
        dtype = inputs[rule].dtype if isinstance(rule, int) else rule
        if op_type in _FOLDS and all(x.array is not None for x in inputs):
            with np.errstate(over="ignore"):
                return self.constant(_FOLDS[op_type](*(x.array for x in inputs), **attributes), dtype)
        return self._node(dtype, op_type, inputs, attributes)

    def outputs(self, op_type: str, dtypes: Sequence[DType], *inputs: Term, **attributes: Any) -> tuple[Term, ...]:
        """The results of an operator that has several."""
        results = tuple(Term(dtype, op_type, inputs, attributes) for dtype in dtypes)
        for result in results:
            result.siblings = results
        return results

    def constant(self, value: Any, dtype: DType) -> Term:
        array = np.asarray(value).astype(dtype)
        known = Interval(int(array.min()), int(array.max())) if array.size and dtype.kind in "biu" else None
        return self._built.setdefault(array_key(array), Term(dtype, array=array, known=known))

    def cast(self, value: Term, dtype: DType) -> Term:
        if value.dtype == dtype:
            return value
        if value.array is not None:
            return self.constant(value.array, dtype)
        result = self._node(dtype, "Cast", (self.keep_cast(value) if value.was_narrowed else value,), {})
        if value.dtype.kind in "biu" and dtype.kind in "iu" and Interval.of_type(dtype).holds(*value.bounds):
            result.known = value.bounds
        return result

    def unfolded(self, value: Term) -> Term:
        """The same value, but what is computed from it stays a node even if it is a constant."""
        return value if value.array is None else self._node(value.dtype, UNFOLDED, (value,), {})

    def keep_cast(self, value: Term) -> Term:
        """The same value, set apart: ONNX Runtime 1.14 drops a narrowing Cast that another Cast follows."""
        if value.array is not None:
            return value
        result = self.along("Squeeze", self.along("Unsqueeze", value, 0), 0)
        result.known = value.known
        return result

    def along(self, op_type: str, value: Term, axis: int) -> Term:
        """Squeeze or Unsqueeze, as the opset spells it."""
        if self.opset >= _AXES_AS_INPUT_OPSET:
            return self(op_type, value, self.constant([axis], INT64))
        return self(op_type, value, axes=[axis])

    def _node(self, dtype: DType, op_type: str, inputs: tuple[Term, ...], attributes: dict[str, Any]) -> Term:
        key = dtype, op_type, inputs, repr([np.asarray(value).tolist() for value in attributes.values()]), *attributes
        return self._built.setdefault(key, Term(dtype, op_type, inputs, attributes))


def array_key(array: Array) -> object:
    return array.dtype, array.shape, array.tobytes()
