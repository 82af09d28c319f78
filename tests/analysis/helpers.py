"""Small synthetic studies, and plain loops that count them."""

import math
from collections import Counter
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal
from scipy import stats

from evenmatch import Result
from evenmatch.analysis.pipeline import analyse
from evenmatch.analysis.study import Study
from evenmatch.conformance.criteria import criteria_rows
from evenmatch.plan.load import parse_plan
from evenmatch.read.demographics.subjects import read_population
from evenmatch.read.inputs import Inputs
from evenmatch.result.model import Provenance, Results, row_types
from evenmatch.tally.limits import Limits
from evenmatch.tally.runner import LocalRunner

BY = ["sex", "site", "sex+site"]
QUICK = ["scores", "sweep", "robustness"]


def study(seed, people=24, rows=600, digits=3, failed=0.0, gap=0.0):
    """Trials and subjects. Fewer digits give more ties, and `gap` lowers the mated scores of sex F."""
    rng = np.random.default_rng(seed)
    ids = np.array([f"s{index:04}" for index in range(people)])
    sex, site = np.resize(["F", "M"], people), rng.choice(["a", "b", "c"], people)
    probe = rng.integers(people, size=rows)
    reference = np.where(rng.random(rows) < 0.3, probe, rng.integers(people, size=rows))
    own = rng.normal(0, 0.4, people)
    mated_lift = np.where(probe == reference, 2.5 - gap * (sex[probe] == "F"), 0)
    score = np.round(rng.normal(size=rows) + (own[probe] + own[reference]) / 2 + mated_lift, digits)
    score[rng.random(rows) < failed] = np.nan
    trials = pl.DataFrame({"probe_subject": ids[probe], "reference_subject": ids[reference], "score": score})
    return trials, pl.DataFrame({"subject": ids, "sex": sex, "site": site})


def plan_for(folder, trials, subjects, threshold, files=1, comparisons=None, analysis=None, **more):
    """A plan as a mapping, with the trials spread over some Parquet files."""
    folder.mkdir(exist_ok=True)
    subjects.write_parquet(folder / "subjects.parquet")
    for index, part in enumerate(trials.iter_slices(-(-len(trials) // files))):
        part.write_parquet(folder / f"scores-{index:02}.parquet")
    return {
        "format": 1,
        "subjects": {"path": str(folder / "subjects.parquet")},
        "variables": {"sex": {}, "site": {}},
        "intersections": [{"of": ["sex", "site"]}],
        "analysis": {"min_subjects": 3} | (analysis or {}),
        "systems": {"a": {"comparisons": {"path": str(folder / "scores-*.parquet")} | (comparisons or {})}},
        **({"threshold": threshold} if threshold else {}),
        **more,
    }


def analysed(plan, passes=None, **limits):
    """The tables of a plan under small limits, which make a small study take the ways of a huge one.

    The label of each pass over the input is added to `passes`.
    """

    @contextmanager
    def progress(label, rows):
        if passes is not None and label not in ("Sampling", "Counting errors"):
            passes.append(label)
        yield lambda done: None

    plan, inputs = parse_plan(plan, "the plan"), Inputs(Path())
    results = Results(provenance=Provenance(version="0", created="2026-01-01T00:00:00+00:00"), plan=plan)
    runner = LocalRunner(progress, threads=3)
    analyse(Study(plan, inputs, read_population(plan, inputs), runner, Limits(**limits)), results, criteria_rows)
    return Result(results)


def groups_of(subjects):
    rows = subjects.to_dicts()
    return {name: {row["subject"]: "+".join(row[part] for part in name.split("+")) for row in rows} for name in BY}


def loosest_threshold(scores, target):
    """Try every observed score. NaN is a trial that never matches."""
    seen = sorted({score for score in scores if not math.isnan(score)})
    fits = [s for s in seen if sum(other >= s for other in scores) <= Fraction(str(target)) * len(scores)]
    return fits[0] if fits else math.nextafter(seen[-1], math.inf)


def interval(outcomes, for_gaps=False):
    """The 95% interval from a list of (people, error), written out from the formulas of docs/methods.md."""
    n, x = len(outcomes), sum(error for _, error in outcomes)
    p, pairs = x / n, len(outcomes[0][0]) == 2
    trials = Counter(person for people, _ in outcomes for person in people)
    errors = Counter(person for people, error in outcomes if error for person in people)
    q = sum(m**2 for m in Counter(frozenset(people) for people, _ in outcomes).values()) * pairs
    sxx = sum(m**2 for m in Counter(frozenset(people) for people, error in outcomes if error).values()) * pairs
    s2, s4 = (sum((errors[i] - p * m) ** k for i, m in trials.items()) for k in (2, 4))
    m2, m4 = (sum(m**k for m in trials.values()) for k in (2, 4))
    h = (m2 - q) / n**2
    if h >= 1 - 1e-9:
        return 0, 1
    p2 = max(0, sxx - p**2 * q)
    d = max(1, max((s2 - p2) / (1 - h), p2) / (n * p * (1 - p))) if 0 < x < n else 1
    v0 = max(1, m2**2 / m4 - 1)
    v1 = v0 if s4 < 1e-12 else min(v0, max(3, s2**2 / s4))
    t0, t1 = (stats.t.ppf(0.975, [v0, v1]) / stats.norm.ppf(0.975)) ** 2
    w, rare = min(max(trials.values()), 1 + q / n) if pairs else (1 + m2 / n) / 2, min(x, n - x)
    if for_gaps and not pairs:
        w = (1 + w) / 2
    k = 1 + 7 * max(0, 4 / (v0 + 1) - h - 0.1) if pairs else 1
    effects = (d * t0, t0 + (max(d, (d * rare + w**2) / (rare + w)) - 1) * t1 * k)
    low, high = (n / e for e in ((1, 1) if max(trials.values()) == 1 else effects[:: -1 if p > 0.5 else 1]))
    if for_gaps:
        lower = stats.beta.ppf(0.025, low * p + 0.5, low * (1 - p) + 0.5) if x else 0
        upper = stats.beta.ppf(0.975, high * p + 0.5, high * (1 - p) + 0.5) if x < n else 1
        return min(lower, 0.025 ** (1 / n)), max(upper, 1 - 0.025 ** (1 / n))
    return (
        stats.beta.ppf(0.025, low * p, low * (1 - p) + 1) if x else 0,
        stats.beta.ppf(0.975, high * p + 1, high * (1 - p)) if x < n else 1,
    )


def outcomes(rows, threshold, metric):
    """(people, error) for the trials of a metric, among rows of probe, reference and score."""
    if metric == "fmr":
        return [((a, b), score >= threshold) for a, b, score in rows if a != b]
    return [((a,), not score >= threshold) for a, b, score in rows if a == b]


def assert_same_tables(first, second, names=None):
    for name in names or first.tables:
        key = list(row_types()[name].key)
        assert_frame_equal(getattr(first, name).sort(key), getattr(second, name).sort(key), rel_tol=1e-9, abs_tol=1e-9)
