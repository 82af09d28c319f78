"""Internal: what each metric and measure is, and why a number can be missing. Code asks here, and compares no names."""
