"""Sizing a study."""
