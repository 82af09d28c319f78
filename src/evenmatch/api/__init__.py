"""Internal: the public calls, which `evenmatch` exports, and what they share."""
