"""The choices that change what an image looks like."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

WallSetting: TypeAlias = Literal["auto", "even", "uneven"]
"""What the owner tells the denoiser about the wall. With `auto`, it judges from the echoes."""


@dataclass(frozen=True)
class ImagingSettings:
    summation: Literal["magnitude", "coherent"] = "magnitude"
    """How point responses add over the range bins. The paper's coherent sum speckles."""
    min_range_m: float = 0.3
    """Nearer than this is the antennas' direct coupling."""
    max_range_m: float = 8.0
