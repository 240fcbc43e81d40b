"""Exact integer division for tf2onnx. Importing this package switches it on."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from . import _about, _activation
from ._about import Error
from ._switch import disabled

__all__ = [
    "OPSET",
    "AuditReport",
    "Difference",
    "Error",
    "Finding",
    "Origin",
    "RepairReport",
    "VerifyReport",
    "Witness",
    "audit",
    "disabled",
    "repair",
    "verify",
]
__version__ = _about.VERSION

_activation.activate()

if TYPE_CHECKING:
    from ._audit.audit import AuditReport, audit
    from ._audit.findings import Finding, Witness
    from ._audit.repair import RepairReport, repair
    from ._graph.files import OPSET
    from ._trial.difference import Difference, Origin
    from ._verify.verify import VerifyReport, verify
else:
    # These load on first use: the import may run at interpreter start-up, and must stay light.
    _LAZY = {
        "OPSET": "._graph.files",
        **dict.fromkeys(("AuditReport", "audit"), "._audit.audit"),
        **dict.fromkeys(("Finding", "Witness"), "._audit.findings"),
        **dict.fromkeys(("RepairReport", "repair"), "._audit.repair"),
        **dict.fromkeys(("VerifyReport", "verify"), "._verify.verify"),
        **dict.fromkeys(("Difference", "Origin"), "._trial.difference"),
    }

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_LAZY[name], __name__), name)
