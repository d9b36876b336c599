"""Chord names and typed chord charts."""
