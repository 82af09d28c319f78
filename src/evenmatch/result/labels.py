"""Fixed texts that stand in a result's tables."""

MISSING = "(missing)"
"""The group of people without a value."""
SUPPRESSED = "(suppressed)"
"""In a public edition, in place of a name that is left out."""
TREATMENT = "This system sets its threshold by demographic group, which is differential treatment (7.4.5)."
NOT_LOST = ("used", "presentation_attack", "repeated")
"""The ledger's reasons that lose nothing: attacks have a rate of their own, and a repeated row says nothing new."""
