"""Run the trials, and print each figure beside the stored one: `make score`."""

import importlib
import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated

import typer
from threadpoolctl import threadpool_limits

from tools.score import store
from tools.score.figures import Run
from twlive.training.report import markdown_table

QUICK_SHARE = 0.2


def trials(names: list[str]) -> list[str]:
    """In full, as `module.function`. A module's name stands for all of its trials."""
    modules = sorted(file.stem for file in Path(__file__).parents[1].glob("trials/*.py"))
    known = [
        f"{module}.{trial.__name__}"
        for module in modules
        for trial in getattr(importlib.import_module(f"tools.trials.{module}"), "TRIALS", ())
    ]
    if unknown := set(names) - {*known, *(trial.split(".")[0] for trial in known)}:
        raise typer.BadParameter(f"there is no trial {unknown.pop()}. There are {' '.join(known)}.")
    return [trial for trial in known if not names or {trial, trial.split(".")[0]} & set(names)]


def measure(name: str, run: Run) -> store.Table:
    module, function = name.split(".")
    trial = getattr(importlib.import_module(f"tools.trials.{module}"), function)
    with threadpool_limits(1):
        return {(row, column): figure for row, column, figure in trial(run)}


def compare(name: str, table: store.Table, stored: store.Table) -> int:
    """Print them side by side, and count the figures that are worse."""
    rows = [[name, "", "now", "stored", ""]]
    for cell, figure in table.items():
        is_worse = cell in stored and figure.is_worse_than(stored[cell])
        rows.append([*cell, str(figure), str(stored.get(cell, "")), "WORSE" if is_worse else ""])
    print(markdown_table(rows), end="\n\n", flush=True)
    return sum(row[-1] == "WORSE" for row in rows)


def main(
    names: Annotated[list[str] | None, typer.Argument(help="Modules, or module.trial.")] = None,
    share: Annotated[float, typer.Option(help="Of each trial's takes.")] = QUICK_SHARE,
    seed: Annotated[int, typer.Option(help="Added to every seed, to tune on other takes.")] = 0,
    save: Annotated[
        bool, typer.Option(help="Store the figures. The pages show all but the quick.")
    ] = False,
    jobs: Annotated[int, typer.Option(help="Trials at a time.")] = os.cpu_count() or 1,
) -> None:
    """The exit status is 1 if any figure is worse than the stored one, beyond its interval."""
    is_quick = share == QUICK_SHARE
    chosen, stored, worse = trials(names or []), store.load(is_quick), 0
    run = Run(share, seed, has_rivals=save and not is_quick)
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        tables = pool.map(partial(measure, run=run), chosen)
        for name, table in zip(chosen, tables, strict=True):
            worse += compare(name, table, stored[name])
            if save and table:
                store.save(name, table, is_quick)
    print(f"Figures that are worse beyond their interval: {worse}")
    raise typer.Exit(1 if worse else 0)


if __name__ == "__main__":
    typer.run(main)
