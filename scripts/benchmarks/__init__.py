"""Benchmarks. In `peers`, each contender sets itself up and returns the work to time."""
