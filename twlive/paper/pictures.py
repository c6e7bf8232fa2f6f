"""The paper's maps of the field, and its curves against the network's size."""

import numpy as np
from matplotlib.figure import Figure

from twlive.paper.pairs import fields
from twlive.paper.report import Row
from twlive.simulation.fdtd.room import WALLS, Domain

_SWEPT = {
    "nmse": "NMSE",
    "ssim": "SSIM",
    "training_s": "training time (s)",
    "inference_ms": "inference time (ms)",
}


def field_maps(domain: Domain) -> Figure:
    """The mean field of the element nearest the middle, and its standard deviation."""
    figure = Figure(figsize=(8, 7.5), layout="constrained")
    axes = figure.subplots(2, 1 + len(WALLS), sharex=True, sharey=True)
    grid = domain.kept
    extent = grid.x_m[0], grid.x_m[-1], grid.z_m[0], grid.z_m[-1]
    for column, wall in enumerate([None, *WALLS]):
        axes[0, column].set_title((wall or "free space").replace("_", " "))
        axes[1, column].set_xlabel("x (m)")
        for layer, field in enumerate(fields(domain, wall)[:, 4]):
            level_db = 20 * np.log10(np.maximum(np.abs(field), 1e-9))
            panel = axes[layer, column]
            shown = panel.imshow(level_db, origin="lower", extent=extent, clim=(-65, -25))
    axes[0, 0].set_ylabel("mean\nz (m)")
    axes[1, 0].set_axis_off()
    axes[1, 1].set_ylabel("standard deviation")
    figure.colorbar(shown, ax=axes, label="transfer function at 7.5 GHz (dB)", shrink=0.6)
    return figure


def sweeps(rows: list[Row]) -> Figure:
    figure = Figure(figsize=(12, 5), layout="constrained")
    axes = figure.subplots(2, len(_SWEPT), sharex=True)
    for panels, images in zip(axes, ("walking", "standing"), strict=True):
        for panel, (name, label) in zip(panels, _SWEPT.items(), strict=True):
            lines: dict[str, list[tuple[int, float]]] = {}
            for row in rows:
                if row["images"] == images and row["dual"]:
                    lines.setdefault(row["activation"], []).append((row["hidden"], row[name]))
            for activation, points in lines.items():
                panel.plot(*np.transpose(points), marker="o", label=activation)
            panel.set_title(f"{images}: {label}")
    axes[0, 0].legend()
    figure.supxlabel("hidden nodes")
    return figure
