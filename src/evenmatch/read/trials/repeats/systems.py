"""The signs that one table holds the results of several systems, such as two versions of a model.

Such systems were run on the same trials. Where both samples of a trial are named, that is enough, since one system
gives a pair of samples one score. Where only people are named, a later session has the same pairs too, so the scores
must show more. Each function takes listings (see `listings.py`) that have scores, in the order of the input.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import polars as pl

from evenmatch._arrays import Floats
from evenmatch.read.trials.model import MATED, NON_MATED
from evenmatch.read.trials.repeats.listings import EVENT, count_distinct
from evenmatch.read.trials.repeats.signs import names_its_moment

_FEWEST_ROWS = 20
_MOST_FILE_PAIRS = 10
_MOST_STACKED = 8
"""The most systems that are looked for one below the other in a file that names no samples."""
_TIMES_LARGER = 10
"""Mated scores that are this many times as large as another file's are on another scale."""


def evidence_of_systems(listings: pl.DataFrame) -> str | None:
    """Return the sentences that say why a table seems to hold several systems, or None if it does not."""
    if len(listings) < 2 * _FEWEST_ROWS:
        return None
    if listings["file"].n_unique() == 1:
        return _evidence_of_same_trials(listings)
    return _evidence_of_directions(listings) or _evidence_of_same_trials(listings) or _evidence_of_scales(listings)


def _evidence_of_same_trials(listings: pl.DataFrame) -> str | None:
    """Return the evidence that two files, or two layers of one, are different results on the same trials, or None."""
    if count_distinct(listings, ["kind", "trial"]) > len(listings) - _FEWEST_ROWS:
        return None
    # A time that is the same throughout each file is that of a run, and tells no trials apart.
    file_count = listings["file"].n_unique()
    has_own_times = count_distinct(listings, ["file", "time"]) > _MOST_STACKED * file_count
    event = [column for column in EVENT if column != "time" or has_own_times]
    names_samples = _names_samples(listings)
    # The two orders of a pair are different trials where a file lists both. Otherwise each file has just chosen one.
    in_file = ["file", *event]
    lists_one_order = count_distinct(listings, in_file) > 0.9 * count_distinct(listings, [*in_file, "order"])
    listings = listings.with_columns(event=listings.select(*event, "order").hash_rows())
    if names_samples and lists_one_order and file_count > 1:
        listings = listings.with_columns(orders=pl.n_unique("order").over(in_file))
        has_both_orders = pl.max("orders").over(event) > 1
        listings = listings.with_columns(
            event=pl.when(has_both_orders).then("event").otherwise(pl.struct(event).hash())
        )
    if listings["event"].n_unique() > len(listings) - _FEWEST_ROWS:
        return None
    are_identified = names_samples or listings.select(names_its_moment(listings).mean()).item() > 0.5
    files = {str(name): rows for (name,), rows in listings.partition_by("file", as_dict=True).items()}

    for first, second in _files_that_overlap(listings):
        reason = _why_two_systems(files[first], files[second], are_identified)
        if reason:
            return f"{first} and {second} hold the same trials, {reason}"
    for name in sorted(files, key=lambda name: -len(files[name]))[:_MOST_FILE_PAIRS]:
        for earlier, later, is_interleaved in _layers(files[name], names_samples):
            reason = _why_two_systems(earlier, later, names_samples, is_interleaved)
            if reason:
                return f"{name} lists the same trials more than once, {reason}"
    return None


def _names_samples(listings: pl.DataFrame) -> bool:
    """Return whether both sides have sample ids that name one sample, unlike "1" or "selfie", which everyone has."""
    if listings["probe_sample"].has_nulls():
        return False
    return listings["probe_sample"].n_unique() > count_distinct(listings, ["probe", "probe_sample"]) / 2


