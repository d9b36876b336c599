"""Chord tokens, which can be added to any encoding."""
