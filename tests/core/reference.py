"""A second, minimal radar model and an exact imager, which share no code with the package."""

import numpy as np

from twlive.calibration.state import Calibration
from twlive.pipeline import Pipeline, Setup
from twlive.ranging.band import describe
from twlive.ranging.tones import ToneExtractor
from twlive.sensor.description import SensorDescription
from twlive.sensor.frame import Frame

C = 299_792_458.0
PLACES = {
    4 * r + c + 1: (-0.03 + 0.02 * c, 0.056 - 0.02 * r, 0) for r in range(4) for c in range(4)
}
PLACES |= {17: (-0.03, -0.024, 0), 18: (0.03, -0.024, 0)}
INNER = [2, 3, 6, 7, 10, 11, 14, 15]
PAIRS = [(tx, rx) for tx in (1, 4, 17, 18) for rx in INNER]
PAIRS += [(1, rx) for rx in (4, 8, 12, 16, 18)] + [(17, rx) for rx in (8, 12, 16)]
TONE_HZ = np.linspace(6.3e9, 8.0e9, 137)
TIME_S = np.arange(2048) / 2048 / 12.5e6
ENDS = np.array([[PLACES[tx], PLACES[rx]] for tx, rx in PAIRS])
AZIMUTH, ELEVATION = np.meshgrid(np.radians(range(-90, 91, 5)), np.radians(range(90, -91, -2)))


def at(range_m, azimuth_deg, elevation_deg):
    azimuth, elevation = np.radians(azimuth_deg), np.radians(elevation_deg)
    level = np.cos(elevation)
    return np.asarray(range_m)[..., None] * np.stack(
        [level * np.sin(azimuth), np.sin(elevation), level * np.cos(azimuth)], -1
    )


def echoes(points, strengths=1.0, wall=None):
    """(40, 137). `wall` gives the extra path of rays from (40, 2, 3) antennas to (n, 3) points."""
    points = np.atleast_2d(points)
    legs = np.linalg.norm(points[:, None, None] - ENDS, axis=-1)
    paths = (legs + (wall(points) if wall else 0)).sum(-1) + 0.5e-9 * C
    amplitude = 0.2 * np.reshape(strengths, (-1, 1)) / legs.prod(-1)
    return np.einsum("np,npf->pf", amplitude, np.exp(-2j * np.pi * paths[..., None] * TONE_HZ / C))


def bumpy_wall(rng, phase_rad, scale_m, standoff_m):
    wavenumbers, offsets = rng.normal(0, 1 / scale_m, (2, 40)), rng.uniform(0, 7, 40)

    def extra_m(points):
        rays = points[:, None, None] - ENDS
        crossing = (ENDS + rays * standoff_m / rays[..., 2:])[..., :2]
        return np.cos(crossing @ wavenumbers + offsets).sum(-1) / 20**0.5 * phase_rad / 150

    return extra_m


def stick_figure(rng, x_m, z_m, hands=0.3):
    reach, lift = rng.uniform(0.25, 0.55), rng.uniform(-0.25, 0.4)
    trunk = [(0, 0.62, 0, 0.35), (0, 0.3, -0.08, 1), (0, 0.05, -0.08, 0.7), (0, -0.15, -0.05, 0.5)]
    side = [
        (0.2, 0.42, 0, 0.3),
        (reach, lift, -0.25, hands),
        (0.1, -0.55, 0, 0.4),
        (0.12, -0.95, 0, 0.3),
    ]
    parts = np.array(trunk + side + [(-x, y, z, s) for x, y, z, s in side])
    points = parts[:, :3] * rng.uniform(0.9, 1.1) + rng.normal(0, 0.02, (len(parts), 3))
    return points + np.array([x_m, 0, z_m]), parts[:, 3]


