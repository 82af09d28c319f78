"""The part of a report that compares systems."""
