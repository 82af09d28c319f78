"""The sizes that bound a tally's memory. Past each, another way is taken."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    pilot_rows: int = 1_000_000
    """The scores in the pilot sample. An input with no more is read once, and held."""
    tail_rows: int = 8_000_000
    """The trials of each kind that are kept because a threshold of interest may make them errors."""
    dense_cells: int = 1 << 27
    """The size of a counter that is an array. A larger one lists the keys that occur."""
    exact_pairs: int = 2_000_000
    """The pairs of people whose trials are counted one by one."""
    sampled_pairs: int = 250_000
    """The sample that stands in for more of them."""
    error_pairs: int = 10_000_000
    """The pairs with a false match that are listed. Without the list an interval is a little wider."""
    distinct_scores: int = 2_000_000
    """The scores near a target threshold that are told apart in one pass."""
    fine_bins: int = 8192
    """The bins of each kind of score."""
    levels: int = 2000
    """The combinations of conditions that rates are broken down by."""
