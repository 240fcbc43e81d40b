"""What the user has said of the inputs to try, and the inputs that follow from it: real ones, or made-up ones."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Callable, NamedTuple, Union

from .._about import Error
from .._graph.files import StrPath, files_named
from .axes import Axes, Size
from .generate import InputMaker
from .npz import conform, read_npz
from .signature import Axis, Inputs, Spec
from .values import Hints

DEFAULT_TRIALS = 40
Sample = Union[StrPath, Mapping[str, Any]]
Samples = Union[Sample, Sequence[Sample]]


class Candidates(NamedTuple):
    """The inputs of a search."""

    inputs: Iterator[Inputs]
    open_axes: dict[Axis, int]  # those that may be shrunk, with their least sizes


class Steering:
    """The options that verify and audit --confirm share."""

    def __init__(
        self,
        inputs: Samples | None,
        shapes: Mapping[str, Sequence[Size]] | None,
        ranges: Mapping[str, tuple[float, float]] | None,
        trials: int,
        seed: int,
    ) -> None:
        if inputs is not None and ranges:
            advice = "leave out {ranges} or {inputs}"
            raise Error("made-up inputs are not used where real ones are given", advice=advice)
        require_at_least(1, trials=trials)
        require_at_least(0, seed=seed)
        self.is_made_up = inputs is None
        self.ranges, self.shapes, self._seed = ranges or {}, shapes or {}, seed
        self._samples = [] if inputs is None else list_samples(inputs)
        self.count = trials if self.is_made_up else len(self._samples)
        self.source: str | None = None  # names the real input that was read last

    def candidates(self, specs: list[Spec], hints: Hints, *tests: Callable[..., bool]) -> Candidates:
        """The real inputs, or made-up ones that pass the `tests` of InputMaker.trials."""
        if not self.is_made_up:
            self.check_samples(specs)
            return Candidates((self._read(sample, specs) for sample in self._samples), {})
        maker = InputMaker(specs, self.shapes, self.ranges, self._seed, hints)
        return Candidates(maker.trials(self.count, *tests), maker.open_axes)

    def check_samples(self, specs: list[Spec]) -> None:
        """Reads each sample, so that the Error of a bad one does not wait behind a long run or a difference."""
        for sample in self._samples:
            self._read(sample, specs)

    def _read(self, sample: Path | Mapping[str, Any], specs: list[Spec]) -> Inputs:
        self.source = str(sample) if isinstance(sample, Path) else "a dict of arrays"
        arrays = sample if isinstance(sample, Mapping) else read_npz(sample)
        try:
            inputs = conform(arrays, specs)
            Axes([replace(spec, shape=inputs[spec.name].shape) for spec in specs], self.shapes)  # they must fit these
            return inputs
        except Error as error:
            raise Error(f"{self.source}: {error}") from None


def list_samples(inputs: Samples) -> list[Path | Mapping[str, Any]]:
    """Each dict of arrays, and each .npz that a path, a folder or a wildcard names."""
    given = [inputs] if isinstance(inputs, (str, os.PathLike, Mapping)) else list(inputs)
    if not given or not all(isinstance(sample, (str, os.PathLike, Mapping)) for sample in given):
        raise Error("real inputs must be a dict of arrays, the path of an .npz or a folder, or a list of such")
    samples: list[Path | Mapping[str, Any]] = []
    for sample in given:
        samples += [sample] if isinstance(sample, Mapping) else map(Path, files_named(sample, ".npz"))
    return samples


def require_at_least(least: int, **numbers: float | None) -> None:
    for name, value in numbers.items():
        if value is not None and not value >= least:
            raise Error(f"{name} must be at least {least}, not {value}")
