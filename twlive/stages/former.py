"""The stage that forms pictures, of the frame and of its integration."""

from functools import partial

import numpy as np

from twlive.imaging.cube import Cube, select_bins, sidelobe_power
from twlive.imaging.picture import Picture, form_picture
from twlive.ranging.faults import RANGE_ONLY
from twlive.ranging.profiles import Profiles, count_of
from twlive.sensor.antennas import ELEMENTS, PITCH_M
from twlive.stage import Record, Stage

_HELD_NS = 110_000_000
"""While nothing moves, one picture of the integrated profiles serves for this long."""
_YOUNG_S = 1.5
"""Until a scene is this old, each frame changes those profiles too much for that."""


class ImageFormer(Stage):
    """No picture depends on an earlier one, so one that nobody asks for need never be formed."""

    def prepare(self) -> None:
        setup, range_m = self.setup, self.transform.range_m
        imaging = setup.imaging
        self._searched = (imaging.min_range_m <= range_m) & (range_m <= imaging.max_range_m)
        self._geometry = setup.sensor.wavelength_m / PITCH_M, setup.mounting.board_to_room
        self._sidelobes = sidelobe_power(bins := len(range_m))
        self._buffers = np.empty((bins, ELEMENTS), "c8"), np.empty(bins), np.empty(bins, "f4")

    def reset(self) -> None:
        self._mean: Profiles | None = None
        self._picture: Picture | None = None
        """The integrated profiles that are imaged now, and their picture once it is formed."""
        self._age_s = 0.0

    def process(self, record: Record) -> None:
        self._age_s += record.elapsed_s
        if record.integrated is not record.shown:
            is_calm = self._age_s > _YOUNG_S and not count_of(record.moving)
            if not (
                is_calm and self._mean and record.frame.mono_ns < self._mean.mono_ns + _HELD_NS
            ):
                self._mean, self._picture = record.integrated, None
            record.integrated = self._mean
        record.form = partial(self._picture_of, has_directions=RANGE_ONLY not in record.flags)
        if record.wants_images:  # Formed here, so that each stage's time is its own.
            _ = record.raw.image, record.steady

    def _picture_of(self, profiles: Profiles, has_directions: bool) -> Picture:
        if profiles is not self._mean:
            return self._form(profiles, has_directions)
        self._picture = self._picture.undrawn() if self._picture else self._form(profiles, True)
        return self._picture

    def _form(self, profiles: Profiles, has_directions: bool) -> Picture:
        echoes, _, range_m, noise, live, _, floor, residue = profiles
        searched = self._searched if has_directions else np.zeros_like(self._searched)
        given = echoes, range_m, noise, residue, profiles.live_count, floor, searched
        waves, kept_m, thresholds = self._buffers
        kept = select_bins(*given, self._sidelobes, waves, kept_m, thresholds)
        chosen = waves[:kept].copy(), kept_m[:kept].copy(), thresholds[:kept].copy()
        return form_picture(Cube(*chosen, *self._geometry, live), self.setup.imaging)
