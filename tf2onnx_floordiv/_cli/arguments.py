"""Reads the command line."""

import argparse
import re
from collections.abc import Iterator, Sequence
from typing import Any

from .._about import VERSION, Error
from .._trial.axes import span_of
from .._trial.steering import DEFAULT_TRIALS
from .convert import SOURCES

_WITH_UNDERSCORES = (
    *("signature_def", "concrete_function", "large_model", "ignore_default", "use_default", "extra_opset"),
    *("load_op_libraries", "continue_on_error", "output_frozen_graph"),
)
_SHAPE_HELP = "an input's shape: ? stays open, axes of one name are equal, and 40..160 or T:40..160 is a span"


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """What `convert` does not know stays in `tf2onnx_flags`."""
    parser, argv = _parser(), list(map(_respelled, argv))
    args, rest = parser.parse_known_args(list(_one_flag_for_each_sample(argv)))
    if rest and args.command != "convert":
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if args.command == "convert" and not args.verify and vars(args) != vars(parser.parse_args(["convert"])):
        parser.error("the options of verify need --verify")
    args.tf2onnx_flags = rest
    return args


def _respelled(argument: str) -> str:
    """A flag may be typed with - or _. tf2onnx has some of each."""
    flag, equals, value = argument.partition("=")
    if not flag.startswith("--"):
        return argument
    name = flag[2:].replace("-", "_")
    has_underscores = any(known.startswith(name) for known in _WITH_UNDERSCORES)
    return f"--{name if has_underscores else name.replace('_', '-')}{equals}{value}"


def _one_flag_for_each_sample(argv: Sequence[str]) -> Iterator[str]:
    """Lets `--inputs a.npz b.npz model.onnx` end at the model, which argparse would take for a third sample."""
    is_in_list, flag = False, "--verify-inputs" if "convert" in argv[:1] else "--inputs"
    for previous, argument in zip(["", *argv], argv):
        is_further = is_in_list and argument.lower().endswith(".npz") and not argument.startswith("-")
        yield from [flag] * is_further + [argument]
        is_in_list = is_further or previous == flag or argument.startswith(f"{flag}=")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("tf2onnx-floordiv", description="Exact integer division for tf2onnx exports.")
    parser.add_argument("--version", action="version", version=VERSION)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str, **options: Any) -> Any:
        subparser = commands.add_parser(name, help=text, description=text, allow_abbrev=False, **options)
        return subparser.add_argument

    add = command("convert", "export with the plugin on, given tf2onnx's flags", add_help=False)
    add("--verify", action="store_true")
    _add_trial_options(add, "--verify-inputs")  # --inputs is tf2onnx's
    _add_tolerances(add)

    add = command("verify", "check that an export matches TensorFlow")
    add("model", metavar="MODEL.onnx")
    sources = commands.choices["verify"].add_mutually_exclusive_group(required=True)
    for kind, placeholder in SOURCES.items():
        sources.add_argument(f"--{kind.replace('_', '-')}", metavar=placeholder)
    add("--signature_def", metavar="NAME", help="default: the first, as in tf2onnx")
    add("--tag", help="default: serve")
    _add_trial_options(add)
    _add_tolerances(add)
    add("--json", action="store_true")

    add = command("audit", "find the bug in ONNX files")
    add("models", nargs="+", metavar="MODEL.onnx", help="files, folders or wildcards")
    add("--confirm", action="store_true", help="run the model, to find an input that shows each finding wrong")
    _add_trial_options(add)
    add("--json", action="store_true")

    add = command("repair", "mend the bug in an ONNX file")
    add("model", metavar="MODEL.onnx")
    add("--output", required=True, metavar="NEW.onnx")
    add("--node", action="append", default=[], metavar="NAME", help="also change this unclear node; repeatable")
    add("--skip", action="append", default=[], metavar="NAME", help="leave this node as it is; repeatable")
    add("--json", action="store_true")
    return parser


def _add_tolerances(add: Any) -> None:
    add("--rtol", type=float, help="relative tolerance for floats")
    add("--atol", type=float, help="absolute tolerance for floats")


def _add_trial_options(add: Any, inputs: str = "--inputs") -> None:
    add(inputs, dest="inputs", action="append", metavar="FILE.npz", help="real inputs: files, or a folder of them")
    add("--shape", action="append", type=_shape, metavar="NAME=B,?,80", help=_SHAPE_HELP)
    add("--range", action="append", type=_range, metavar="NAME=LOW,HIGH", help="an input's values, both ends included")
    add("--trials", type=int, default=DEFAULT_TRIALS, metavar="N", help="default: %(default)s")
    add("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    add("--save-failure", metavar="FILE.npz", help="write the failing input, for --inputs")


def _shape(text: str) -> tuple[str, list[str]]:
    is_numbers = re.fullmatch(r"([-0-9?x,. ()\[\]]|None)*", text.rpartition("=")[2])  # as in 1x224x224x3
    name, sizes = _named_list(text, ",x" if is_numbers else ",")
    if not name:
        raise argparse.ArgumentTypeError(f"expected NAME=SIZE,SIZE,..., not {text!r}")
    try:
        for size in sizes:
            span_of(size)
    except Error as error:
        raise argparse.ArgumentTypeError(f"in {text!r}, {error}") from None
    return name, sizes


def _range(text: str) -> tuple[str, tuple[float, float]]:
    name, ends = _named_list(text, ",:")
    try:
        low, high = (int(end) if re.fullmatch(r"[-+]?[0-9]+", end) else float(end) for end in ends)
    except ValueError:
        name = ""
    if not name:
        raise argparse.ArgumentTypeError(f"expected NAME=LOW,HIGH, not {text!r}")
    return name, (low, high)


def _named_list(text: str, separators: str) -> tuple[str, list[str]]:
    name, _, items = text.rpartition("=")
    items = items.strip("[](), ")
    return name.strip(), [item.strip() for item in re.split(f"[{separators}]", items)] if items else []
