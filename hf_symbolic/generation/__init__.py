"""Running a model: requests, constraints, decoding and editing."""
