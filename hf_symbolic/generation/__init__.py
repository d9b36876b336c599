"""Running a model: constraints, the sampler, likelihood and the pipeline."""
