"""Training, evaluation, studies and benchmarks."""
