"""How long this board takes over a frame, from samples to packed messages."""

import time
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from twlive.config.settings import Config
from twlive.denoise.store import load_model
from twlive.pipeline import Chain
from twlive.ranging.tones import ToneExtractor, to_signals
from twlive.service.doctor.finding import Finding, judge
from twlive.simulation import simulate
from twlive.simulation.scenes import stroll_scene
from twlive.sources.overrides import configured
from twlive.stream.messages import Origin, pack_result

_SECONDS = 4
_FASTEST_SENSOR_HZ = 26


def check_speed(config: Config) -> Finding:
    """On a simulated walker, because the user's room may be empty, and that is less work."""
    take = simulate(stroll_scene(), _SECONDS, _FASTEST_SENSOR_HZ)
    setup = take.setup()
    setup = replace(setup, imaging=configured(setup, config).imaging)
    chain = Chain(setup, load_model(config.model) if config.model else None)
    extract, origin = ToneExtractor(setup.sensor), Origin(config.name, "sim")
    frame_ms = []
    with threadpool_limits(1):
        for frame in take.frames():
            signals = to_signals(setup.sensor, frame.tones)
            begun_ns = time.monotonic_ns()
            pack_result(chain.process(replace(frame, tones=extract(signals))), origin)
            frame_ms.append((time.monotonic_ns() - begun_ns) / 1e6)
    # The first may load kernels. Some stages skip frames, so the load is the mean's.
    mean_ms, worst_ms = float(np.mean(frame_ms[1:])), np.percentile(frame_ms[1:], 99)
    load = mean_ms / 1e3 * _FASTEST_SENSOR_HZ
    return judge(
        load < 1,
        "frame time",
        f"{mean_ms:.2f} ms, 99th percentile {worst_ms:.2f}: "
        f"{load:.0%} of a core at {_FASTEST_SENSOR_HZ} frames a second",
        "Frames will come more slowly than the sensor could give them. Check the load and cooling.",
    )
