"""Internal: tables of published error rates, which `compare` reads in place of trials."""
