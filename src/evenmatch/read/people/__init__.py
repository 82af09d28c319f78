"""Internal: the numbered people of a study, their groups, and whom a row of a table names."""
