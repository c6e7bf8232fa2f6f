"""How much two clear images differ after 2 mm of limb movement, for each way of summing gates.

Run `python -m tools.trials.summation`.
"""

from dataclasses import replace

import numpy as np

from twlive.calibration.state import Calibration
from twlive.imaging.settings import ImagingSettings
from twlive.pipeline import IMAGING, Chain, Setup
from twlive.sensor.frame import Frame
from twlive.simulation.bodies import Reflector
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import Scene, random_people
from twlive.training.examples import images
from twlive.training.metrics import nmse


def main() -> None:
    rng, radar = np.random.default_rng(0), Radar(Scene())
    imager = Chain(Setup(radar.sensor, Calibration(radar.background())), stages=IMAGING)
    cubes = []
    for _ in range(300):
        (person,) = random_people(rng, 1, radar.scene, floor_y_m=-1.1)
        points_m, strengths = replace(person, route_m=((0.0, 2.0),)).scatterers(0.0)
        for moved_m in (points_m, points_m + rng.normal(0, 0.002, points_m.shape)):
            parts = tuple(map(Reflector, map(tuple, moved_m), strengths))
            cubes.append(imager.run(Frame(0, 0, 0, radar.tones(0.0, parts))).raw.cube)
    for settings in (ImagingSettings("magnitude"), ImagingSettings("coherent")):
        both = images(cubes, settings)
        print(f"{settings.summation}: NMSE {nmse(both[::2], both[1::2]).mean():.3f}")


if __name__ == "__main__":
    main()
