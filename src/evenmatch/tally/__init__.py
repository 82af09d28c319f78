"""Internal: batches of trials folded into counts that add."""
