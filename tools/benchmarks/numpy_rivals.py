"""What imaging is timed against: the paper's recipe, and our own steps without numba."""

import numpy as np
import scipy.fft

from twlive.imaging import render
from twlive.imaging.clean import DEPTH, STEPS
from twlive.imaging.cube import THRESHOLD, sidelobe_power
from twlive.imaging.settings import ImagingSettings
from twlive.ranging.clutter import Clutter
from twlive.ranging.profiles import FLUTTER
from twlive.ranging.transform import RangeTransform
from twlive.sensor.antennas import ARRAY_CENTRE_M, PITCH_M, lattice_order
from twlive.sensor.description import WALABOT_PRO
from twlive.sensor.steering import ACROSS, FINE, UP
from twlive.stages.compression import DRIFT_MARGIN, MOST_DRIFT
from twlive.support.arrays import Complexes, Reals

F4 = np.float32
_NOISE_QUARTILE = 35.57
"""The lower quartile of a sum of 40 unit exponentials, which a quiet range bin's energy is."""


class PlainRecipe:
    """An rfft of each signal, `fftn` to 91×37×137, the peak over range, a float64 network."""

    def __init__(self, background: Complexes) -> None:
        rng = np.random.default_rng(0)
        self._background, self._order = background * 4096, lattice_order(WALABOT_PRO.pairs)
        self._w1, self._w2 = rng.normal(0, 0.02, (1500, 3367)), rng.normal(0, 0.02, (3367, 1500))

    def __call__(self, signals: Reals) -> tuple[Reals, Reals]:
        tones = np.fft.rfft(signals)[:, WALABOT_PRO.bins] - self._background
        cube = np.fft.fftn(tones[self._order].reshape(8, 5, -1), (91, 37, 137), axes=(0, 1, 2))
        raw = np.fft.fftshift(np.abs(cube).max(axis=2))
        clean = self._w2 @ (1 / (1 + np.exp(-self._w1 @ (raw.ravel() / raw.max()))))
        return raw, clean.reshape(raw.shape)


