"""Internal: what a plan may say, as immutable pydantic classes."""
