"""Finding music files, and opening them safely."""
