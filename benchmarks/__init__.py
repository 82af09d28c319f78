"""Whole-process wall time and peak memory against rivals. Run with `make bench`."""
