"""Which interpreter, binding and library the SDK worker uses, and in what environment."""

import os
import shutil
import sys
from pathlib import Path

from twlive.config.sensor import WalabotConfig
from twlive.errors import UserError

_OUR_INTERPRETER_ONLY = ("PYTHONHOME", "PYTHONEXECUTABLE", "PYTHONPLATLIBDIR", "VIRTUAL_ENV")
_SEARCH_PATHS = ("PYTHONPATH", "LD_LIBRARY_PATH")


class Launch(WalabotConfig):
    """None means our own interpreter, and wherever the vendor's package put its files."""

    def model_post_init(self, context: object) -> None:
        if self.python is not None and not shutil.which(self.python):
            raise UserError(
                f"walabot.python is {self.python!r}, which is not a program. "
                "Name a Python interpreter, or leave the key out."
            )
        for key, path in (("library", self.library), ("binding", self.binding)):
            if path is not None and not path.is_file():
                raise UserError(
                    f"walabot.{key} is {path}, which is not a file. "
                    "Name the SDK's own, or leave the key out."
                )

    @property
    def interpreter(self) -> str:
        return self.python or sys.executable

    def environment(self) -> dict[str, str]:
        """Ours, less what would point another interpreter at our standard library or packages."""
        if self.interpreter == sys.executable:
            return dict(os.environ)
        theirs = {name: os.environ[name] for name in os.environ.keys() - _OUR_INTERPRETER_ONLY}
        for name in _SEARCH_PATHS:
            entries = theirs.pop(name, "").split(os.pathsep)
            if kept := [entry for entry in entries if entry and not _is_ours(Path(entry))]:
                theirs[name] = os.pathsep.join(kept)
        return theirs


def _is_ours(folder: Path) -> bool:
    """Whether `folder` is in our virtual environment or our standard library."""
    homes = [Path(os.__file__).parent, *([Path(sys.prefix)] * (sys.prefix != sys.base_prefix))]
    return any(folder.resolve().is_relative_to(home.resolve()) for home in homes)
