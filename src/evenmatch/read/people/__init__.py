"""Internal: who the people are, and their groups."""
