"""Internal: synthetic studies with known truth."""
