"""Internal: tallies and statistics to result rows, one module per kind of evaluation."""
