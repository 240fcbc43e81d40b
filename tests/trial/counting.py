"""Runs a sweep or a generator, and counts what the trial says of its exports.

python tests/trial/counting.py tests/sweep.py chains 0 999

An export that the trial refuses is listed and let through, so that the script's own verdict on it follows.
"""

import atexit
import runpy
import sys
from collections import Counter
from pathlib import Path

from onnx.helper import printable_value_info


def count():
    import tf2onnx.tfonnx  # noqa: F401  # the plugin's handlers load after it

    from tf2onnx_floordiv import Error
    from tf2onnx_floordiv.handlers.checks import trial

    counts, judge = Counter(), trial.verdict

    def counted(model, large):
        try:
            said = judge(model, large)
        except Error as error:
            said = "refused"
            print(
                "the trial refuses:",
                " ".join(str(error).split("\n", 1)[1].split())[:500],
                file=sys.__stdout__,
                flush=True,
            )
        if said.startswith("not"):
            ops = sorted({node.op_type for node in model.graph.node})
            print(said, *map(printable_value_info, model.graph.input), *ops[:12], file=sys.__stdout__, flush=True)
        counts[said.partition(" (")[0]] += 1
        return said

    trial.verdict = counted
    atexit.register(lambda: print(*(f"{n:6} {said}" for said, n in counts.most_common()), sep="\n"))


if __name__ == "__main__":
    import tf2onnx_floordiv  # noqa: F401

    count()
    sys.argv = sys.argv[1:]
    sys.path[:1] = [str(Path(sys.argv[0]).parent), str(Path(__file__).parent.parent)]
    runpy.run_path(sys.argv[0], run_name="__main__")
