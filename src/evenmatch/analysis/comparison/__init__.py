"""Several systems compared with each other.

- `systems` compares the systems of one evaluation.
- `sources` compares systems that were measured elsewhere, and `published` turns their printed tables into rows.
- `fronts` sets each system's overall error rate against how evenly that rate falls on the groups.
- `paired` gives the intervals of gaps between systems that faced the same people.
- `refusing` takes back the leads that a system owes to refusing attempts.
- `aggregates` has the measures that merge FMR with FNMR, which lie outside ISO/IEC 19795-10.
"""