def _files_that_overlap(listings: pl.DataFrame) -> list[tuple[str, str]]:
    """Return the few pairs of files that share the most events. Each file is paired with the last to have an event."""
    if listings["file"].n_unique() == 1:
        return []
    events = listings.unique(["event", "file"], keep="first", maintain_order=True)
    pairs = events.select(earlier=pl.col("file").shift().over("event"), later="file").drop_nulls()
    counted = pairs.group_by("earlier", "later").len().sort("len", "earlier", "later", descending=[True, False, False])
    return [(earlier, later) for earlier, later, _ in counted.head(_MOST_FILE_PAIRS).iter_rows()]


def _layers(listings: pl.DataFrame, names_samples: bool) -> Iterator[tuple[pl.DataFrame, pl.DataFrame, bool]]:
    """Yield ways of cutting two layers with the same events out of one file, and whether their rows alternate.

    With named samples, at least half the events must be listed again. Without them, the order of the events must
    repeat exactly, either as a whole or row by row.
    """
    if names_samples:
        counts = listings["event"].unique_counts().to_numpy()
        if np.mean(counts > 1) >= 0.5:
            turn = pl.int_range(pl.len()).over("event")
            yield listings.filter(turn == 0), listings.filter(turn == 1), False
        return
    events = listings["event"].to_numpy()
    for layers in range(2, _MOST_STACKED + 1):
        if len(events) % layers:
            continue
        size = len(events) // layers
        if (events.reshape(layers, size) == events[:size]).all():
            for start, next_start in pairwise(range(0, len(events), size)):
                yield listings.slice(start, size), listings.slice(next_start, size), False
        elif (events.reshape(size, layers) == events[::layers, None]).all():
            yield listings.gather_every(layers), listings.gather_every(layers, offset=1), True


def _why_two_systems(
    first: pl.DataFrame, second: pl.DataFrame, are_identified: bool, is_interleaved: bool = False
) -> str | None:
    """Return why two sets of listings seem to be two systems' results on the same trials, or None if they do not.

    `are_identified` says that an event is one pair of samples, or one moment.
    """
    turn = pl.int_range(pl.len()).over("event")
    pairs = first.with_columns(turn=turn).join(
        second.select("event", other="score", other_result="result", turn=turn),
        ["event", "turn"],
        maintain_order="left",
    )
    differing = len(pairs.filter(pl.col("result") != pl.col("other_result")))
    if len(pairs) < _FEWEST_ROWS or not differing:
        return None
    example = pairs.filter(pl.col("result") != pl.col("other_result")).row(0, named=True)
    counts = (
        f"with different results in {differing:,} of the {len(pairs):,} that were checked, such as "
        f"{example['score']:g} and {example['other']:g}."
    )
    # Folds that were drawn from the same samples share many mated pairs, and few others.
    kind = NON_MATED if all((rows["kind"] == NON_MATED).any() for rows in (first, second)) else MATED
    shared, *sizes = (len(rows.filter(kind=kind)) for rows in (pairs, first, second))
    if are_identified:
        return counts if shared >= min(sizes) / 2 > 0 else None
    if shared < max(_FEWEST_ROWS, 0.9 * max(sizes)):
        return None

    of_kind = pairs.filter(kind=kind)
    # A session may well lower the mated scores, but moves those of impostors little.
    if _distance(of_kind["score"].to_numpy(), of_kind["other"].to_numpy()) > (0.5 if kind == NON_MATED else 0.9):
        return f"{counts} Their scores lie in different ranges."
    if is_interleaved or not first["event"].equals(second["event"]):
        return None
    # Results that are mostly equal, as saturated scores are, agree from row to row whatever their source.
    if 2 * differing > len(pairs) and _rise_together(pairs):
        return f"{counts} Their scores rise and fall together from row to row."
    return None


def _distance(first: Floats, second: Floats) -> float:
    """Return the Kolmogorov-Smirnov distance of two equally large samples, less what chance could give."""
    points = np.concatenate((first, second))
    below_first, below_second = (np.searchsorted(np.sort(scores), points, side="right") for scores in (first, second))
    distance = float(np.abs(below_first - below_second).max()) / len(first)
    return distance if distance > 3 / math.sqrt(len(first)) else 0.0


