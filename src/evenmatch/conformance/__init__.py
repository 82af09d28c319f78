"""Internal: the standard's requirements and the plan's criteria, judged against a result."""
