"""`python -m twlive.api.precompile`: an installer's way to compile the kernels for every user."""

import numpy as np

from twlive.api.signals import Pipeline
from twlive.ranging.tones import to_signals
from twlive.simulation import simulate
from twlive.simulation.scenes import stroll_scene

if __name__ == "__main__":
    take = simulate(stroll_scene(), seconds=0.05)
    sensor, (frame,) = take.hardware.sensor, take.frames()
    pipeline = Pipeline(sensor.pairs, sensor.time_s)
    for precision in (np.float64, np.float32):  # the sensor's and most files'
        pipeline.process(to_signals(sensor, frame.tones).astype(precision), timestamp_s=0)
