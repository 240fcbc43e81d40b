"""Importing this module switches version 2 on: exact integer division, and the other exact operations."""

from . import _switch

__all__: "list[str]" = []

_switch.import_version(2)
