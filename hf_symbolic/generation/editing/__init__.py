"""Changing a given melody: rewriting, varying and harmonising."""