class Board:
    """Adds coupling, ringing, drift and noise, and passes signals through the package."""

    def __init__(self, seed=0, noise_db=-46.0, taper=1.0):
        self.rng = np.random.default_rng(seed)
        delays = np.array([0.58e-9, 4.3e-9, 7.3e-9]) + self.rng.normal(0, 0.04e-9, (40, 3))
        self.coupling = np.array([1, 0.22, 0.126]) @ np.exp(
            -2j * np.pi * delays[..., None] * TONE_HZ
        )
        self.deviation, self.taper = 10 ** (noise_db / 20) * (137 / 2) ** 0.5, taper

    def tones(self, echo=0.0, frames=1):
        drift = 1 + self.rng.uniform(-0.02, 0.02, (40, 2)) @ [1, 1j]
        noise = self.rng.normal(0, self.deviation / frames**0.5, (40, 137, 2)) @ [1, 1j]
        tones = ((self.coupling + echo) * drift[:, None] + noise) * self.taper
        return tones.astype(np.complex64)

    def imager(self, model=None, samples=8192, gain=1.0, order=range(40), **setup):
        """A function from echoes to the pipeline's result, by way of real-valued signals."""
        order = list(order)

        def signals(tones):
            spectrum = np.zeros((40, samples // 2 + 1), complex)
            spectrum[:, 504:641] = gain * tones[order]
            return np.fft.irfft(spectrum)

        empty = signals(self.tones(frames=20))
        sensor = describe(empty, np.array(PAIRS)[order], np.arange(samples) / samples / 12.5e6)
        extract = ToneExtractor(sensor)
        pipeline = Pipeline(Setup(sensor, Calibration(extract(empty)), **setup), model)
        return lambda echo=0.0: pipeline.process(Frame(0, 0, 0, extract(signals(self.tones(echo)))))


def back_projection(tones, range_m):
    """(91, 37) magnitudes on a shell, by every pair's exact path at every tone."""
    voxels = at(range_m, np.degrees(AZIMUTH), np.degrees(ELEVATION))
    paths = np.linalg.norm(voxels[..., None, None, :] - ENDS, axis=-1).sum(-1) + 0.5e-9 * C
    return np.abs(
        sum(
            np.exp(2j * np.pi * paths * hz / C) @ column
            for hz, column in zip(TONE_HZ[::4], tones.T[::4], strict=True)
        )
    )


def to_samples(tones):
    """GetSignal's amplitudes, at the times `TIME_S`."""
    spectrum = np.zeros((len(tones), len(TIME_S) // 2 + 1), complex)
    spectrum[:, 504:641] = tones
    return np.fft.irfft(spectrum)


def swept(place_at, time_s, sweep_s, order=(1, 4, 17, 18)):
    """The echoes of `place_at(t)`, which gives points and strengths, as the sweep meets them.

    `order` is the transmitters', or None for all pairs at once and tone by tone.
    """
    if order is None:
        first, last = (place_at(time_s + end * sweep_s) for end in (-0.5, 0.5))
        shares = np.linspace(0, 1, len(TONE_HZ))
        points = first[0][:, None] + shares[:, None] * (last[0] - first[0])[:, None]
        legs = np.linalg.norm(points[:, :, None, None] - ENDS, axis=-1)
        phase = -2j * np.pi * (legs.sum(-1) / C + 0.5e-9) * TONE_HZ[:, None]
        return np.einsum("n,nfp->pf", 0.2 * first[1], np.exp(phase) / legs.prod(-1))
    turns = [echoes(*place_at(time_s + (turn - 1.5) / 4 * sweep_s)) for turn in range(4)]
    return np.array([turns[order.index(tx)][i] for i, (tx, _) in enumerate(PAIRS)])


def stream(frames, background, rate_hz=20, pairs=PAIRS):
    """The results for (40, 137) frames of tones, of which only `pairs` are read."""
    rows = [PAIRS.index(pair) for pair in pairs]
    sensor = SensorDescription(tuple(pairs), 8192, 102.4e9, 504, 137)
    pipeline = Pipeline(
        Setup(sensor, Calibration(None if background is None else background[rows]))
    )
    return [
        pipeline.process(Frame(seq, 0, round(seq / rate_hz * 1e9), tones[rows]))
        for seq, tones in enumerate(frames)
    ]
