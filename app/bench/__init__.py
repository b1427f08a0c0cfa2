"""Benchmarks of the whole product, through the interfaces that people use."""
