"""Moved to `analysis`."""

from ..analysis.chord_keys import key_of_chords as key_of_chords
