"""People as a stage of the chain."""

from functools import cache

import numpy as np

from twlive.ranging.profiles import Profiles
from twlive.scene.geometry import Geometry
from twlive.scene.people import People
from twlive.stage import Record, Stage


class PeopleStage(Stage):
    def prepare(self) -> None:
        setup = self.setup
        wavelength_m = setup.sensor.wavelength_m
        geometry = Geometry.of(self.transform, wavelength_m, setup.mounting, setup.imaging)
        self._people = People(geometry, setup.room)
        _compile_kernels()

    def reset(self) -> None:
        self._people.reset()

    def process(self, record: Record) -> None:
        targets = record.targets if record.has_directions else None
        record.tracks, record.zones = self._people.process(record.profiles, targets)
        record.occupancy = "occupied" if record.tracks else "clear"


@cache
def _compile_kernels() -> None:
    echoes, ones = np.ones((128, 40), np.complex64), np.ones(128, np.float32)
    made_up = Profiles(echoes, echoes, np.arange(128) / 10, ones, np.ones(40, bool), 0, 1.0, ones)
    People(Geometry(slice(4, 85), 0.4, 0.1, 40, 0.04, np.eye(3))).compile_kernels(made_up)
