"""Where the weights that come with twlive are."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
MODELS = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parent / "models"
"""A wheel carries them inside the package. In a checkout they lie beside it."""
