"""Format 2 has today's chips, but no covariances, and no networks for trust or for ghosts."""

from dataclasses import dataclass

from twlive.denoise.canvas import CANVAS_PIXELS
from twlive.denoise.chips import CHIP_INPUTS, GATE_INPUTS, GatedCorrection
from twlive.denoise.covariance import COVARIANCES


@dataclass(frozen=True, eq=False)
class FigureCorrection(GatedCorrection):
    parts = (
        ("figure_gate", GATE_INPUTS - 2 * COVARIANCES, 1),
        ("figure", CHIP_INPUTS - 2 * COVARIANCES, CANVAS_PIXELS),
    )
