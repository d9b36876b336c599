"""Scores for melodies and embeddings, in NumPy and SciPy alone."""
