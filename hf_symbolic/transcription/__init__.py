"""From played notes to written ones: the melody track, the grid, bar lines and lengths. Only here is rhythm guessed."""
