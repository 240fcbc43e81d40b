"""The table of operations. `@recipe(...)` above a function adds its row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Callable, Literal, NamedTuple, Optional, TypeVar, Union

from .intervals import Interval
from .tape import Tape
from .terms import DType, Term

MIN_OPSET = 7
USUAL_LEAST_OPSET = 11  # of a recipe

Recipe = Callable[..., Union[Term, Sequence[Term]]]  # (tape, context, *operands) -> the result, or all of them
BoundsRule = Callable[..., Optional[Interval]]  # the operands' intervals, None for an unknown float -> a result's
_Recipe = TypeVar("_Recipe", bound=Recipe)


class DivisionContext(NamedTuple):
    """What the surroundings of an integer division ask of its recipe."""

    of_sizes: bool = False  # the operands come from shapes and constants alone
    of_constants: bool = False  # they come from constants alone, which in a branch or a loop nobody has folded
    is_strided_length: bool = False  # it shapes a tensor, in a graph with a convolution or pool of this stride
    may_fuse: bool = False  # ONNX Runtime may take the dividend for the 1 of `1 / n * k`
    transposed: bool = False  # tf2onnx's optimizer may break a Sub that reads the dividend


class Hints(NamedTuple):
    """What picks the fastest form of a recipe. A recorded shape may be stale, so no result may depend on these."""

    shapes: Sequence[Sequence[int] | None] = ()  # of the operands, with -1 for an open size
    permutation: Sequence[int] = ()  # of the Transpose that the operands come from, as after a convolution

    def size(self, axis: int) -> int:
        """A size of the first operand, or -1."""
        return self.shapes[0][axis] if self.shapes and self.shapes[0] else -1


@dataclass(frozen=True)
class NodeContext:
    """What a recipe is told about its node, besides the operands."""

    attributes: Mapping[str, Any] = field(default_factory=dict)  # those of the TensorFlow op that its row names
    ranks: Sequence[int | None] = ()  # of the operands
    result_types: Sequence[DType] = ()
    cast_follows: bool = False  # so a last, narrowing Cast may be dropped: see Tape.keep_cast
    same_shape: Sequence[bool] = ()  # for each operand, whether it provably has the shape of the first
    hints: Hints = field(default_factory=Hints)
    division: DivisionContext = field(default_factory=DivisionContext)


@dataclass(frozen=True, eq=False)
class Operation:
    """A row: TensorFlow ops that the plugin converts itself, for some types."""

    name: str
    tf_ops: tuple[str, ...]
    recipe: Recipe
    types: tuple[DType, ...]  # of the operand at `typed_by`
    typed_by: int = 0
    least_opset: int = USUAL_LEAST_OPSET
    attributes: tuple[str, ...] = ()  # those of the op that the recipe reads
    bounds: tuple[BoundsRule, ...] = ()  # for the first results; nothing is known of the others
    divides: Literal["quotient", "remainder", ""] = ""  # if it is an integer division, which of its results
    # (opset, type, attributes) -> whether tf2onnx's own handler is right for every value, and so keeps the node
    stock_serves: Callable[[int, DType, Mapping[str, Any]], bool] = lambda opset, dtype, attributes: False

    @property
    def mark(self) -> str:
        """The type of the node that stands for this operation until its recipe is written."""
        return f"Exact{self.name}"

    def results(self, op: Tape, context: NodeContext, operands: Sequence[Term]) -> Sequence[Term]:
        results = self.recipe(op, context, *operands)
        return [results] if isinstance(results, Term) else results


BY_MARK: dict[str, Operation] = {}


def recipe(*tf_ops: str, name: str = "", **row: Any) -> Callable[[_Recipe], _Recipe]:
    """Makes a function the recipe of these ops. The keywords are Operation's, and `name` is the first op's."""

    def register(function: _Recipe) -> _Recipe:
        operation = Operation(name or tf_ops[0], tf_ops, function, **row)
        if BY_MARK.setdefault(operation.mark, operation) is not operation:
            raise TypeError(f"two recipes are named {operation.name}: give one another `name`")
        return function

    return register
