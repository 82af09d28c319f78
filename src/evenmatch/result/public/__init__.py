"""A result fit to publish."""
