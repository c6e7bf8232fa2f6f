"""See people through walls with a Walabot Pro. docs/python.md introduces these names.

They load when first used, so that a subscriber needs only NumPy, pyzmq and msgpack.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from twlive.api.run import process as process
    from twlive.api.signals import Pipeline as Pipeline
    from twlive.errors import BadFrameError as BadFrameError
    from twlive.errors import UserError as UserError
    from twlive.result import Result as Result
    from twlive.result import Target as Target
    from twlive.result import Track as Track
    from twlive.training.autoencoder import Autoencoder as Autoencoder

_HOMES = {
    "process": "api.run",
    "Pipeline": "api.signals",
    "Autoencoder": "training.autoencoder",
    "BadFrameError": "errors",
    "UserError": "errors",
    "Result": "result",
    "Target": "result",
    "Track": "result",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'twlive' has no attribute {name!r}")
    return getattr(import_module(f"twlive.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
