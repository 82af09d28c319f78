"""The sections that help to decide: threshold advice, projections, and threshold-free accuracy."""
