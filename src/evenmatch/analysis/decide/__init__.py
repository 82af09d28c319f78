"""What helps to decide: threshold-free accuracy, advice on the threshold, and projections to a deployment."""
