"""The stage that forms pictures, of the frame and of its integration."""

from twlive.imaging.cube import Cfar
from twlive.imaging.picture import form_picture
from twlive.ranging.faults import RANGE_ONLY
from twlive.stage import Record, Stage


class ImageFormer(Stage):
    """It remembers nothing, so a picture that nobody asks for need never be formed."""

    def prepare(self) -> None:
        setup = self.setup
        self._detect = Cfar(setup.sensor, self.transform.range_m, setup.mounting, setup.imaging)

    def process(self, record: Record) -> None:
        has_directions, imaging = RANGE_ONLY not in record.flags, self.setup.imaging
        record.form = lambda profiles: form_picture(self._detect(profiles, has_directions), imaging)
        if record.wants_images:  # Formed here, so that each stage's time is its own.
            _ = record.raw.image, record.steady
