"""The public edition of a result, in which systems are blinded and small groups are suppressed.

`edition` makes it. It asks `disclosure` which groups may be shown, and `blinding` for the names to publish.
"""
