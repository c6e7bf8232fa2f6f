"""The ways in which a real receiver departs from an even floor of white noise."""

from dataclasses import dataclass

import numpy as np
from numpy import fft
from numpy.random import Generator

from twlive.sensor.antennas import Pair
from twlive.sensor.description import SensorDescription
from twlive.support.arrays import Complexes, Reals

# In a public trace of an empty room, 70 % of the flutter's power is one phase that all echoes
# share, and frames 80 ms apart correlate by 0.8.
_SHARED_FLUTTER = 0.7
_FLUTTER_S = 0.35


@dataclass(frozen=True)
class Flaws:
    """Each flaw is off until its first field is set. The others default to a telling case.

    burst_tones: the tones, counted from 0, that another radio hits in every pair.
    burst_db: over those tones' noise.
    burst_share: of the frames.
    dead_pairs: they give noise and nothing else, in the background too.
    near_noise_db: how much higher the noise is at short range.
    near_noise_m: the range at which half of that extra power is left.
    ripple_db: a late copy of the whole signal, as from a connector that has worked loose.
    ripple_from_s: when it appears. The background is taken ten minutes before time 0.
    jitter_s: RMS of the delay that each trigger adds.
    jitter_each_pair: whether each pair has a delay of its own.
    flutter_db: noise that follows the static echoes, against their own level. Real radars have -40.
    """

    burst_tones: tuple[int, ...] = ()
    burst_db: float = 20.0
    burst_share: float = 0.3

    noisy_pairs: tuple[Pair, ...] = ()
    noisy_db: float = 30.0

    dead_pairs: tuple[Pair, ...] = ()

    near_noise_db: float = 0.0
    near_noise_m: float = 1.5

    ripple_db: float | None = None
    ripple_delay_s: float = 5e-9
    ripple_from_s: float = 0.0

    jitter_s: float = 0.0
    jitter_each_pair: bool = False

    flutter_db: float | None = None


class Receiver:
    """Adds noise and flaws to what the antennas pick up."""

    def __init__(
        self, flaws: Flaws, sensor: SensorDescription, noise_db: float, rng: Generator
    ) -> None:
        self._flaws, self._tone_hz = flaws, sensor.tone_hz
        # Each flaw draws on its own generator, so that adding one changes nothing else.
        self._noise = rng
        self._bursts, self._jitter, self._flutter = rng.spawn(3)
        if unknown := set(flaws.noisy_pairs + flaws.dead_pairs) - set(sensor.pairs):
            raise ValueError(f"the flawed pairs {sorted(unknown)} are not among the sensor's")
        noisy_db = np.array([[flaws.noisy_db * (p in flaws.noisy_pairs)] for p in sensor.pairs])
        self._deviation = 10 ** ((noise_db + noisy_db) / 20) * np.sqrt(sensor.tones)
        self._dead = [sensor.pairs.index(pair) for pair in flaws.dead_pairs]
        range_m = np.abs(fft.fftfreq(sensor.tones)) * sensor.unambiguous_range_m
        extra = (10 ** (flaws.near_noise_db / 10) - 1) / (1 + (range_m / flaws.near_noise_m) ** 8)
        self._noise_by_range = np.sqrt(1 + extra).astype(np.float32)
        self._wobble = complex_normal(self._flutter, (1 + sensor.tones,))
        self._wobble_s = 0.0

    def flutter(self, static: Complexes, times_s: Reals) -> Complexes:
        """(frames, pairs, tones): how the static echoes change, with a flutter of 0 dB."""
        wobbles = np.empty((len(times_s), 1, len(self._wobble)), np.complex64)
        for frame, time_s in enumerate(times_s):
            kept = np.exp(-abs(time_s - self._wobble_s) / _FLUTTER_S)
            fresh = complex_normal(self._flutter, self._wobble.shape)
            self._wobble = kept * self._wobble + np.sqrt(1 - kept**2) * fresh
            self._wobble_s = time_s
            wobbles[frame] = self._wobble
        shared = 1j * (2 * _SHARED_FLUTTER) ** 0.5 * wobbles[..., :1].real
        own = (1 - _SHARED_FLUTTER) ** 0.5 * wobbles[..., 1:]
        return np.asarray(fft.fft(fft.ifft(static) * (shared + own)))

    def __call__(self, signal: Complexes, times_s: Reals, averaged: int = 1) -> Complexes:
        """(frames, pairs, tones), each the mean of `averaged` triggers. It overwrites `signal`."""
        flaws = self._flaws
        if flaws.ripple_db is not None:
            late = np.exp(-2j * np.pi * self._tone_hz * flaws.ripple_delay_s)
            signal[times_s >= flaws.ripple_from_s] *= 1 + 10 ** (flaws.ripple_db / 20) * late
        if flaws.jitter_s:
            shape = len(signal), signal.shape[1] if flaws.jitter_each_pair else 1, 1
            delay_s = self._jitter.normal(0, flaws.jitter_s / np.sqrt(averaged), shape)
            signal *= np.exp(-2j * np.pi * self._tone_hz * delay_s)
        signal[:, self._dead] = 0

        noise = complex_normal(self._noise, signal.shape)
        if flaws.near_noise_db:
            noise = fft.fft(fft.ifft(noise) * self._noise_by_range)
        if flaws.burst_tones:
            for frame in noise:
                share = self._bursts.binomial(averaged, flaws.burst_share) / averaged
                burst = complex_normal(self._bursts, (len(frame), len(flaws.burst_tones)))
                frame[:, flaws.burst_tones] += 10 ** (flaws.burst_db / 20) * np.sqrt(share) * burst
        noise *= (self._deviation / np.sqrt(averaged)).astype(np.float32)
        signal += noise
        return signal


def complex_normal(rng: Generator, shape: tuple[int, ...]) -> Complexes:
    """Of unit power."""
    parts = rng.standard_normal((*shape, 2), np.float32)
    parts *= np.float32(np.sqrt(0.5))
    return parts.view(np.complex64)[..., 0]
