"""Which track of a file holds the melody, and that track's top line."""
