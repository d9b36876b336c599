"""Files that ship with the package: the ready models, the metrics and the cards."""

import os
from pathlib import Path

from .errors import UserError

_PACKAGE = Path(__file__).parent
# Metrics and cards sit beside the package in a checkout, and inside it in a wheel.
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent
CARDS = _ROOT / "model_cards"
CARD_TEMPLATES = CARDS / "templates"
METRICS = ("oa", "sld", "melody_scores")
READY_MODELS = {name: _PACKAGE / "ready" / name for name in ("base", "listener")}


def ready_name(model: str | os.PathLike[str]) -> str | None:
    """Which ready model is meant, by its name or its folder, or None. A path that exists wins over a name.

    >>> ready_name("base"), ready_name(READY_MODELS["listener"]), ready_name("runs/base")
    ('base', 'listener', None)
    """
    path = Path(model)
    is_meant = path == READY_MODELS.get(path.name) or (os.fspath(model) in READY_MODELS and not path.exists())
    return path.name if is_meant else None


def metric_path(name: str) -> str:
    """What to give `evaluate.load` for "oa", "sld" or "melody_scores"."""
    if name not in METRICS:
        raise UserError(f"unknown metric {name!r}: choose from {', '.join(METRICS)}")
    return str(_ROOT / "metrics" / name)
