"""The correlation between the rates of groups that share people, as the groups of an age at capture do.

Someone who is hard to match at six tends to be hard to match at nine, so the two groups' rates err together, and the
gap between them is known better than it would be for different people. `Counts` holds each person's trials and errors,
and a person's *residual* is their errors less those expected at the group's rate.
"""

from collections.abc import Sequence

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.analysis.metric import Counts, Split
from evenmatch.analysis.pairing import GroupedSystem, paired_rates


def correlations_of_gaps(
    split: Split, pairs: Sequence[tuple[str, str]], labels: Sequence[str]
) -> dict[tuple[str, str | None], float]:
    """Return the correlation of the rates of each of some pairs of groups, by `(group, versus)`.

    Each group in `labels` also gets its correlation with the rest of the pool, under `(group, None)`. They are
    estimated just as that of two systems on the same people is (see `stats.paired`). Rates that share nobody have 0.
    """
    keys: list[tuple[str, str | None]] = [*pairs, *((label, None) for label in labels)]
    firsts = [split.groups[group] for group, _ in keys]
    seconds = [split.groups[versus] for _, versus in pairs]
    seconds += [_rest_of(split.pool, split.groups[label]) for label in labels]
    correlations = paired_rates(GroupedSystem.of(firsts), GroupedSystem.of(seconds)).correlation
    if split.pool.pairs is not None:
        # For trials of pairs that is only a lower bound, which is negative even where no person is shared.
        seen = np.array([residual_correlations(both)[0, 1] for both in zip(firsts, seconds, strict=True)])
        correlations = np.maximum(correlations, np.minimum(0.0, seen))
    return dict(zip(keys, correlations.tolist(), strict=True))


def residual_correlations(groups: Sequence[Counts]) -> Floats:
    """Return the matrix of the correlations between the people's residuals in each two of some groups."""
    from scipy.sparse import csr_array  # Imported here because it is slow to load.

    positions = np.repeat(np.arange(len(groups)), [len(group.subjects) for group in groups])
    subjects = np.concatenate([group.subjects for group in groups])
    scaled = []
    for group in groups:
        residuals = group.errors - group.total_errors / max(1, group.total_trials) * group.trials
        scaled.append(residuals / (np.linalg.norm(residuals) or 1.0))
    by_group = csr_array((np.concatenate(scaled), (positions, subjects)), shape=(len(groups), subjects.max() + 1))
    correlations: Floats = (by_group @ by_group.T).toarray()
    np.fill_diagonal(correlations, 1.0)
    return correlations


def _rest_of(whole: Counts, part: Counts) -> Counts:
    """Return each person's trials that are in `whole` and not in `part`, which is some of its trials.

    The sums over pairs stay those of `whole`. They are then too large, which only lowers the correlation.
    """
    trials, errors = whole.trials.copy(), whole.errors.copy()
    rows = np.searchsorted(whole.subjects, part.subjects)
    trials[rows] -= part.trials
    errors[rows] -= part.errors
    return Counts(whole.subjects, trials, errors, whole.pairs, lump=whole.lump).take(trials > 0)
