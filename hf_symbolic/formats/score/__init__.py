"""What the readers and writers of notation share: written bars, repeats and jumps."""
