"""What a musician reads off a melody: its bars, beats, key, parts and repeats. Each is decided only here."""
