"""Scoring models frame by frame, beside answers that need no network."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import TypeAlias

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.optimize import linear_sum_assignment

from twlive.denoise.denoiser import Denoised, Denoiser
from twlive.denoise.model import Model
from twlive.denoise.peaks import restore_peak
from twlive.imaging.picture import Picture, form_picture
from twlive.imaging.scatterers import X, Z
from twlive.imaging.settings import ImagingSettings, WallSetting
from twlive.result import AZIMUTH_DEG
from twlive.support.arrays import Reals
from twlive.training.controls import Controls
from twlive.training.examples import FramePair, images, replay, thinned
from twlive.training.metrics import nmse, ssim, to_peak

Scores: TypeAlias = dict[str, dict[str, Reals]]
"""By measure, then by who answered: a value for each frame, or NaN where it does not apply."""

INPUT, INTEGRATED, BLURRED, BOTH = "input", "integration", "blur", "integration + blur"

FOUND_M = 0.5
"""A person is found if a target of their own lies this close, in plan."""
_BODY_DEG = 10
"""A person's part of the image reaches this far to each side of their bearing."""
_VISIBLE, _ERASED, _DARK = 0.1, 0.25, 0.1
"""Shares: of the image's peak, of the brightness that the input gave, and of a person's peak."""
BLURS = tuple(product((0.0, 1.0, 2.0, 3.0), (0.0, 0.5, 1.0), (0.55, 0.7, 0.85, 1.0)))
"""What the blur may be: its sigma in rows and in columns, and the level that it is dimmed to."""


def blur_and_restore(images: Reals, rows: float, columns: float, level: float) -> Reals:
    """What least squares does to an image whose detail it cannot trust, done with no network."""
    blurred = gaussian_filter(to_peak(images), (0, rows, columns)) * np.float32(level)
    for image in blurred:
        restore_peak(image.ravel(), 1.0)
    return np.asarray(blurred * images.max(axis=(1, 2), keepdims=True))


class Rivals:
    """The controls, each given the settings that suit these examples best."""

    def __init__(self, examples: Sequence[FramePair], imaging: ImagingSettings) -> None:
        examples = thinned(examples, 4000)
        wall = images([example.wall for example in examples], imaging)
        clear = images([example.clear for example in examples], imaging)
        self._controls = Controls(wall, clear, np.array([example.take for example in examples]))
        few = thinned(range(len(wall)), 100)
        self._blur = min(
            BLURS, key=lambda blur: nmse(blur_and_restore(wall[few], *blur), clear[few]).mean()
        )

    def __call__(self, raw: Reals, integrated: Reals) -> dict[str, Reals]:
        blurred, both = (blur_and_restore(images, *self._blur) for images in (raw, integrated))
        answers = {INPUT: raw, INTEGRATED: integrated, BLURRED: blurred, BOTH: both}
        return answers | self._controls(raw)


