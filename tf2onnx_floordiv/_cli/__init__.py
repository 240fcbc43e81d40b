"""The command line: arguments, rendering and exit codes."""

from .commands import main

__all__ = ["main"]
