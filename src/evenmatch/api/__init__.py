"""Internal: the public calls, which `evenmatch` exports."""
