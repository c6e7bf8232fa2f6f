"""The ADMM solver's time and memory by size, and a race against Adam on the same network.

Run `python -m tools.benchmarks.solver` on a quiet machine.
"""

import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from twlive.support.arrays import Reals
from twlive.training.admm import SolverSettings, fit_network
from twlive.training.general import PAPER, Curriculum
from twlive.training.lessons import SCENES_PER_SITE
from twlive.training.report import markdown_table
from twlive.training.subspace import principal_subspace

SIZES = (240, 2400, 50_000)
DISTINCT = 5000
RACE = replace(PAPER, hidden=500, activation="tanh", iterations=150, tolerance=0)


def timed_fit(wall: Reals, clear: Reals, pairs: int) -> list[str]:
    """In a process of its own. Past `DISTINCT`, images repeat, which costs the solver the same."""
    rows = np.arange(pairs) % len(wall)
    wall, clear = wall[rows], clear[rows]
    started = time.perf_counter()
    history = fit_network(wall, clear, replace(PAPER, iterations=60)).history
    spent_s = time.perf_counter() - started
    peak_kb = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    figures = spent_s, peak_kb / 1e6, (wall.nbytes + clear.nbytes) / 1e9
    return [str(pairs), str(len(history) - 1), *(f"{figure:.2f}" for figure in figures)]


def adam(
    x: Reals, y: Reals, settings: SolverSettings, rate: float, epochs: int
) -> tuple[float, float]:
    """Seconds, and the solver's own objective, with batches of 256 and a cosine schedule."""
    rng, started = np.random.default_rng(0), time.perf_counter()
    w1 = rng.standard_normal((x.shape[1], settings.hidden), np.float32) / 2
    weights: list[Reals] = [
        w1,
        np.zeros((settings.hidden, y.shape[1]), np.float32),
        np.zeros_like(y[0]),
    ]
    ridges = settings.ridge_in, settings.ridge_out, 0.0
    moments = [(np.zeros_like(w), np.zeros_like(w)) for w in weights]
    batches = np.concatenate(
        [rng.permutation(len(x))[: len(x) // 256 * 256] for _ in range(epochs)]
    )
    steps = len(batches) // 256
    for step, batch in enumerate(batches.reshape(-1, 256), start=1):
        hidden = np.tanh(x[batch] @ weights[0])
        miss = (hidden @ weights[1] + weights[2] - y[batch]) / 256
        back = miss @ weights[1].T * (1 - hidden**2)
        pace = rate * (1 + np.cos(np.pi * step / steps)) / 2
        pace *= (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        gradients = x[batch].T @ back, hidden.T @ miss, miss.sum(axis=0)
        # W1 is some fifty times as large as W2, and gets a step to match.
        for w, g, ridge, (m, v), size in zip(
            weights, gradients, ridges, moments, (20, 1, 1), strict=True
        ):
            g += ridge * w
            m += 0.1 * (g - m)
            v += 0.001 * (g * g - v)
            w -= float(size * pace) * m / (np.sqrt(v) + 1e-12)
    spent_s = time.perf_counter() - started
    error = ((np.tanh(x @ weights[0]) @ weights[1] + weights[2] - y) ** 2).sum() / len(x)
    return spent_s, float(
        error + sum(r * np.vdot(w, w) for r, w in zip(ridges, weights, strict=True))
    )


def race(wall: Reals, clear: Reals) -> str:
    x, y = (principal_subspace(side, RACE.input_rank).project(side) for side in (wall, clear))
    x, y = (side / np.sqrt((side**2).sum(axis=1).mean()) for side in (x, y))
    stamps_s, started = [], time.perf_counter()
    history = fit_network(
        x, y, RACE, lambda _: stamps_s.append(time.perf_counter() - started)
    ).history
    x = np.column_stack([x, np.ones(len(x), np.float32)])
    rows = [["Adam's epochs", "objective", "Adam, s", "ADMM to the same objective, s"]]
    for epochs in (5, 20, 80, 320):
        runs = [adam(x, y, RACE, rate, epochs) for rate in (3e-4, 1e-3, 3e-3)]
        spent_s, objective = min(runs, key=lambda run: run[1])
        reached = (
            f"{stamps_s[step.number]:.2f}" for step in history if step.objective <= objective
        )
        rows.append(
            [str(epochs), f"{objective:.4f}", f"{spent_s:.2f}", next(reached, "not reached")]
        )
    return markdown_table(rows)


def main() -> None:
    curriculum = Curriculum(DISTINCT, mix=("glass", "wood", "rough", "studs"))
    wall, clear = curriculum.image_pairs(range(DISTINCT // SCENES_PER_SITE)).swapaxes(0, 1)
    rows = [["pairs", "iterations", "seconds", "peak GB", "of which the images"]]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for pairs in SIZES:
            rows.append(pool.submit(timed_fit, wall[:pairs], clear[:pairs], pairs).result())
    print(markdown_table(rows), race(wall, clear), sep="\n\n")


if __name__ == "__main__":
    main()
