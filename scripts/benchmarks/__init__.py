"""The contenders. Each sets itself up, and returns the work to time, which returns how much it did."""
