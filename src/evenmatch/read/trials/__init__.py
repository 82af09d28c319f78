"""Internal: tables of 1:1 comparisons as trials."""
