"""The optional libraries, which a program that only runs the daemon or subscribes does without."""

from importlib.util import find_spec
from typing import Literal

from twlive.errors import UserError

Extra = Literal["plots", "train", "detector", "mqtt", "foxglove"]

MODULES: dict[Extra, tuple[str, ...]] = {
    "plots": ("matplotlib", "PIL"),
    "train": ("matplotlib", "PIL", "skimage"),
    "detector": ("jax", "optax"),
    "mqtt": ("paho",),
    "foxglove": ("foxglove",),
}


def require(extra: Extra, job: str) -> None:
    """Call it before any long work. `job` starts a sentence, as in "Exporting pictures"."""
    if not all(map(find_spec, MODULES[extra])):
        raise UserError(
            f"{job} needs twlive[{extra}], an extra that is not installed. In twlive's source "
            f"folder, run `pip install '.[{extra}]'`."
        )
