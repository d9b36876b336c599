"""MIDI: read and written with symusic."""
