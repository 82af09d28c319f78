"""A group's scores in bins that mated and non-mated trials share, for threshold-free figures."""

from dataclasses import dataclass

from evenmatch._arrays import Floats, Ints


@dataclass(frozen=True)
class Binned:
    """One group's scores of one kind, where higher is more alike. Bin k holds those that reach exactly k edges."""

    edges: Floats
    """Some thousands, closer together in the tails. A score with many ties has a bin to itself."""
    counts: Ints
    means: Floats
    """Each bin's mean score. An empty bin has its lower edge."""
    coarse_edges: Floats
    """Some 150 of the edges."""
    folds: Ints
    """Counts by fold of people and coarse bin. A non-mated trial is in the folds of both of its people."""
    failed: Ints
    """By fold likewise, the failed comparisons that count as non-matches. They are in no bin."""
