"""Internal: one document built from a result, and its renderers."""
