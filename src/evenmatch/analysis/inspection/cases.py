"""The form in which the cases behind one system's errors are handed to `inspect`.

A *case* is a person, a sample or a pair of people, with its trials and errors. A *subject* is a person, known here by
their number in the `Population`. A *suspect* is a likely error of ground truth (see `result.suspects`).
"""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl


class Cases(NamedTuple):
    """The cases of one system. Each frame has one row for each key, in any order, and may have no columns if empty.

    All three have `trials`, `errors` and `suspect`. They may also have the trials and errors of each kind, such as
    `mated_trials` and `false_non_matches`.
    """

    people: pl.DataFrame
    """The key is `subject`."""
    samples: pl.DataFrame
    """The key is `subject` and `sample`, which is an id. `other` is the subject whom a suspect sample scores like."""
    pairs: pl.DataFrame
    """The key is `subject` and `other`. `mean_score` is on the system's own scale. `subject_sample` and `other_sample`
    may give the ids of the two samples that scored most alike. Here and in `samples`, `other_id` names an `other`
    who is only in a gallery, and so is not in the population."""
    notes: Sequence[str] = ()
    """Sentences, without ids, that say what is missing and why."""
