"""Regression on demographic variables (6.8)."""
