"""Several systems compared: paired intervals, Pareto fronts and aggregates."""
