"""The report's sections, each built from a view of the result."""
