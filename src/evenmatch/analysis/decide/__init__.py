"""What helps to decide: threshold-free accuracy, threshold advice, and projections to a deployment."""
