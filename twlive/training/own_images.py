"""The paper's experiment on a user's own pairs of images: a model, a table and a picture."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from twlive.errors import UserError
from twlive.files.named_arrays import read_images
from twlive.support.arrays import Reals
from twlive.support.atomic import check_output, replacing
from twlive.support.kinds import Kind
from twlive.training.autoencoder import Autoencoder, as_pairs
from twlive.training.controls import Controls
from twlive.training.metrics import nmse, to_peak
from twlive.training.report import PLOT, markdown_table, save_figure

log = logging.getLogger(__name__)

_STRETCHES, _HELD_EVERY = 20, 5
"""Neighbouring pairs are often alike, so whole stretches are held out: every fifth of twenty."""
_LOSS = Kind.starting("a loss curve", b"iteration,objective\n")


def run_experiment(wall_file: Path, clear_file: Path, options: dict[str, Any], output: Path) -> str:
    """Fit, write the model with its loss curve and picture beside it, and return the table."""
    curve, picture = output.with_suffix(".loss.csv"), output.with_suffix(".loss.png")
    check_output(curve, _LOSS)
    check_output(picture, PLOT)
    wall, clear = as_pairs(read_images(wall_file), read_images(clear_file))
    if len(wall) < _HELD_EVERY:
        raise UserError(f"{len(wall)} pairs are too few to hold some out. Give 5 or more.")
    log.info("%d pairs of %d×%d", *wall.shape)
    stretches = np.arange(len(wall)) * min(_STRETCHES, len(wall)) // len(wall)
    held = stretches % _HELD_EVERY == _HELD_EVERY - 1
    fitted, wall, clear = (wall[~held], clear[~held]), wall[held], clear[held]
    network = Autoencoder(**options).fit(*fitted)
    after = network.predict(wall)
    with threadpool_limits(1):
        scores = Controls(*fitted, stretches[~held]).scores(wall, clear, after=after)
    rows = [[name, *(f"{each[name]:.4f}" for each in scores.values())] for name in scores["nmse"]]
    network.save(output)
    with replacing(curve, _LOSS, mode=0o644) as file:
        points = list(enumerate(network.loss_curve_))
        np.savetxt(file, points, "%d,%.6g", header="iteration,objective", comments="")
    median = np.argsort(nmse(after, clear))[len(clear) // 2]
    shown = {"wall": wall[median], "clean": after[median], "clear": clear[median]}
    save_figure(_draw(network.loss_curve_, shown), picture)
    log.info("Wrote %s, %s and %s", output, curve, picture)
    return markdown_table([[f"{len(clear)} held-out pairs", "NMSE", "SSIM"], *rows])


def _draw(loss_curve: list[float], images: dict[str, Reals]) -> Figure:
    figure = Figure(figsize=(12, 3.2), layout="constrained")
    loss, *panels = figure.subplots(1, 1 + len(images))
    loss.plot(loss_curve)
    loss.set(xlabel="iteration", ylabel="objective")
    for panel, (name, image) in zip(panels, images.items(), strict=True):
        panel.imshow(to_peak(image), "inferno", vmin=0, vmax=1, aspect="auto")
        panel.set_title(f"median held-out pair: {name}")
    return figure
