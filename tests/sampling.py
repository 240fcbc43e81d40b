"""Keeps the README's tests quick: of a large grid they run a sample, and `-m slow` runs the rest."""

import pytest


def sampled(values, *quick):
    """The values as parameters, all but the quick ones marked as slow."""
    assert all(value in values for value in quick)
    return [value if value in quick else pytest.param(value, marks=pytest.mark.slow) for value in values]
