"""A fault, and the error that lists them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ..._about import Refusal, summary
from ..._switch import SKIP

_MAX_NODES = 3
_FAILED_CHECK = "make_sure failure: "
SEEDED = re.compile("^Stateless(.*Random|.*Normal|Multinomial|Shuffle)|^Rng")
SAMPLING = (
    "the model samples from a seed that is fixed, fed or used twice, whose numbers no ONNX runtime can draw",
    "feed the noise, give each draw a new seed from a generator, or draw with tf.random.normal or uniform",
)


class Fault(NamedTuple):
    """Something that is known to keep the file from giving TensorFlow's answer."""

    op: str  # TensorFlow's. Skipping it lets the file through
    node: str
    problem: str
    cure: str


@contextmanager
def failed_checks_as_refusals() -> Iterator[None]:
    """tf2onnx's own checks end a script with a traceback, where their message is the whole reason."""
    try:
        yield
    except ValueError as error:
        if isinstance(error, Refusal) or not str(error).startswith(_FAILED_CHECK):
            raise
        reason = summary(error).removeprefix(_FAILED_CHECK)
        raise Refusal(f"the export is refused, since tf2onnx cannot convert the model: {reason}") from error


def refuse(
    faults: Iterable[Fault], skipped: Collection[str], blameless: Collection[str], can_be_written: bool = True
) -> None:
    """Raises one Error that lists the faults of all ops that are not skipped, if there are any."""
    groups: defaultdict[tuple[str, str, str], dict[str, None]] = defaultdict(dict)
    for fault in sorted(fault for fault in faults if fault.op not in skipped and fault.node not in blameless):
        groups[fault.op, fault.problem, fault.cure][repr(fault.node)] = None
    if not groups:
        return
    lines = ["the export is refused, since it would not give TensorFlow's answers:"]
    for (op, problem, cure), nodes in groups.items():
        more = f" and {len(nodes) - _MAX_NODES} more" * (len(nodes) > _MAX_NODES)
        lines += [f"  {op} at {', '.join(list(nodes)[:_MAX_NODES])}{more}: {problem}", f"    cure: {cure}"]
    setting = ",".join(sorted({*skipped, *(op for op, _, _ in groups)}))
    raise Refusal("\n".join(lines + [f"To write the file all the same, set {SKIP}={setting}"] * can_be_written))
