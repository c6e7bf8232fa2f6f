"""What a trained model is made of, and which streams it fits."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from twlive.denoise.evidence import SCENE
from twlive.denoise.lens import Lens
from twlive.denoise.network import Network
from twlive.denoise.wall_echo import WallEcho
from twlive.imaging.settings import ImagingSettings
from twlive.sensor.description import SensorDescription
from twlive.support.arrays import Reals

_EDGE_TONES = 4.5
"""A taper can sink this many of the outermost tones into the noise, so that they go unseen."""


@dataclass(frozen=True, eq=False)
class Familiarity:
    """The training scenes as an ellipsoid in the scene's features."""

    centre: Reals
    whitening: Reals
    """Maps the ellipsoid to the unit ball."""

    def __call__(self, features: Reals) -> bool:
        whitened = (features[:SCENE] - self.centre) @ self.whitening
        return bool(whitened @ whitened <= 1)


@dataclass(frozen=True, eq=False)
class Model:
    """A model is either `plain`, or any of the parts after it, which act in that order.

    A site's own parts are `wall_echo`, `own_wall`, `lens` and `site`. The others serve any wall.
    """

    sensor: SensorDescription
    imaging: ImagingSettings = field(default_factory=ImagingSettings)
    sideways: bool = False
    plain: Network | None = None
    """The paper's autoencoder, from the whole image to the whole image."""
    wall_echo: WallEcho | None = None
    own_wall: Network | None = None
    """From a raw frame's evidence to a score that is below 0 if the site's wall is not there."""
    lens: Lens | None = None
    familiar: Familiarity | None = None
    figure_gate: Network | None = None
    """From a figure's features to how much of the correction it needs, 0 to 1."""
    figure: Network | None = None
    """The correction to a figure."""
    gate: Network | None = None
    general: Network | None = None
    """The same two in format 1, for a frame's evidence and a target's patch."""
    site: Network | None = None
    """A further correction to the whole image, for one wall."""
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


def _band(sensor: SensorDescription) -> str:
    low_hz, high_hz = sensor.band_hz
    return f"{sensor.tones} tones from {low_hz / 1e9:.3f} to {high_hz / 1e9:.3f} GHz"
