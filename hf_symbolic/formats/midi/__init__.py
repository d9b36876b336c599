"""MIDI: read with symusic, written with miditoolkit."""
