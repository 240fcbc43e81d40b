"""Short forms of node names, which real models make hundreds of characters long."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

_SHORT_ENOUGH = 32


def short_names(names: Iterable[str]) -> dict[str, str]:
    """Of each name, the last scope and those that tell it from another: `layer_1/.../floordiv`."""
    backwards = {name: name.split("/")[::-1] for name in names}
    # The scopes that follow each run of scopes, from the end. A run is known by its number.
    onward: defaultdict[int, dict[str | None, int]] = defaultdict(dict)
    runs = 0
    for scopes in backwards.values():
        run = 0
        for scope in (*scopes, None):
            runs += 1
            run = onward[run].setdefault(scope, runs)
    return {name: name if len(name) <= _SHORT_ENOUGH else _shorten(backwards[name], onward) for name in backwards}


def _shorten(scopes: list[str], onward: dict[int, dict[str | None, int]]) -> str:
    kept: list[str] = []
    run, has_gap = 0, False
    for scope in scopes:
        if not kept or len(onward[run]) > 1:
            kept += ["...", scope] if has_gap else [scope]
        has_gap = len(onward[run]) == 1 and run != 0
        run = onward[run][scope]
    return "/".join(reversed(kept))
