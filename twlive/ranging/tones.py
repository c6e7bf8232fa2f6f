"""Between GetSignal's samples and the stepped tones that they are the inverse FFT of."""

from collections.abc import Sequence

import numpy as np

from twlive.arrays import Complexes, Ints, Reals
from twlive.errors import BadFrameError, UserError
from twlive.jit import kernel
from twlive.ranging.fft import fft_rows, fft_twiddles
from twlive.sensor.antennas import Pair
from twlive.sensor.description import SensorDescription

_MAX_LEAK = 1e-8
"""The share of a frame's energy outside the band up to which it counts as band-limited."""


def describe(signals: Reals, pairs: Sequence[Pair] | Ints, time_s: Reals) -> SensorDescription:
    """Find the rate from the time axis, and the band from (..., pairs, samples) signals."""
    samples = len(time_s)
    if signals.shape[-2:] != (len(pairs), samples) or samples < 16:
        raise UserError(
            f"signals of shape {signals.shape} do not go with {len(pairs)} pairs and {samples} "
            "times. The shape must be (frames, pairs, samples), with GetSignal's whole record."
        )
    traces = signals.reshape(-1, samples)
    traces = traces[np.isfinite(traces).all(axis=1) & traces.any(axis=1)].astype(float)
    if not len(traces):
        raise UserError("every signal is all zero or holds NaN samples. Capture them again.")
    traces /= np.abs(traces).max(axis=1, keepdims=True)
    first_bin, last_bin = _find_band(np.abs(np.fft.rfft(traces)) ** 2)
    listed = tuple((int(tx), int(rx)) for tx, rx in pairs)
    return SensorDescription(listed, samples, _rate_hz(time_s), first_bin, last_bin - first_bin + 1)


def _rate_hz(time_s: Reals) -> float:
    time_s = time_s.astype(float)
    span_s = time_s[-1] - time_s[0] if np.isfinite(time_s).all() else 0.0
    if (
        span_s <= 0
        or np.abs(time_s - np.linspace(time_s[0], time_s[-1], len(time_s))).max() > span_s / 100
    ):
        raise UserError("the time axis does not rise in even steps. Save GetSignal's, unchanged.")
    return float(f"{(len(time_s) - 1) / span_s:.6g}")


def _find_band(power: Reals) -> tuple[int, int]:
    """The run of bins, round the strongest, that stands clear of rounding or added noise."""
    traces = len(power)
    mean = power.mean(axis=0)
    mean[[0, -1]] = 0
    by_chance = 1 + 8 / np.sqrt(traces) + 16 / traces
    occupied = np.flatnonzero(mean > max(np.median(mean) * by_chance, mean.max() * 1e-10))
    # A null in the spectrum may hide a tone or two in the middle of the band.
    runs = np.split(occupied, np.flatnonzero(np.diff(occupied) > 3) + 1)
    band = max(runs, key=lambda run: mean[run].sum())
    if len(band) < 8:
        raise UserError(
            "the signals hold no band of stepped tones. Use GetSignal's amplitudes, unfiltered."
        )
    return int(band[0]), int(band[-1])


