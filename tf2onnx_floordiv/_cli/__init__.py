"""The command line: arguments, rendering and exit codes."""

from .process import main

__all__ = ["main"]
