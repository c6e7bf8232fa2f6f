"""Between GetSignal's samples and the stepped tones that they are the inverse FFT of."""

import numpy as np

from twlive.errors import BadFrameError
from twlive.ranging.fft import RowFft, transform_rows
from twlive.sensor.description import SensorDescription
from twlive.support.arrays import Complex1, Complex2, Complexes, Float3, Int2, Reals
from twlive.support.jit import kernel, scratch

_MAX_LEAK = 1e-8
"""The share of a frame's energy outside the band up to which it counts as band-limited."""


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
            self._fft = RowFft(teeth, len(sensor.pairs), -1)
            self._rows = self._fft.rows[np.stack([window, -window], axis=1) % teeth]
            self._first = sensor.first_bin - int(window[0])

    def __call__(self, signals: Reals) -> Complexes:
        """(pairs, tones) complex64 from one frame's (pairs, samples)."""
        sensor = self._sensor
        if signals.shape != (len(sensor.pairs), sensor.samples):
            raise BadFrameError(
                f"the frame has shape {signals.shape}, not ({len(sensor.pairs)}, {sensor.samples})"
            )
        signals = np.ascontiguousarray(signals, np.float32 if signals.itemsize <= 4 else np.float64)
        if self._usable and _sample_combs(signals, self._lag, self._fft.block):
            fft, tones = self._fft, np.empty((len(signals), sensor.tones), np.complex64)
            leak = _unmix(fft.block, fft.twiddles, self._rows, self._unmix, self._first, tones)
            if leak <= _MAX_LEAK:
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
    stride, total = signals.shape[1] // block.shape[1], 0.0
    for pair in range(len(signals)):
        trace = signals[pair]
        for i in range(len(trace)):
            total += trace[i]
        for tooth in range(block.shape[1]):
            block[0, tooth, pair] = trace[np.uint64(tooth * stride)]
            block[1, tooth, pair] = trace[np.uint64(tooth * stride + lag)]
    return abs(total) < np.inf


@kernel
def _unmix(
    block: Float3, twiddles: Complex1, rows: Int2, unmix: Complex2, first: int, tones: Complex2
) -> float:
    """Solve for each bin of the window, keep the band's, and return the rest's share of energy."""
    transform_rows(block, twiddles)
    pairs, count = tones.shape
    solved = scratch((2, pairs), np.float32)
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
