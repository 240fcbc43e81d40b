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

_RESULT_TYPES = {"Less": BOOL, "Greater": BOOL, "Equal": BOOL, "Shape": INT64}
_TYPED_BY_LAST_INPUT = ("Where", "CastLike", "OneHot")
_FOLDS: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Less": np.less,
    "Greater": np.greater,
    "Equal": np.equal,
    "Clip": np.clip,
    "Gather": lambda table, indices: table[indices],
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
    result_types: Sequence[DType] = ()
    of_sizes: bool = False  # the operands come from shapes and constants alone
    is_strided_length: bool = False  # it shapes a tensor, in a graph with a convolution or pool of this stride
    may_fuse: bool = False  # ONNX Runtime may take the dividend for the 1 of `1 / n * k`
    transposed: bool = False  # tf2onnx's optimizer may break a Sub that reads the dividend
    cast_follows: bool = False  # so a last, narrowing Cast may be dropped: see keep_cast


class Tape:
    """Folds constants, and gives equal terms one identity, so that they are written once."""

    def __init__(self, opset: int) -> None:
        self.opset = opset
        self._built: dict[object, Term] = {}

    def __call__(self, op_type: str, *inputs: Term, **attributes: Any) -> Term:
        dtype = _RESULT_TYPES.get(op_type, inputs[-1 if op_type in _TYPED_BY_LAST_INPUT else 0].dtype)
        if op_type == "ConstantOfShape":
            dtype = attributes["value"].dtype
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
        """ONNX Runtime 1.14 drops a narrowing Cast that another Cast follows. A Reshape between them keeps it."""
        if value.array is not None:
            return value
        result = self("Reshape", value, self("Shape", value))
        result.known = value.known
        return result

    def _node(self, dtype: DType, op_type: str, inputs: tuple[Term, ...], attributes: dict[str, Any]) -> Term:
        key = dtype, op_type, inputs, repr([np.asarray(value).tolist() for value in attributes.values()]), *attributes
        return self._built.setdefault(key, Term(dtype, op_type, inputs, attributes))


def array_key(array: Array) -> object:
    return array.dtype, array.shape, array.tobytes()