class Trial:
    """Some models' answers to examples, shown in order as the pipeline would show them."""

    def __init__(
        self,
        models: Mapping[str, Model],
        examples: Sequence[FramePair],
        imaging: ImagingSettings,
        rivals: Rivals | None = None,
        wall: WallSetting = "auto",
    ) -> None:
        self._examples, self._imaging = examples, imaging
        self.takes = np.array([example.take for example in examples])
        self._raw: list[Picture] = []
        self._denoised: dict[str, list[Denoised]] = {name: [] for name in models}
        integrated = []
        for is_first, frame, example in replay(examples, imaging):
            if is_first:
                denoisers = {name: Denoiser(model, wall) for name, model in models.items()}
            answers = {name: denoiser.process(*frame) for name, denoiser in denoisers.items()}
            if example:
                self._raw.append(frame[0])
                integrated.append(frame[1].image)
                for name, answer in answers.items():
                    self._denoised[name].append(answer)
        self._clear = [form_picture(example.clear, imaging) for example in examples]
        self.truth = np.array([picture.image for picture in self._clear])
        given = np.array([picture.image for picture in self._raw])
        self.answers = rivals(given, np.array(integrated)) if rivals else {INPUT: given}
        for name, denoised in self._denoised.items():
            self.answers[name] = np.array([clean.image for clean in denoised])

    def errors(self) -> dict[str, Reals]:
        """Each answer's NMSE, and a second clear capture's. Each clear image must show a target."""
        errors = {name: nmse(answer, self.truth) for name, answer in self.answers.items()}
        repeated = np.array([example.again is not None for example in self._examples])
        errors["floor"] = np.full(len(repeated), np.nan)
        if agains := [example.again for example in self._examples if example.again]:
            errors["floor"][repeated] = nmse(images(agains, self._imaging), self.truth[repeated])
        return errors

    def scores(self) -> Scores:
        errors, answers = self.errors(), self.answers.items()
        change: dict[str, Reals] = {n: errors[n] - errors[INPUT] for n in self._denoised}
        scores: Scores = {"nmse": errors, "change": change}
        measures = {"ssim": ssim, "best_scale_nmse": best_scale_nmse, "erased": self._erased}
        for measure, function in measures.items():
            scores[measure] = {name: function(answer, self.truth) for name, answer in answers}
        return scores | self.located()

    def located(self) -> Scores:
        scores: Scores = {"found": {}, "position_m": {}, "extra": {}}
        answered: dict[str, Sequence[Picture | Denoised]] = {INPUT: self._raw, **self._denoised}
        for name, answers in answered.items():
            located = np.array([*map(locate, self._places_m(), (each.groups for each in answers))])
            for measure, values in zip(scores, located.T, strict=True):
                scores[measure][name] = values
        return scores

    def false_frames(self, person: float) -> Scores:
        """In empty rooms: a target, or a pixel over a tenth of the peak that a `person` has."""
        false = {}
        for name, answer in self.answers.items():
            # These two work on images of peak 1, as the paper does.
            bright = answer.max(axis=(1, 2)) > _DARK * (1 if name in ("mean", "ridge") else person)
            if name in self._denoised:
                bright |= [len(clean.groups) > 0 for clean in self._denoised[name]]
            false[name] = bright.astype(float)
        return {"false_frames": false}

    def _places_m(self) -> list[Reals]:
        """Where the simulator put the people, or else where the clear image's targets are."""
        return [
            clear.groups[:, [X, Z]] if example.places_m is None else example.places_m
            for example, clear in zip(self._examples, self._clear, strict=True)
        ]

    def _erased(self, answer: Reals, truth: Reals) -> Reals:
        """The share of people left with under a quarter of the brightness that the input gave."""
        given, left = (to_peak(both).max(axis=1) for both in (self.answers[INPUT], answer))
        erased = np.zeros(len(answer))
        for i, places_m in enumerate(self._places_m()):
            for x_m, z_m in places_m:
                body = np.abs(AZIMUTH_DEG - np.degrees(np.arctan2(x_m, z_m))) <= _BODY_DEG
                before, after = given[i, body].max(), left[i, body].max()
                erased[i] += (before > _VISIBLE and after < _ERASED * before) / len(places_m)
        return erased


def locate(places_m: Reals, targets: Reals) -> tuple[float, float, float]:
    """The share of people found, their mean miss, and whether there are extra targets."""
    apart_m = np.linalg.norm(places_m[:, None] - targets[:, [X, Z]], axis=-1)
    misses_m = apart_m[linear_sum_assignment(apart_m)]
    found_m = misses_m[misses_m < FOUND_M]
    miss_m = float(found_m.mean()) if len(found_m) else np.nan
    return len(found_m) / len(places_m), miss_m, float(len(targets) > len(places_m))


def best_scale_nmse(answer: Reals, truth: Reals) -> Reals:
    """NMSE once each answer has the scale that suits it best, so that peaks do not matter."""
    cross, own, true = (
        (a * b).sum(axis=(1, 2)) for a, b in ((answer, truth), (answer, answer), (truth, truth))
    )
    return np.asarray(1 - cross**2 / np.maximum(own * true, 1e-12))
