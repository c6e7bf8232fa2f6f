"""Model files: safetensors, with a JSON label under the metadata key `twlive`."""

import hashlib
import json
import math
import zlib
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any, get_args

import numpy as np
import safetensors
import safetensors.numpy

from twlive.denoise.chips import ChipCorrection
from twlive.denoise.correction import IMAGE_PIXELS, Correction, PlainCorrection
from twlive.denoise.features import FEATURES, SCENE
from twlive.denoise.legacy.format1 import PatchCorrection
from twlive.denoise.legacy.format2 import FigureCorrection
from twlive.denoise.model import Distribution, Model
from twlive.denoise.network import Activation, Perceptron
from twlive.denoise.site import Equaliser, SitePart
from twlive.errors import UserError
from twlive.imaging.settings import ImagingSettings
from twlive.result import IMAGE_SHAPE
from twlive.sensor.description import SensorDescription
from twlive.support.arrays import Reals
from twlive.support.atomic import replacing
from twlive.support.kinds import MODEL
from twlive.support.resources import MODELS

FORMAT_VERSION = 3
"""Each format has only added to the parts that a file may hold, so the earlier ones open."""
BUILT_IN = ("shipped", "paper")
MAX_BYTES = 256 * 2**20

_CORRECTIONS = ChipCorrection, PlainCorrection, FigureCorrection, PatchCorrection, Correction
"""A file holds the first of these whose parts it has."""
_TENSORS = {
    "in_basis": "W1_basis",
    "w1": "W1",
    "b1": "b1",
    "w2": "W2",
    "out_basis": "W2_basis",
    "b2": "b2",
}


def save_model(model: Model, path: Path) -> None:
    tensors: dict[str, Reals] = {}
    label = {
        "format_version": FORMAT_VERSION,
        "sensor": asdict(model.sensor),
        "imaging": asdict(model.imaging),
        "sideways": model.sideways,
        "recipe": model.recipe,
        "scores": model.scores,
    }
    site, correction = model.site or SitePart(), model.correction
    if isinstance(correction, ChipCorrection):
        label["trusts_bearings"] = correction.trusts_bearings
    names = [name for name, *_ in correction.parts]
    networks = dict(zip(names, vars(correction).values(), strict=False))
    for part, network in (networks | {"site": site.network, "own_wall": site.own_wall}).items():
        if network:
            label[part] = {"activation": network.activation}
            tensors |= {f"{part}.{name}": getattr(network, key) for key, name in _TENSORS.items()}
    if site.equaliser:
        matrix, delay_m = site.equaliser
        label["lens"] = {"delay_m": delay_m}
        tensors["lens.matrix"] = np.stack([matrix.real, matrix.imag])
    if model.distribution:
        tensors |= {f"familiar.{name}": value for name, value in vars(model.distribution).items()}
    tensors = {name: np.ascontiguousarray(value, np.float32) for name, value in tensors.items()}
    label["crc32"] = _crc32(label, tensors)
    with replacing(path, MODEL, mode=0o644) as file:
        file.write(safetensors.numpy.save(tensors, {"twlive": json.dumps(label)}))


def load_model(name: str, of_any_shape: bool = False) -> Model:
    """`name` is a path, or one of `BUILT_IN`. Only a plain model can be for other images."""
    model = _built_in(name) if name in BUILT_IN else _read(Path(name))
    if not of_any_shape and (shape := _image_shape(model.recipe)) != IMAGE_SHAPE:
        raise UserError(
            f"{name} is for images of {shape}, and twlive's own are {IMAGE_SHAPE}. "
            "`twlive-train export` gives its weights."
        )
    return model


def _image_shape(recipe: dict[str, Any]) -> tuple[int, int]:
    rows, columns = recipe.get("image_shape", IMAGE_SHAPE)
    return int(rows), int(columns)


@cache
def _built_in(name: str) -> Model:
    return _read(MODELS / f"{name}.safetensors")


