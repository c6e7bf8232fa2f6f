"""Examples as the solver's rows: one for each figure."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from twlive.denoise.canvas import draw, nearest_groups
from twlive.denoise.evidence import SCENE, evidence
from twlive.denoise.figures import Figure, find_figures
from twlive.denoise.model import Familiarity
from twlive.denoise.trails import Trails
from twlive.imaging.picture import form_picture
from twlive.imaging.settings import ImagingSettings
from twlive.support.arrays import Ints, Reals
from twlive.training.examples import Example, in_order

_BRIGHTEST = 3.0
"""A figure is never asked to grow by more than this: a rare faint one would outweigh the rest."""


class Row(NamedTuple):
    figure: Figure
    clear: Reals
    """The clear canvas, on the scale that gives the clear image the steady one's peak."""
    weight: float
    """It makes the squared errors of a frame's figures add up to about the frame's NMSE."""
    is_brightest: bool
    take: int


class Columns(NamedTuple):
    """Rows, stacked. Canvases are flat."""

    inputs: Reals
    features: Reals
    steady: Reals
    raw: Reals
    clear: Reals
    weights: Reals
    is_brightest: Reals
    takes: Ints

    @classmethod
    def of(cls, rows: Sequence[Row]) -> Self:
        def stack(values: Iterable[Reals]) -> Reals:
            """Half precision halves the memory, and is far finer than the noise."""
            return np.array([value.ravel() for value in values], np.float16)

        figures, clear, *labels = zip(*rows, strict=True)
        names = "inputs", "features", "steady", "raw"
        shown = [stack(getattr(figure, name) for figure in figures) for name in names]
        return cls._make([*shown, stack(clear), *map(np.array, labels)])

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))


def make_rows(examples: Sequence[Example], imaging: ImagingSettings) -> list[Row]:
    """The figures that the denoiser would find in each example, beside their clear canvases."""
    rows, trails = [], Trails()
    for look, example in in_order(examples):
        if look.is_first:
            trails.reset()
        if not len(look.groups):
            continue
        raw, steady = look.pictures(imaging, with_raw=example is not None)
        followed = trails.process(steady.groups, evidence(steady), look.mono_ns / 1e9)
        if not example or not len((clear := form_picture(example.clear, imaging)).groups):
            continue
        figures = find_figures(raw, steady, followed)
        owner = nearest_groups(clear.scatterers, steady.groups)
        clear_peak, clear_energy = clear.image.max(), np.vdot(clear.image, clear.image)
        for group, figure in enumerate(figures.each):
            size = figure.peak / figures.peak
            canvas = draw(clear.scatterers, owner, group, figure.across, figure.up)
            canvas /= clear_peak * size
            weight = float((size * clear_peak) ** 2 / clear_energy)
            rows.append(
                Row(figure, np.minimum(canvas, _BRIGHTEST), weight, size == 1, example.take)
            )
    return rows


def fit_familiarity(features: Reals, slack: float) -> Familiarity:
    """An ellipsoid round all but 1 in 500 of (n, FEATURES), with `slack` added to each variance."""
    centre = features[:, :SCENE].mean(axis=0)
    offsets = features[:, :SCENE] - centre
    variances, axes = np.linalg.eigh(offsets.T @ offsets / len(offsets))
    whitening = axes / np.sqrt(variances + slack)
    radius = max(float(np.quantile(np.linalg.norm(offsets @ whitening, axis=1), 0.998)), 5.0)
    return Familiarity(centre, (whitening / radius).astype(np.float32))
