"""What every module shares: the plugin's name, its version and its error."""

import sys

NAME = "tf2onnx_floordiv"  # the --extra_opset domain, the stamp's key and the logger
VERSION = "0.5.0"
SKIPPED_KEY = f"{NAME}.skipped"  # in a model's metadata: the ops that the user left to tf2onnx
REPAIRED_KEY = f"{NAME}.repaired"  # and the release that repaired it
TRIAL_KEY = f"{NAME}.trial"  # and what came of the export's trial


# How advice spells an option: for a Python caller, and on the command line.
_ARGUMENTS = {name: f"{name}=" for name in ("inputs", "shapes", "ranges")} | {"confirm": "confirm=True"}
FLAGS = {"inputs": "--inputs", "shapes": "--shape", "ranges": "--range", "confirm": "--confirm"}


class Error(Exception):
    """Something the user can mend. The message names the cause in one line."""

    def __init__(self, *args: object, advice: str = "") -> None:
        super().__init__(*args)
        self._advice = advice  # apart from the cause, since that may hold the user's text

    def __str__(self) -> str:
        return worded(self, _ARGUMENTS)


class Refusal(Error, ValueError):
    """An export that would be wrong, with a few lines for each fault. A failed handler of tf2onnx's is a ValueError."""


def worded(error: Error, options: "dict[str, str]") -> str:
    return ": ".join(filter(None, (Exception.__str__(error), error._advice.format_map(options))))


def summary(error: "BaseException | str") -> str:
    """Another library's error, or its message, as one short line."""
    return " ".join(str(error).split())[:400] or ("no message" if isinstance(error, str) else type(error).__name__)


def unsupported(what: str) -> Error:
    version = getattr(sys.modules.get("tf2onnx"), "__version__", "of unknown version")
    cure = "install tf2onnx 1.14, 1.16 or 1.17"
    return Error(f"tf2onnx {version} lacks {what}, which {NAME} {VERSION} hooks into: {cure}")


def missing(module: str) -> str:
    """What to tell a user who lacks one of the optional dependencies."""
    return f"{module} is not installed: run `pip install {module}`, or install tf2onnx-floordiv[{module}]"
