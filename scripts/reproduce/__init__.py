"""What makes the published results and the shipped weights. Run one as `python -m scripts.reproduce.NAME`."""
