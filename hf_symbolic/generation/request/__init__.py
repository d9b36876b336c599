"""What is asked of a model, and how that becomes constraints."""
