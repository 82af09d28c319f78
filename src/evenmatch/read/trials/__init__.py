"""Internal: tables of 1:1 comparisons as batches of trials, and what the readers of other inputs share with them."""
