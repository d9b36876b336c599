"""Checks of the package on real music. Run one as `python -m scripts.checks.NAME`."""
