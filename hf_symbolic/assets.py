"""Files that sit beside the package in a checkout, and inside it in a wheel."""

from pathlib import Path

from .errors import UserError

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent
CARD_TEMPLATES = _ROOT / "model_cards" / "templates"
METRICS = ("oa", "sld", "melody_scores")


def metric_path(name: str) -> str:
    """What to give `evaluate.load` for "oa", "sld" or "melody_scores"."""
    if name not in METRICS:
        raise UserError(f"unknown metric {name!r}: choose from {', '.join(METRICS)}")
    return str(_ROOT / "metrics" / name)