def _rise_together(pairs: pl.DataFrame) -> bool:
    """Return whether the two scores of each row agree by more than having the same people explains."""
    ranks = pairs.select("kind", "event", pl.col("score", "other").rank().over("kind"))
    by_kind = ranks.group_by("kind").agg(pl.corr("score", "other").fill_nan(0))["score"]
    if (by_kind > 0.95).all():
        return True
    # Rows that were sorted by score would agree within each pair of people, whatever their source.
    is_sorted = [(pl.col("score").diff().over("event") * sign >= 0).all() for sign in (1, -1)]
    freedom = len(ranks) - ranks["event"].n_unique()
    if freedom < _FEWEST_ROWS or any(ranks.select(check).item() for check in is_sorted):
        return False
    residuals = ranks.select(pl.col("score", "other") - pl.col("score", "other").mean().over("event"))
    correlation = residuals.select(pl.corr("score", "other").fill_nan(0)).item()
    return bool(correlation > max(0.4, 4 / math.sqrt(freedom)))


def _evidence_of_directions(listings: pl.DataFrame) -> str | None:
    """Return the evidence that mated scores are the higher ones in one file and the lower in another, or None."""
    score, is_mated = pl.col("score"), pl.col("kind") == MATED
    files = listings.group_by("file", maintain_order=True).agg(
        people=pl.col("probe").filter(is_mated).n_unique(),
        mated=is_mated.sum().cast(pl.Float64),
        non_mated=(~is_mated).sum().cast(pl.Float64),
        mated_rank=score.rank().filter(is_mated).mean(),
        mated_median=score.filter(is_mated).median(),
        non_mated_median=score.filter(~is_mated).median(),
    )
    # The lead is the AUC less a half. Its standard error is as in the Mann-Whitney test, with one mated score a person.
    people, non_mated = pl.col("people"), pl.col("non_mated")
    lead = (pl.col("mated_rank") - (pl.col("mated") + 1) / 2) / non_mated - 0.5
    standard_error = ((people + non_mated + 1) / (12 * people * non_mated)).sqrt()
    clear = files.filter(people > 0, non_mated > 0).filter(lead.abs() > 4 * standard_error, lead.abs() > 0.2)
    higher, lower = clear.filter(lead > 0), clear.filter(lead < 0)
    if higher.is_empty() or lower.is_empty():
        return None
    return (
        f"{higher['file'][0]} seems to hold similarities, and {lower['file'][0]} distances. The typical mated and "
        f"non-mated scores are {higher['mated_median'][0]:g} and {higher['non_mated_median'][0]:g} in the first, but "
        f"{lower['mated_median'][0]:g} and {lower['non_mated_median'][0]:g} in the second."
    )


def _evidence_of_scales(listings: pl.DataFrame) -> str | None:
    """Return the evidence that two files have scores on different scales, such as 0 to 1 and 0 to 100, or None."""
    size = pl.col("score").abs()
    by_file = listings.filter(kind=MATED).group_by("file", maintain_order=True)
    files = by_file.agg(rows=pl.len(), typical=size.median(), largest=size.max()).filter(pl.col("rows") >= _FEWEST_ROWS)
    # A file of nothing but rejections has small scores too, but they are not gathered in the upper part of their range.
    small = files.filter(pl.col("typical") > pl.col("largest") / 2, pl.col("largest") <= 2).sort("largest").head(1)
    large = files.sort("typical").tail(1)
    if small.is_empty() or large["typical"][0] <= max(_TIMES_LARGER * small["largest"][0], _TIMES_LARGER):
        return None
    return (
        f"{small['file'][0]} and {large['file'][0]} have scores on different scales: the typical mated score is "
        f"{small['typical'][0]:g} in one and {large['typical'][0]:g} in the other."
    )
