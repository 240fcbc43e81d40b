"""The one way in which an export warns of its model. Standard library only."""

import logging

from ._about import NAME, Error
from ._switch import STRICT, is_strict


def warn(text: str) -> None:
    """Logs it, or in a strict export raises it. Call it outside a handler: tf2onnx swallows what those raise."""
    if is_strict():
        raise Error(f"{text} [{STRICT} is set]")
    logging.getLogger(NAME).warning("%s: %s", NAME, text)
