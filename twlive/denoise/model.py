"""What a trained model is made of, and which streams it fits."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from twlive.denoise.correction import Correction
from twlive.denoise.features import SCENE
from twlive.denoise.site import SitePart
from twlive.imaging.settings import ImagingSettings
from twlive.sensor.description import SensorDescription
from twlive.support.arrays import Reals

_EDGE_TONES = 4.5
"""A taper can sink this many of the outermost tones into the noise, so that they go unseen."""


@dataclass(frozen=True, eq=False)
class Distribution:
    """The training scenes as an ellipsoid in the scene's features."""

    centre: Reals
    whitening: Reals
    """Maps the ellipsoid to the unit ball."""

    def __contains__(self, features: Reals) -> bool:
        whitened = (features[:SCENE] - self.centre) @ self.whitening
        return bool(whitened @ whitened <= 1)


@dataclass(frozen=True, eq=False)
class Model:
    sensor: SensorDescription
    imaging: ImagingSettings = field(default_factory=ImagingSettings)
    sideways: bool = False
    correction: Correction = field(default_factory=Correction)
    site: SitePart | None = None
    distribution: Distribution | None = None
    """A frame that is out of it passes through unchanged."""
    recipe: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, Any] = field(default_factory=dict)
    id: str = "unsaved"

    def misfit(self, sensor: SensorDescription, imaging: ImagingSettings) -> str | None:
        """Why this model cannot serve a stream, if it cannot."""
        own = self.sensor
        if set(own.pairs) != set(sensor.pairs):
            return f"its {len(own.pairs)} antenna pairs are not these {len(sensor.pairs)}"
        edges = np.abs(np.subtract(own.band_hz, sensor.band_hz)).max() / own.step_hz
        if abs(sensor.step_hz / own.step_hz - 1) > 1e-3 or edges > _EDGE_TONES:
            return f"it is for {_band(own)}, and these signals have {_band(sensor)}"
        if self.imaging.summation != imaging.summation:
            return f"it is for {self.imaging.summation} summation, not {imaging.summation}"
        return None

    def with_correction_of(self, other: Self) -> Self:
        """Unchanged, if the other cannot serve this one's stream."""
        if other.sideways != self.sideways or other.misfit(self.sensor, self.imaging):
            return self
        return replace(self, correction=other.correction, distribution=other.distribution)


def _band(sensor: SensorDescription) -> str:
    low_hz, high_hz = sensor.band_hz
    return f"{sensor.tones} tones from {low_hz / 1e9:.3f} to {high_hz / 1e9:.3f} GHz"
