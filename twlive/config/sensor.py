"""`[walabot]`, `[mounting]`, `[imaging]` and `[denoise]`: the sensor, and its images."""

from typing import Annotated, Literal, Self

from pydantic import Field, StrictFloat, model_validator

from twlive.config.table import AnyCase, FilePath, Table
from twlive.imaging.settings import ImagingSettings, WallSetting
from twlive.sensor.description import WALABOT_PRO
from twlive.sensor.mounting import Mounting, UsbSide

FARTHEST_M = round(WALABOT_PRO.unambiguous_range_m)
"""A Walabot's record ends here."""
MIN_SPAN_M = 0.1
"""One range bin. A narrower span of ranges may fall between two."""
Profile = Literal["sensor", "sensor_narrow", "short_range_imaging", "wide_band"]
"""The SDK's PROF_ constants."""


class WalabotConfig(Table):
    python: str | None = None
    """The interpreter that runs the SDK: a 32-bit one on a Pi."""
    library: FilePath | None = None
    binding: FilePath | None = None
    profile: Annotated[Profile, AnyCase] = "sensor"


class MountingConfig(Table):
    usb: Annotated[UsbSide, AnyCase] = Mounting.usb
    mirrored: bool = Mounting.mirrored


class DenoiseConfig(Table):
    wall: Annotated[WallSetting, AnyCase] = "auto"


class ImagingConfig(Table):
    summation: Annotated[Literal["magnitude", "coherent"], AnyCase] = ImagingSettings.summation
    min_range_m: StrictFloat = Field(default=ImagingSettings.min_range_m, ge=0)
    max_range_m: StrictFloat = ImagingSettings.max_range_m

    @model_validator(mode="after")
    def _ranges_in_order(self) -> Self:
        if self.max_range_m <= self.min_range_m:
            raise ValueError("max_range_m should be above min_range_m, and both are in metres")
        if self.min_range_m > FARTHEST_M - 1:
            raise ValueError(
                f"the sensor sees to {FARTHEST_M} m, so nothing would show. "
                f"Give min_range_m in metres, at most {FARTHEST_M - 1}"
            )
        if round(self.max_range_m - self.min_range_m, 6) < MIN_SPAN_M:
            raise ValueError(
                f"ranges are measured in steps of about {MIN_SPAN_M} m, so nothing might show. "
                "Set min_range_m and max_range_m at least that far apart"
            )
        return self
