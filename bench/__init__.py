"""Benchmarks: one module for each row, each run by `make bench`."""
