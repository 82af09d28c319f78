"""Internal: the tables of a result and their JSON form."""
