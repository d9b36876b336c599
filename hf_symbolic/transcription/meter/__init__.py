"""Finding the beats and bar lines of played music."""
