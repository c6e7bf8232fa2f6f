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
        self._integrated: tuple[Profiles, Picture] | None = None
        """The last, which slow time may give again."""

    def process(self, record: Record) -> None:
        record.form = partial(self._form, has_directions=RANGE_ONLY not in record.flags)
        record.form_integrated = self._form_integrated
        if record.wants_images:  # Formed here, so that each stage's time is its own.
            record.raw = record.form(record.shown)
            _ = record.raw.image, record.steady

    def _form_integrated(self, profiles: Profiles) -> Picture:
        if self._integrated and self._integrated[0] is profiles:
            return self._integrated[1].undrawn()
        self._integrated = profiles, self._form(profiles, has_directions=True)
        return self._integrated[1]

    def _form(self, profiles: Profiles, has_directions: bool) -> Picture:
        echoes, _, range_m, noise, live, _, floor, residue = profiles
        searched = self._searched if has_directions else np.zeros_like(self._searched)
        given = echoes, range_m, noise, residue, profiles.live_count, floor, searched
        waves, kept_m, thresholds = self._buffers
        kept = select_bins(*given, self._sidelobes, waves, kept_m, thresholds)
        chosen = waves[:kept].copy(), kept_m[:kept].copy(), thresholds[:kept].copy()
        return form_picture(Cube(*chosen, *self._geometry, live), self.setup.imaging)