class BestNumpy:
    """One frame's `raw` by our steps and shortcuts, in float32 and vectorised over range bins.

    It leaves out the search for a sensor's flaws and the grouping into targets.
    """

    def __init__(self, background: Complexes) -> None:
        transform = self._transform = RangeTransform(WALABOT_PRO, background)
        window = np.arange(444, 700)
        own, other = (
            np.exp(2j * np.pi * 4 * k / 8192) for k in (window, -window[(-window - 444) % 256])
        )
        unmix = np.array([-1j - other, 1j - other]) / (256 * (own - other))
        self._unmix, self._bins = unmix.astype(np.complex64), (window % 256, -window % 256)
        self._norms = np.linalg.norm(background, axis=1)
        level = background / self._norms[:, None]
        ramps = np.linspace(-1, 1, 137) - (np.abs(level) ** 2 @ np.linspace(-1, 1, 137))[:, None]
        tilt = level * ramps / np.linalg.norm(level * ramps, axis=1, keepdims=True)
        self._basis = np.stack([level, tilt], axis=1).astype(np.complex64)
        self._dual = self._basis.conj()
        self._clutter = Clutter(background, transform).strongest_beam
        self._lobes = sidelobe_power(128)[np.abs(np.arange(128)[:, None] - np.arange(128))]
        limits = ImagingSettings.min_range_m, ImagingSettings.max_range_m
        self._searched = transform.range_m == transform.range_m.clip(*limits)
        up, across = (table[::FINE].conj().T for table in (UP, ACROSS))
        self._dft = np.einsum("rv,cu->rcuv", up, across).reshape(40, 512)

    def __call__(self, signals: Reals) -> Reals:
        return _render(self._scatterers(*self._cube(self._tones(signals))))

    def _tones(self, signals: Reals) -> Complexes:
        combs = np.empty((40, 256), np.complex64)
        combs.real, combs.imag = signals[:, ::32], signals[:, 4::32]
        spectrum = scipy.fft.fft(combs, overwrite_x=True)
        window = spectrum[:, self._bins[0]] * self._unmix[0]
        window += spectrum[:, self._bins[1]].conj() * self._unmix[1]
        tones, spare = window[:, 60:197], np.hstack([window[:, :60], window[:, 197:]])
        limited = np.vdot(spare, spare).real < 1e-8 * np.vdot(window, window).real
        if not (limited and np.isfinite(np.vdot(signals, signals))):
            raise ValueError("the benchmark's frames are finite and band-limited")
        return np.asarray(tones)

    def _to_bins(self, tones: Complexes) -> tuple[Complexes, Reals]:
        weighted = (tones[self._transform.order] * self._transform.weights).T
        weighted[:9] += weighted[128:]
        waves = scipy.fft.ifft(weighted[:128], axis=0, norm="forward") * self._transform.focus
        flat = np.ascontiguousarray(waves).view(F4)
        return waves, np.einsum("ij,ij->i", flat, flat)

    def _cube(self, tones: Complexes) -> tuple[Complexes, Reals, Reals]:
        fit = self._dual @ tones[:, :, None]
        residual = tones - (fit.swapaxes(1, 2) @ self._basis)[:, 0]
        waves, energy = self._to_bins(residual * np.sign(fit[:, 0]).conj())
        fit[:, 0, 0] -= self._norms
        drift = float(np.linalg.norm(fit) / np.linalg.norm(self._norms))
        drift = min(drift, MOST_DRIFT)
        left = np.hypot(FLUTTER, DRIFT_MARGIN * drift)
        noise = np.partition(energy, 32)[32] / F4(_NOISE_QUARTILE)
        limits = THRESHOLD**2 * noise / 40 + self._lobes @ energy / 40
        limits += (F4(left) * self._clutter) ** 2
        kept = self._searched & (energy > noise * F4(40 + 40**0.5)) & (limits < energy / 40)
        floor = np.sqrt(noise / 40)
        return waves[kept] / floor, self._transform.range_m[kept], np.sqrt(limits[kept]) / floor

    def _scatterers(self, waves: Complexes, range_m: Reals, thresholds: Reals) -> Reals:
        found = [np.empty((4, 0))]
        for _ in range(STEPS):
            if not len(waves):
                break
            beams = np.abs(waves @ self._dft)
            u, v = np.divmod(beams.argmax(axis=1), 32)
            near = ((u[:, None] + (0, -1, 1, 0, 0)) % 16) * 32 + (
                v[:, None] + (0, 0, 0, -1, 1)
            ) % 32
            around = np.take_along_axis(beams, near, axis=1)
            before, after = around[:, 1::2], around[:, 2::2]
            shift = np.rint(FINE / 2 * (after - before) / (2 * around[:, :1] - before - after))
            u, v = (
                (u * FINE + shift[:, 0].astype(int)) % 256,
                (v * FINE + shift[:, 1].astype(int)) % 512,
            )
            steering = (UP[v, :, None] * ACROSS[u, None]).reshape(-1, 40)
            amplitude = np.vecdot(steering, waves) / 40
            size = np.abs(amplitude)
            on = size > thresholds
            found.append(np.array([range_m, u / 256 - 0.5, v / 512 - 0.5, size])[:, on])
            waves, range_m = (waves - amplitude[:, None] * steering)[on], range_m[on]
            thresholds = np.maximum(thresholds, DEPTH * size)[on]
        peaks = np.hstack(found)
        peaks[1:3] *= WALABOT_PRO.wavelength_m / PITCH_M
        peaks = peaks[:, np.argsort(peaks[0], kind="stable")]
        r, u, v, size = peaks[:, peaks[1] ** 2 + peaks[2] ** 2 < 1]
        place = np.array([u * r, v * r + ARRAY_CENTRE_M[1], np.sqrt(1 - u * u - v * v) * r])
        return np.vstack([place, np.linalg.norm(place, axis=0), size]).T.astype(F4)


def _render(points: Reals) -> Reals:
    u, v = (points[:, :2] / points[:, 3:4]).T[:, :, None]
    across = (render.SIN_AZIMUTH * np.sqrt(1 - v * v) - u) / render.SIGMA_ACROSS
    up = (render.SIN_ELEVATION - v) / render.SIGMA_UP
    bells = [
        np.exp(-0.5 * np.minimum(d * d, 50)) * (np.abs(d) < render.REACH) for d in (up, across)
    ]
    return np.asarray((bells[0].T * points[:, 4]) @ bells[1])
