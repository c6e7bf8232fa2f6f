"""The stage that forms pictures, of the frame and of its integration."""

from functools import partial

import numpy as np

from twlive.imaging.cube import Cube, select_bins, sidelobe_power
from twlive.imaging.picture import Picture, form_picture
from twlive.ranging.faults import RANGE_ONLY
from twlive.ranging.profiles import Profiles
from twlive.sensor.antennas import ELEMENTS, PITCH_M
from twlive.stage import Record, Stage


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

    def process(self, record: Record) -> None:
        if record.integrated is not self._mean:
            self._mean, self._picture = record.integrated, None
        record.form = partial(self._picture_of, has_directions=RANGE_ONLY not in record.flags)
        if record.wants_images:  # Formed here, so that each stage's time is its own.
            _ = record.raw.image, record.steady

    def _picture_of(self, profiles: Profiles, has_directions: bool) -> Picture:
        if profiles is self._mean and self._picture:
            return self._picture.undrawn()
        echoes, _, range_m, noise, live, _, floor, residue = profiles
        searched = self._searched if has_directions else np.zeros_like(self._searched)
        given = echoes, range_m, noise, residue, profiles.live_count, floor, searched
        waves, kept_m, thresholds = self._buffers
        kept = select_bins(*given, self._sidelobes, waves, kept_m, thresholds)
        chosen = waves[:kept].copy(), kept_m[:kept].copy(), thresholds[:kept].copy()
        picture = form_picture(Cube(*chosen, *self._geometry, live), self.setup.imaging)
        if profiles is self._mean:
            self._picture = picture
        return picture
