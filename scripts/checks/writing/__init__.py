"""Checks on what is written: other programs read it alike, and tokens give it back."""