def _read(path: Path) -> Model:
    if not path.is_file():
        raise UserError(
            f"the model {path} does not exist. Name a file from `twlive-train fit`, or "
            f"{' or '.join(BUILT_IN)}."
        )
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over {MAX_BYTES >> 20} MiB, so it is no model. Name another.")
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    try:
        with safetensors.safe_open(path, "numpy") as stored:
            if "twlive" not in (metadata := stored.metadata() or {}):
                raise UserError(
                    f"{path} is a safetensors file, but no twlive model. Name one from "
                    f"`twlive-train fit`, or {' or '.join(BUILT_IN)}."
                )
            label = json.loads(metadata["twlive"])
            if label["format_version"] not in range(1, FORMAT_VERSION + 1):
                raise UserError(
                    f"{path} is a model of format {label['format_version']!r}, and this twlive "
                    f"reads formats 1 to {FORMAT_VERSION}. Upgrade twlive."
                )
            tensors = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
        model = _assemble(label, tensors)
        if "crc32" in label and label.pop("crc32") != _crc32(label, tensors):
            raise ValueError("wrong checksum")
    except (
        safetensors.SafetensorError,
        LookupError,
        TypeError,
        ValueError,
        OverflowError,
        RecursionError,
    ) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise UserError(
            f"{path} is not a whole twlive model ({cause}). "
            "Copy it again, or make one with `twlive-train fit`."
        ) from error
    kind = "paper" if "plain" in label else "site" if model.site else "general"
    return replace(model, id=f"{kind}-{digest[:8]}")


def _crc32(label: dict[str, Any], tensors: dict[str, Reals]) -> int:
    crc32 = zlib.crc32(json.dumps(label).encode())
    for name in sorted(tensors):
        crc32 = zlib.crc32(tensors[name].data, crc32)
    return crc32


def _assemble(label: dict[str, Any], tensors: dict[str, Reals]) -> Model:
    def tensor(name: str, *shape: int) -> Reals:
        value = np.ascontiguousarray(tensors[name], np.float32)
        if (shape and value.shape != shape) or not np.isfinite(value).all():
            raise ValueError(f"{name} has the wrong shape or holds NaN")
        return value

    def network(part: str, *ends: int) -> Perceptron:
        weights = {key: tensor(f"{part}.{name}") for key, name in _TENSORS.items()}
        found = Perceptron(label[part]["activation"], **weights)
        is_known = found.activation in get_args(Activation)
        if not is_known or (found.inputs, len(found.b2)) != ends:
            raise ValueError(f"the {part} network is of an unknown kind")
        return found

    kind = next(each for each in _CORRECTIONS if all(name in label for name, *_ in each.parts))
    pixels = math.prod(_image_shape(dict(label["recipe"])))
    parts = (("plain", pixels, pixels),) if kind is PlainCorrection else kind.parts
    networks: list[Any] = [network(*part) for part in parts]
    correction = kind(*networks)
    if isinstance(correction, ChipCorrection):
        correction = replace(correction, trusts_bearings=bool(label.get("trusts_bearings")))
    equaliser = distribution = None
    if stored := label.get("lens"):
        real, imag = tensor("lens.matrix", 2, 40, 40)
        equaliser = Equaliser(real + 1j * imag, float(stored["delay_m"]))
    own = network("site", IMAGE_PIXELS, IMAGE_PIXELS) if "site" in label else None
    own_wall = network("own_wall", FEATURES, 1) if "own_wall" in label else None
    if "familiar.centre" in tensors:
        centre = tensor("familiar.centre", SCENE)
        distribution = Distribution(centre, tensor("familiar.whitening", SCENE, SCENE))
    pairs = tuple((int(tx), int(rx)) for tx, rx in label["sensor"]["pairs"])
    return Model(
        SensorDescription(**{**label["sensor"], "pairs": pairs}),
        ImagingSettings(**label["imaging"]),
        bool(label["sideways"]),
        correction,
        SitePart(equaliser, own, own_wall) if equaliser or own else None,
        distribution,
        dict(label["recipe"]),
        dict(label["scores"]),
    )
