"""Results as sentences and cards."""
