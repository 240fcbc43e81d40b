"""The one way in which an export warns of its model. Standard library only."""

import logging

from ._about import NAME


def warn(text: str) -> None:
    logging.getLogger(NAME).warning("%s: %s", NAME, text)
