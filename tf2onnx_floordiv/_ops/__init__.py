"""The recipes, by family. Importing this package imports them all, which fills the table."""

import importlib
import pkgutil

from .._emit.registry import BY_MARK

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)

__all__ = ["BY_MARK", "CASTS", "FLOOR_DIV", "FLOOR_MOD", "OPERATIONS", "TRUNCATE_DIV", "TRUNCATE_MOD"]
OPERATIONS = tuple(BY_MARK.values())
FLOOR_DIV, FLOOR_MOD = BY_MARK["ExactFloorDiv"], BY_MARK["ExactFloorMod"]
TRUNCATE_DIV, TRUNCATE_MOD = BY_MARK["ExactTruncateDiv"], BY_MARK["ExactTruncateMod"]
CASTS = ("Cast", "ExactCast")
