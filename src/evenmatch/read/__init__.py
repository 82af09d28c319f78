"""Internal: reading what users bring, so that every row is used or accounted for."""
