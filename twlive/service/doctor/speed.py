"""How long this board takes over a frame, from samples to packed messages."""

import time

import numpy as np
from threadpoolctl import threadpool_limits

from twlive.calibration.state import Calibration
from twlive.config.settings import Config
from twlive.denoise.store import load_model
from twlive.imaging.settings import ImagingSettings
from twlive.pipeline import Pipeline, Setup
from twlive.ranging.tones import ToneExtractor, to_signals
from twlive.sensor.frame import Frame
from twlive.service.doctor.finding import Finding, judge
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import demo_scene
from twlive.sources.site import config_overrides
from twlive.stream.messages import Origin, pack_result

_FRAMES = 100
_FASTEST_SENSOR_HZ = 26


def check_speed(config: Config) -> Finding:
    """On a simulated walker, because the user's room may be empty, and that is less work."""
    radar = Radar(demo_scene())
    imaging = config_overrides(config).imaging or ImagingSettings()
    setup = Setup(radar.sensor, Calibration(radar.background()), imaging=imaging)
    pipeline = Pipeline(setup, load_model(config.model) if config.model else None)
    extract, origin = ToneExtractor(radar.sensor), Origin(config.name, "sim")
    frame_ms = []
    with threadpool_limits(1):
        for seq in range(-1, _FRAMES):
            signals = to_signals(radar.sensor, radar.tones(0.1 * seq))
            begun_ns = time.monotonic_ns()
            pack_result(pipeline.process(Frame(seq, 0, begun_ns, extract(signals))), origin)
            frame_ms.append((time.monotonic_ns() - begun_ns) / 1e6)
    median_ms, worst_ms = np.percentile(frame_ms[1:], (50, 99))
    load = median_ms / 1e3 * _FASTEST_SENSOR_HZ
    return judge(
        load < 1,
        "warn",
        "frame time",
        f"{median_ms:.2f} ms, 99th percentile {worst_ms:.2f}: "
        f"{load:.0%} of a core at {_FASTEST_SENSOR_HZ} frames a second",
        "Frames will come more slowly than the sensor could give them. Check the load and cooling.",
    )
