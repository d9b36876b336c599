"""Moved to `analysis`."""

from ..analysis.spans import SHORTEST as SHORTEST
