"""What the frame path is timed against: the paper's recipe, and our algorithm without numba."""

import numpy as np
import scipy.fft
from twlive.ranging.gates import RangeGates

from twlive.arrays import Complexes, Ints, Reals
from twlive.denoise import evidence
from twlive.denoise.inference import gate_strength
from twlive.denoise.model import Model
from twlive.denoise.patches import PATCH_SHAPE
from twlive.imaging import render
from twlive.imaging.kernels import FINE
from twlive.imaging.scatterers import ACROSS_AXIS, DEPTH, STEPS, UP_AXIS
from twlive.sensor.antennas import ARRAY_CENTRE_M, PITCH_M, lattice_order
from twlive.sensor.description import WALABOT_PRO

F4 = np.float32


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
    """The same steps and shortcuts as ours, in float32 and vectorised over gates."""

    def __init__(self, background: Complexes, model: Model) -> None:
        self._model = model
        gates = self._gates = RangeGates(WALABOT_PRO, background)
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
        self._clutter = np.sqrt(self._to_gates(background)[1] / 40)
        apart = np.abs(np.arange(128)[:, None] - np.arange(128))
        apart = np.minimum(apart, 128 - apart)
        self._lobes = np.where(apart > 2, 0.06 * (3 / np.maximum(apart, 1)) ** 2, 0).astype(F4) ** 2
        self._searched = (gates.range_m >= 0.3) & (gates.range_m <= 8)
        up, across = (axis.dft[0] + 1j * axis.dft[1] for axis in (UP_AXIS, ACROSS_AXIS))
        self._dft = np.einsum("rv,cu->rcuv", up, across).reshape(40, 512)
        self._orders = np.kron(evidence.UP_ORDERS, evidence.ACROSS_ORDERS).T.astype(np.complex64)
        self._rows, self._columns = np.divmod(np.arange(40, dtype=F4), F4(5))
        pools = [(self._rows >= up) & (self._columns >= side) for up, side in evidence.POOLS]
        self._pools = np.array([pool / pool.sum() for pool in pools], F4)

    def __call__(self, signals: Reals) -> tuple[Reals, Reals]:
        waves, range_m, thresholds = self._cube(self._tones(signals))
        points = self._scatterers(waves, range_m, thresholds)
        raw = _render(points)
        centres, owner = _groups(points)
        if not centres:
            return raw, raw * (points[:, 4] @ points[:, 4] > 22)
        features = self._evidence(points, raw, len(centres), waves)
        strength = gate_strength(self._model, features)
        if not strength or (self._model.familiar and not self._model.familiar(features)):
            return raw, raw
        clean = raw.copy()
        for index, centre in enumerate(centres):
            share = raw if (owner == index).all() else _render(points[owner == index])
            clean += self._correction(share, centre, features, strength)
        return raw, np.maximum(clean, 0)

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

    def _to_gates(self, tones: Complexes) -> tuple[Complexes, Reals]:
        weighted = tones[self._gates.order].T * self._gates.weights
        weighted[:9] += weighted[128:]
        waves = scipy.fft.ifft(weighted[:128], axis=0, norm="forward") * self._gates.focus
        flat = np.ascontiguousarray(waves).view(F4)
        return waves, np.einsum("ij,ij->i", flat, flat)

    def _cube(self, tones: Complexes) -> tuple[Complexes, Reals, Reals]:
        fit = self._dual @ tones[:, :, None]
        waves, energy = self._to_gates(tones - (fit.swapaxes(1, 2) @ self._basis)[:, 0])
        fit[:, 0, 0] -= self._norms
        drift = min(float(np.linalg.norm(fit) / np.linalg.norm(self._norms)), 0.1)
        noise = np.partition(energy, 32)[32] / F4(35.57)
        limits = 16 * noise / 40 + self._lobes @ energy / 80 + (1.2 * drift * self._clutter) ** 2
        kept = self._searched & (energy > noise * F4(40 + 40**0.5)) & (limits < energy / 40)
        floor = np.sqrt(noise / 40)
        return waves[kept] / floor, self._gates.range_m[kept], np.sqrt(limits[kept]) / floor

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
            steering = (UP_AXIS.steering[v, :, None] * ACROSS_AXIS.steering[u, None]).reshape(
                -1, 40
            )
            amplitude = np.vecdot(steering, waves) / 40
            size = np.abs(amplitude)
            on = size > thresholds
            found.append(np.array([range_m, u / 256 - 0.5, v / 512 - 0.5, size])[:, on])
            waves, range_m = (waves - amplitude[:, None] * steering)[on], range_m[on]
            thresholds = np.maximum(thresholds, DEPTH * size)[on]
        peaks = np.hstack(found)
        peaks[1:3] *= self._gates.wavelength_m / PITCH_M
        peaks = peaks[:, np.argsort(peaks[0], kind="stable")]
        r, u, v, size = peaks[:, peaks[1] ** 2 + peaks[2] ** 2 < 1]
        place = np.array([u * r, v * r + ARRAY_CENTRE_M[1], np.sqrt(1 - u * u - v * v) * r])
        return np.vstack([place, np.linalg.norm(place, axis=0), size]).T.astype(F4)

    def _evidence(self, points: Reals, raw: Reals, groups: int, waves: Complexes) -> Reals:
        size = points[:, 4]
        values = np.column_stack([points[:, :2] / points[:, 3:4], points[:, 3]])
        mean = size @ values / size.sum()
        u, v, r = mean.tolist()
        du, dv, dr = np.sqrt(size @ (values - mean) ** 2 / size.sum()).tolist()
        fill = np.vdot(raw, raw) / raw.max() ** 2
        ratios = min(size.max(), 300) / 25, r / 2.3, (dr + 0.05) / 0.2, min(len(size), 60) / 15
        logs = np.log([*ratios, size.sum() / size.max() / 6, fill / 25]) * (1, 2.5, 1.5, 1, 2, 2)
        scene = [*logs[:2], 3 * u, 8 * v, 5 * abs(u) - 1, 10 * du - 1, 10 * dv - 1.5, *logs[2:]]
        weights = np.vecdot(waves, waves).real
        weights /= weights.max()
        waves, weights = waves[weights >= 0.1], weights[weights >= 0.1]
        grid = waves.reshape(-1, 8, 5)
        up = np.angle(np.vecdot(waves[:, 5:], waves[:, :-5]))
        across = np.angle(np.vecdot(grid[:, :, 1:], grid[:, :, :-1]).sum(axis=1))
        level = waves * np.exp(1j * (np.outer(up, self._rows) + np.outer(across, self._columns)))
        power = weights @ np.abs(level @ self._orders) ** 2
        pooled = self._pools @ power / (40 * weights.sum() + 1e-6 * power.sum())
        rough = 0.6 * np.log(power / power.sum() + 1e-4) + 3.5, 0.7 * np.log(pooled + 0.3)
        return np.concatenate([scene, [2 * (groups - 1)], *rough]).astype(F4)

    def _correction(self, share: Reals, centre: Reals, features: Reals, strength: float) -> Reals:
        range_m = np.linalg.norm(centre)
        azimuth, elevation = np.arctan2(centre[0], centre[2]), np.arcsin(centre[1] / range_m)
        rows, columns = PATCH_SHAPE
        top, left = round(45 - np.degrees(elevation) / 2), round(18 + np.degrees(azimuth) / 5)
        canvas = np.zeros((90 + rows, 36 + columns), F4)
        inner, patch = (
            canvas[rows // 2 :, columns // 2 :][:91, :37],
            canvas[top:, left:][:rows, :columns],
        )
        inner[:] = share
        peak = patch.max()
        pixels = patch / peak
        place = azimuth, abs(azimuth), 2 * elevation, np.log(range_m), 1 / range_m
        inputs = np.concatenate([pixels[::2].ravel(), place, features / 4], dtype=F4)
        assert self._model.general
        estimate = np.maximum(pixels + strength * self._model.general(inputs).reshape(rows, -1), 0)
        most = estimate.max()
        lift = np.square(np.square(np.square(estimate / most)))
        canvas *= 1 - strength
        patch[:] = peak * (estimate / most if most > 1 else estimate + (1 - most) * lift)
        return inner - share


def _render(points: Reals) -> Reals:
    u, v = (points[:, :2] / points[:, 3:4]).T[:, :, None]
    across = (render.SIN_AZIMUTH * np.sqrt(1 - v * v) - u) / render.SIGMA_ACROSS
    up = (render.SIN_ELEVATION - v) / render.SIGMA_UP
    bells = [
        np.exp(-0.5 * np.minimum(d * d, 50)) * (np.abs(d) < render.REACH) for d in (up, across)
    ]
    return np.asarray((bells[0].T * points[:, 4]) @ bells[1])


def _groups(points: Reals) -> tuple[list[Reals], Ints]:
    distance, bearing = np.hypot(points[:, 0], points[:, 2]), np.arctan2(points[:, 0], points[:, 2])

    def apart(centre_m: Reals, centre: Reals) -> Reals:
        across = (bearing - centre) * centre_m / (0.45 + 0.07 * centre_m)
        return np.asarray(((distance - centre_m) / 0.32) ** 2 + across**2)

    nearness = np.maximum(1 - apart(distance[:, None], bearing[:, None]), 0)
    free, owner = points[:, 4].copy(), np.full(len(points), -1)
    groups: list[list[Reals]] = []
    while len(free) and free.max() > 5.2:
        votes = np.cbrt(free)
        seed = np.where(free > 5.2, nearness @ votes, -1).argmax()
        centre = distance[seed], bearing[seed]
        for _ in range(2):
            near = apart(*centre) < 1.5
            near[seed] = True
            members = free * near
            centre = distance @ members / members.sum(), bearing @ members / members.sum()
        mass, mean = members.sum(), members @ points[:, :4] / members.sum()
        spread = np.sqrt((votes * near) @ (points[:, 1] - mean[1]) ** 2 / (votes @ near))
        place = mean[:3] if spread >= 0.18 else members**2 @ points[:, :3] / (members @ members)
        power, parent = members @ members * mean[3] ** 4, 0
        for group in groups:
            gap, size_db = np.hypot(*(place - group[0])[::2]), 10 * np.log10(power / group[1])
            hand = spread < 0.12 and not (group[2] < 0.12 and group[4] > 10**1.1)
            if gap < 0.7 or (gap < 1.2 and (hand or size_db < -9)):
                group[0] += (size_db > -16) * mass / (mass + 2.5 * group[3]) * (place - group[0])
                group[3], group[4] = group[3] + mass / 2.5, max(group[4], members.max())
                break
            if size_db < (
                -9 if abs(np.linalg.norm(place) - np.linalg.norm(group[0])) < 0.5 else -14
            ):
                break
            parent += 1
        else:
            groups.append([place, power, spread, mass, members.max()])
        owner[members > 0], free[near] = parent, 0
    return [group[0] for group in groups], owner
