"""The stage that forms pictures, of the frame and of its integration."""

from twlive.imaging.cube import Detector
from twlive.imaging.picture import Picture, form_picture
from twlive.ranging.faults import RANGE_ONLY
from twlive.ranging.profiles import Profiles
from twlive.stage import Record, Stage


class ImageFormer(Stage):
    """It remembers nothing, so a picture that nobody asks for need never be formed."""

    def prepare(self) -> None:
        setup = self.setup
        self._detect = Detector(setup.sensor, self.transform.range_m, setup.mounting, setup.imaging)

    def process(self, record: Record) -> None:
        record.form = self._nothing if RANGE_ONLY in record.flags else self._form
        if record.wants_images:  # Formed here, so that each stage's time is its own.
            _ = record.raw.image, record.steady

    def _form(self, profiles: Profiles) -> Picture:
        return form_picture(self._detect(profiles), self.setup.imaging)

    def _nothing(self, _: Profiles) -> Picture:
        return form_picture(self._detect.nothing(), self.setup.imaging)
