"""How likely a model finds melodies, as a whole and note by note."""
