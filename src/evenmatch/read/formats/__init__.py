"""Internal: bytes to a table, whatever it holds."""
