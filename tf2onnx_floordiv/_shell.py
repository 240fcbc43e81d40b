"""Writes a command so that it works when it is pasted into bash or zsh."""

import os
import shlex


def for_shell(*words: str) -> str:
    return " ".join(shlex.quote(word) if word.isprintable() else _escaped(word) for word in words)


def as_operand(path: "str | os.PathLike[str]") -> str:
    """A path that no command takes for an option."""
    return f"./{path}" if os.fspath(path).startswith("-") else os.fspath(path)


def _escaped(word: str) -> str:
    parts = (c if c.isprintable() and c not in "\\'" else "".join(f"\\x{x:02x}" for x in os.fsencode(c)) for c in word)
    return f"$'{''.join(parts)}'"
