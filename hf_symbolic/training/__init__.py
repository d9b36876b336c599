"""Recipes, callbacks, the run folder, and fitting on the stock Trainer."""
