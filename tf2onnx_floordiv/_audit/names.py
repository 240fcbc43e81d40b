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
    cut = {
        run: _telling_parts([scope for scope in scopes if scope]) for run, scopes in onward.items() if len(scopes) > 1
    }

    def shorten(scopes: list[str]) -> str:
        kept: list[str] = []
        run, has_gap = 0, False
        for scope in scopes:
            is_kept = run in cut or not kept
            if is_kept:
                kept += ["..."] * has_gap + [cut.get(run, {}).get(scope, scope)]
            run, has_gap = onward[run][scope], not is_kept
        return "/".join(reversed(kept))

    return {name: name if len(name) <= _SHORT_ENOUGH else shorten(backwards[name]) for name in backwards}


def _telling_parts(scopes: list[str]) -> dict[str, str]:
    """The long scopes, such as a function's, each without the words that they all begin and end with."""
    words = {scope: scope.split("_") for scope in scopes if len(scope) > _SHORT_ENOUGH}
    if len(words) < 2:
        return {}
    start = _shared_length(words.values())
    end = _shared_length(parts[start:][::-1] for parts in words.values())
    return {scope: f"...{'_'.join(parts[start : len(parts) - end])}..." for scope, parts in words.items()}


def _shared_length(lists: Iterable[list[str]]) -> int:
    is_shared = [len(set(column)) == 1 for column in zip(*lists)]
    return [*is_shared, False].index(False)