def to_signals(sensor: SensorDescription, tones: Complexes) -> Reals:
    """(..., samples) float64, as GetSignal gives them, from (..., tones)."""
    spectrum = np.zeros((*tones.shape[:-1], sensor.samples // 2 + 1), complex)
    spectrum[..., sensor.bins] = tones
    return np.fft.irfft(spectrum * (sensor.samples / 2), sensor.samples)


def exact_tones(sensor: SensorDescription, signals: Reals) -> Complexes:
    """(..., tones) complex64, by a full FFT of every sample."""
    spectrum = np.fft.rfft(signals)[..., sensor.bins]
    return (spectrum * (2 / sensor.samples)).astype(np.complex64, order="C")


class ToneExtractor:
    """Samples to tones by second-order bandpass sampling: 512 of 8192 samples are transformed.

    Two combs of samples, a quarter of a carrier cycle apart, determine a window of as many bins as
    a comb has teeth. The window is wider than the band, so its spare bins show whether this frame
    really is band-limited. If it is not, the full FFT is used.
    """

    def __init__(self, sensor: SensorDescription) -> None:
        self._sensor = sensor
        teeth = 1 << (sensor.tones * 5 // 4).bit_length()
        centre = sensor.first_bin + sensor.tones // 2
        self._lag = max(1, round(sensor.samples / (4 * centre)))
        window = centre - teeth // 2 + np.arange(teeth)
        # Bin k shares its place in a comb's spectrum with the conjugate of this bin.
        alias = window[0] + (-window - window[0]) % teeth
        own = np.exp(2j * np.pi * self._lag * window / sensor.samples)
        other = np.exp(-2j * np.pi * self._lag * alias / sensor.samples)
        self._usable = bool(
            sensor.samples % teeth == 0
            and self._lag < sensor.samples // teeth
            and 0 < window[0] < window[-1] < sensor.samples // 2
            and np.abs(own - other).min() > 0.3
        )
        if self._usable:
            unmix = np.stack([-1j - other, 1j - other], axis=1) / (teeth * (own - other))[:, None]
            self._unmix = unmix.astype(np.complex64)
            self._rows = np.stack([window % teeth, -window % teeth], axis=1)
            self._first = sensor.first_bin - int(window[0])
            self._twiddles = fft_twiddles(teeth, -1)
            self._blocks = np.empty((2, 2, teeth, len(sensor.pairs)), np.float32)

    def __call__(self, signals: Reals) -> Complexes:
        """(pairs, tones) complex64 from one frame's (pairs, samples)."""
        sensor = self._sensor
        if signals.shape != (len(sensor.pairs), sensor.samples):
            raise BadFrameError(
                f"the frame has shape {signals.shape}, not ({len(sensor.pairs)}, {sensor.samples})"
            )
        signals = np.ascontiguousarray(signals, np.float32 if signals.itemsize <= 4 else np.float64)
        if self._usable and _sample_combs(signals, self._lag, self._blocks[0]):
            tones = np.empty((len(sensor.pairs), sensor.tones), np.complex64)
            spectra = fft_rows(self._blocks, self._twiddles)
            if _unmix_tones(spectra, self._rows, self._unmix, self._first, tones) <= _MAX_LEAK:
                return tones
        with np.errstate(all="ignore"):
            exact = exact_tones(sensor, signals)
        if not np.isfinite(exact).all():
            raise BadFrameError("the frame holds NaN or infinite samples")
        if not exact.any():
            raise BadFrameError("the frame's samples are all zero")
        return exact


@kernel
def _sample_combs(signals: Reals, lag: int, block: Reals) -> bool:
    """One comb goes in each plane of `block`. False if any sample at all is not finite."""
    stride = signals.shape[1] // block.shape[1]
    total = 0.0
    for pair in range(len(signals)):
        trace = signals[pair]
        total += trace.sum()
        for tooth in range(block.shape[1]):
            block[0, tooth, pair] = trace[np.uint64(tooth * stride)]
            block[1, tooth, pair] = trace[np.uint64(tooth * stride + lag)]
    return bool(np.isfinite(total))


@kernel
def _unmix_tones(block: Reals, rows: Ints, unmix: Complexes, first: int, tones: Complexes) -> float:
    """Solve for each bin of the window, keep the band's, and return the rest's share of energy."""
    pairs, count = tones.shape
    solved = np.empty((2, pairs), np.float32)
    inside = outside = 0.0
    for k in range(len(rows)):
        own, other = np.uint64(rows[k, 0]), np.uint64(rows[k, 1])
        a, b = unmix[k, 0], unmix[k, 1]
        energy = 0.0
        for pair in range(pairs):
            own_re, own_im = block[0, own, pair], block[1, own, pair]
            other_re, other_im = block[0, other, pair], block[1, other, pair]
            re = a.real * own_re - a.imag * own_im + b.real * other_re + b.imag * other_im
            im = a.real * own_im + a.imag * own_re + b.imag * other_re - b.real * other_im
            solved[0, pair], solved[1, pair] = re, im
            energy += np.float64(re) ** 2 + np.float64(im) ** 2
        if first <= k < first + count:
            inside += energy
            for pair in range(pairs):
                tones[pair, k - first] = complex(solved[0, pair], solved[1, pair])
        else:
            outside += energy
    return outside / inside
