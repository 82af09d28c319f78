"""Internal: what each metric and measure is, and why a number can be missing.

Other code asks an entry here for what it needs to know, as in `metric_entry(key).kind`, and does not compare names.
"""
