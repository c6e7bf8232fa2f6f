"""Small files of every kind, written with NumPy alone, as a user's script would."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from twlive.calibration.state import Calibration
from twlive.files.take import open_take
from twlive.pipeline import Setup
from twlive.sensor.antennas import PRO_PAIRS
from twlive.sensor.description import SensorDescription
from twlive.sensor.frame import Frame
from twlive.simulation.bodies import Reflector
from twlive.simulation.hardware import Hardware
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import Scene

BIN = Path(sys.executable).parent
TINY = SensorDescription(((1, 2), (4, 3), (17, 6)), 256, 51.2e9, first_bin=30, tones=12)
PRO = SensorDescription(PRO_PAIRS, 2048, 25.6e9, first_bin=504, tones=137)
"""PROF_SENSOR's tones in a quarter of its samples."""


def random_tones(sensor, frames, seed=0):
    """Frames that share a strong part, as real ones share the coupling."""
    rng = np.random.default_rng(seed)
    shape = (frames, len(sensor.pairs), sensor.tones)
    common = np.exp(2j * np.pi * np.random.default_rng(99).random(shape[1:]))
    own = rng.normal(size=shape) + 1j * rng.normal(size=shape)
    return (common + 0.03 * own).astype(np.complex64)


def signals_of(sensor, tones):
    """A plain sum of cosines, which owes nothing to the FFT that reads it."""
    waves = np.exp(2j * np.pi * np.outer(sensor.tone_hz, sensor.time_s))
    return (tones.astype(complex) @ waves).real


def save_capture(path, sensor, signals, save=np.savez, **more):
    arrays = {"signals": signals, "pairs": sensor.pairs, "time_s": sensor.time_s} | more
    save(path, **{name: array for name, array in arrays.items() if array is not None})
    return path


def csv_text(sensor, signals, time_format="{!r}", amplitude_format="{!r}"):
    lines = [",".join(["time", *(f"tx={tx} rx={rx}" for tx, rx in sensor.pairs)])]
    for time_s, row in zip(sensor.time_s.tolist(), signals.T.tolist(), strict=True):
        lines.append(",".join([time_format.format(time_s), *map(amplitude_format.format, row)]))
    return "\n".join(lines) + "\n"


def frames_of(tones, period_ns=100_000_000):
    return [
        Frame(7 + i, 1_800_000_000 * 10**9 + i * period_ns, 10**12 + i * period_ns, frame)
        for i, frame in enumerate(tones)
    ]


def moving_reflector(frames):
    """A setup and frames in which a reflector recedes from 2 m by 2 cm a frame."""
    radar = Radar(Scene(), 1, Hardware(sensor=PRO))
    places = [(0.5, 0.0, 2.0 + 0.02 * i) for i in range(frames)]
    tones = np.array([radar.tones(0.0, (Reflector(place, 1.0),)) for place in places])
    return Setup(PRO, Calibration(radar.background())), frames_of(tones)


def read(path, **options):
    """A file's setups and its frames."""
    events = list(open_take(path, **options).events())
    return (
        [event for event in events if isinstance(event, Setup)],
        [event for event in events if isinstance(event, Frame)],
    )


def tones_in(frames):
    return np.array([frame.tones for frame in frames])


def run(program, *arguments):
    command = [BIN / program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
