"""Moved to `analysis`."""

from ..analysis.keys import find_key as find_key
