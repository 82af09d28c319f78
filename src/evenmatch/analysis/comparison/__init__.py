"""Several systems compared with each other.

`systems` is the entry point within an evaluation, and `sources` for figures that were measured elsewhere, whose
tables `published` turns into rows. `fronts` sets accuracy against evenness, `paired` gives intervals of gaps between
systems that faced the same people, and `aggregates` has the merged measures that lie outside the standard.
"""
