"""What half a minute's spectrum shows of each beam: a line of breathing, and whose it is."""

from collections.abc import Iterator

import numpy as np

from twlive.people.beams import RANGE_M, Beams, centroid
from twlive.people.history import SCAN_S, burst_weights
from twlive.support.arrays import Complexes, Reals

_SCANS, _EVERY_SCANS = 64, 16
"""A spectrum is of so many scans, and is measured once in so many."""
_LINES_HZ = np.arange(3, 23) / (_SCANS * SCAN_S)
_ANGLES = 2 * np.pi * SCAN_S * np.outer(_LINES_HZ, np.arange(_SCANS))
_TRANSFORM = np.hstack([np.cos(_ANGLES), np.sin(_ANGLES)]).reshape(-1, _SCANS)
_TRANSFORM /= np.sin(np.pi * SCAN_S * _LINES_HZ).repeat(2)[:, None]
"""Each line's cosine and sine. Undoing the gain of the differences leaves white noise white."""
_SOURCES = 6
_GHOST_BEHIND_M = 0.45
"""A ghost lies at least this far behind its source."""


class Spectrum:
    def __init__(self, bins: int, elements: int) -> None:
        self._changes = np.zeros((bins, _SCANS, elements), np.complex64)
        self._scans = self._measured = 0
        self.maps: Reals = np.zeros((7, 1, 1), np.float32)
        """Of (azimuths, range bins): the levels of the strongest line, of the band, and of what
        nearer echoes leave unexplained. Then that line's rate and height, and the share of the
        band that the nearer echoes explain, and that the strongest echo does."""

    def add(self, change: Complexes | int) -> None:
        """(range bins, elements) from one scan to the next. It is zero where that was not seen."""
        self._changes[:, self._scans % _SCANS] = change
        self._scans += 1

    def work(self, beams: Beams, noise: float) -> Iterator[None]:
        """Make new `maps`, if they are due, and yield after each costly part."""
        if noise <= 0 or self._scans < self._measured + _EVERY_SCANS:
            return
        self._measured, spectrum = self._scans, self._transformed(noise)
        powers = map(beams.power, np.split(spectrum, 4))  # All lines at once would take 2 MB.
        lines = np.concatenate([each[:, :, ::2] + each[:, :, 1::2] for each in powers], axis=2) / 2
        yield
        line, band, peaks = lines.max(axis=2), lines.mean(axis=2), lines.max(axis=0)
        weights = peaks * peaks * peaks + np.float32(1e-6)
        rate = np.log(4 * _LINES_HZ, dtype=np.float32) @ weights / weights.sum(axis=1)

        # All that comes from one person is a blend of the same few motions, by whichever path.
        series, sources = _sources(spectrum)
        strongest, by_range = sources[:1], sorted(sources)
        basis = np.hstack([np.linalg.qr(series[:, bins])[0] for bins in (strongest, by_range)])
        parts = beams.power(np.tensordot(basis.conj().T, spectrum, 1)) / len(spectrum)
        is_behind = RANGE_M[by_range, None] + _GHOST_BEHIND_M < RANGE_M
        nearer = (parts[:, :, 1:] * is_behind).sum(axis=2)
        levels = np.log1p(np.max([line, band, np.abs(band - nearer)], axis=1))
        shares = 4 * np.max([nearer, parts[:, :, 0]], axis=1) / (band.max(axis=0) + 1)
        self.maps = np.stack([*levels, 2 * rate, 3 * centroid(beams.above_1_m, line), *shares])
        yield

    def _transformed(self, noise: float) -> Complexes:
        """(2 × lines, range bins, elements), in which noise has a power of 1."""
        order = (np.arange(_SCANS) - self._scans) % _SCANS
        energy = np.vecdot(self._changes, self._changes).real.T
        filled, is_seen = min(self._scans, _SCANS), energy.max(axis=1) > 0
        window = np.abs(np.sin(np.pi * (_SCANS - order - 0.5) / filled)) ** 0.5
        window /= np.sqrt(noise * (window**2 @ is_seen + 1))
        weights = burst_weights(energy, is_seen).T[:, None]
        transform = (_TRANSFORM[:, order] * window).astype(np.float32) * weights
        spectrum = np.empty((len(_TRANSFORM), *self._changes.shape[::2]), np.complex64)
        np.matmul(transform, self._changes.view("f4"), out=spectrum.view("f4").swapaxes(0, 1))
        return spectrum


def _sources(spectrum: Complexes) -> tuple[Complexes, list[int]]:
    """(2 × lines, range bins): each bin's main motion, in the direction of its strongest line.
    And the bins whose motions explain the most of the others', as a pivoted QR picks them."""
    peaks = spectrum[np.vecdot(spectrum, spectrum).real.argmax(axis=0), np.arange(len(RANGE_M))]
    series = np.vecdot(peaks / (np.linalg.norm(peaks, axis=1, keepdims=True) + 1e-9), spectrum)
    left, sources = series.astype(complex), []
    for _ in range(_SOURCES):
        energy = np.vecdot(left.T, left.T).real
        sources.append(source := int(energy.argmax()))
        left -= np.outer(left[:, source], left[:, source].conj() @ left) / (energy[source] + 1e-30)
    return series, sources
