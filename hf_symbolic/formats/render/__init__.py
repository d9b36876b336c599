"""A melody to look at or listen to."""
