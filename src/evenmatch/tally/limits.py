"""The sizes that bound the memory of a pass, which is one reading of all the trials."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """The most of each thing that is kept. Tests lower them, so that a small study is handled like a huge one."""

    pilot_rows: int = 1_000_000
    """The most mated scores, and the most non-mated ones, in the pilot: the sample that is drawn beforehand to place
    the histograms' edges. An input with no more rows than this is read once and held in memory."""
    tail_rows: int = 8_000_000
    """The most low-scoring mated trials, and the most high-scoring other trials, that the first pass keeps in memory.
    Errors at other thresholds are counted from those. If there are more, that takes a further pass."""
    dense_cells: int = 1 << 27
    """The most cells in a counter that is an array. A larger counter lists only the keys that occur."""
    exact_pairs: int = 2_000_000
    """About the most ordered pairs of people whose non-mated trials are counted pair by pair, for FMR's variance."""
    sampled_pairs: int = 250_000
    """The most pairs in the sample that is counted instead, where there are more than `exact_pairs`."""
    error_pairs: int = 10_000_000
    """The most pairs with a false match that are listed. Without the list, an interval is a little wider."""
    distinct_scores: int = 2_000_000
    """The most distinct scores that are held at a time in the search for the threshold that gives a target FMR."""
    fine_bins: int = 8192
    """The most bins in the histogram of mated scores, and in that of non-mated scores."""
    levels: int = 2000
    """The most combinations of conditions, such as site and device, that rates are broken down by."""
    listed_cases: int = 3_000_000
    """The most samples, and the most pairs of people, that `inspect` lists for one system."""
