"""ABC: finding the tunes in a file, reading one, and writing one."""
