"""A melody as a musician would write it. Only here is it decided how music looks."""
