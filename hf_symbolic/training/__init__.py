"""From a corpus and a recipe to a run folder, on the stock Trainer."""
