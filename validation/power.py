"""Power at the sizes that `size` returns, the promises made of a further study, and the people that our test costs.

Each call of a study function simulates a batch of studies, and tests them all in a few array calls.
"""

import itertools
import math
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.sparse import csr_array
from scipy.special import ndtr, ndtri

from evenmatch._arrays import Floats
from evenmatch.analysis.differentials import Family, benchmark_rows, pair_rows
from evenmatch.analysis.metric import Counts, Metric, Split
from evenmatch.analysis.power.detectable import add_power
from evenmatch.analysis.rates import rows_of_metrics
from evenmatch.api.sample_size import size
from evenmatch.catalogue.measures import MEASURES
from evenmatch.plan.model import Plan
from evenmatch.result.model import Provenance, Results
from evenmatch.stats import mover
from evenmatch.stats.estimate import GroupEstimates, intervals
from evenmatch.stats.rates import PairSums, RateDesigns, Rates
from validation.designs import CLUSTERING, Layout, all_pairs, mated, plan_at, pooled, sparse, uneven
from validation.means import mean_of
from validation.measure import MOST_EXTRA_PEOPLE, Outcome, Scenario

BATCH = 100
POWER = 0.8
ALPHA = 0.05
QUESTIONS = [
    ("Gap in a rate", "fnmr", "baseline=0.03 ratio=2"),
    ("Gap in a rate", "fnmr", "baseline=0.03 ratio=2 trials_per_subject=10"),
    ("Gap in a rate", "fnmr", "baseline=0.005 ratio=5 trials_per_subject=30"),
    ("Gap in a rate", "fnmr", "baseline=0.002 ratio=5 trials_per_subject=10"),
    ("Gap in a rate", "fnmr", "baseline=0.002 ratio=10 trials_per_subject=10"),
    ("Gap in a rate", "fnir", "baseline=0.2 difference=0.1 trials_per_subject=3"),
    ("Gap in a rate", "gfrr", "baseline=0.02 ratio=3 trials_per_subject=5"),
    ("Gap in a rate, 4 groups", "ftar", "baseline=0.02 ratio=2 trials_per_subject=5 groups=4"),
    ("Gap in FMR", "fmr", "baseline=0.01 ratio=3"),
    ("Gap in FMR", "fmr", "baseline=0.02 ratio=2.5 trials_per_subject=4"),
    ("Gap in FMR", "fmr", "baseline=0.005 ratio=2.5 trials_per_subject=3 partners=10"),
    ("Rate over a benchmark", "fnmr", "benchmark=0.01 ratio=2 trials_per_subject=5 groups=1"),
    ("Rate over a benchmark", "fter", "benchmark=0.02 ratio=3 groups=1"),
    ("Gap in mean score", "mated_score", "difference=0.4 trials_per_subject=5"),
    ("Gap in mean score", "non_mated_score", "difference=0.25 partners=10"),
    ("Gap in mean duration", "enrol_duration", "baseline=10 sd=4 ratio=1.2 trials_per_subject=3"),
    ("Gap in mean duration", "enrol_duration", "baseline=10 sd=9 ratio=1.5 trials_per_subject=2"),
    ("Meeting a limit", "fnmr", "baseline=0.03 limit=1.25 trials_per_subject=5 groups=4"),
    ("Meeting a limit", "fnmr", "baseline=0.002 limit=0.01 trials_per_subject=10"),
    ("Meeting a limit", "fmr", "baseline=0.01 limit=2 measure='ratio' partners=10"),
]
AGAINST_EXACT = [
    ("One trial each, 3% against 6%", "fnmr", "baseline=0.03 ratio=2", "no clustering"),
    ("One trial each, 0.5% against 1.5%", "fnmr", "baseline=0.005 ratio=3", "no clustering"),
    ("5 trials each, 1% against 2%", "fnmr", "baseline=0.01 ratio=2 trials_per_subject=5", "mild clustering"),
    ("10 trials each, 1% against 3%", "fnmr", "baseline=0.01 ratio=3 trials_per_subject=10", "no clustering"),
    ("10 trials each, 3% against 6%", "fnmr", "baseline=0.03 ratio=2 trials_per_subject=10", "strong clustering"),
    ("10 trials each, 0.5% against 1.5%", "fnmr", "baseline=0.005 ratio=3 trials_per_subject=10", "strong clustering"),
    ("20 trials each, 2% against 6%", "fnmr", "baseline=0.02 ratio=3 trials_per_subject=20", "mild clustering"),
    ("3 trials each, 10% against 20%", "fnmr", "baseline=0.1 ratio=2 trials_per_subject=3", "strong clustering"),
    (
        "10 partners by 3 trials, 1% against 2%",
        "fmr",
        "baseline=0.01 ratio=2 trials_per_subject=3 partners=10",
        "mild clustering",
    ),
    ("All pairs, 1% against 3%", "fmr", "baseline=0.01 ratio=3", "strong clustering"),
]
CEILINGS = {
    "10 trials each, 1% against 3%": 0.45,
    "10 trials each, 0.5% against 1.5%": 0.4,
    "20 trials each, 2% against 6%": 0.6,
}
"""These designs miss the target, as docs/validation.md explains. They fail the command only above these excesses."""


class Design(NamedTuple):
    """A question for `size`, and the clustering of the studies that are simulated for it."""

    question: Mapping[str, Any]
    share: float

    @classmethod
    def of(cls, metric: str, options: str, share: float) -> "Design":
        return cls({"metric": metric, **tomllib.loads(options.replace(" ", "\n"))}, share)

    @property
    def is_paired(self) -> bool:
        return self.question["metric"] in ("fmr", "non_mated_score")

    @property
    def trials(self) -> int:
        return self.question.get("trials_per_subject", 1)

    @property
    def baseline(self) -> float:
        return self.question.get("baseline", self.question.get("benchmark", 0.0))

    @property
    def worse(self) -> float:
        return self.baseline * self.question.get("ratio", 1) + self.question.get("difference", 0)

    def people(self) -> int:
        """The people per group that `size` prints."""
        if self.is_paired:
            return size(**self.question, subject_share=self.share / 3, pair_share=self.share / 3).subjects_per_group
        return size(**self.question, subject_share=self.share).subjects_per_group

    def layout(self, people: int) -> Layout:
        if not self.is_paired:
            return mated(people, self.trials)
        return (sparse if "partners" in self.question else all_pairs)(people, self.trials)


def draw_rates(design: Design, layout: Layout, rate: float, count: int, generator: np.random.Generator) -> Rates:
    """The rates of so many groups, which follow the model of `Layout.errors`."""
    share = design.share
    if design.is_paired:
        people = generator.standard_normal((layout.people, count))
        pairs = np.arange(len(layout.trials))
        latent = people[layout.first] + people[layout.second] + generator.standard_normal((len(pairs), count))
        errors = generator.binomial(
            design.trials, ndtr((ndtri(rate) + math.sqrt(share / 3) * latent) / math.sqrt(1 - share))
        )
        membership = csr_array((np.ones(2 * len(pairs)), (np.r_[layout.first, layout.second], np.r_[pairs, pairs])))
        totals = errors.sum(axis=0)
        squares = np.square(membership @ errors - np.outer(layout.loads, totals / layout.total))
        return Rates.from_sums(
            RateDesigns.of(layout.loads, PairSums(layout.pair_trials_squared, None)),
            totals,
            second=squares.sum(axis=0),
            fourth=np.square(squares).sum(axis=0),
            pair_trials_squared=layout.pair_trials_squared,
            pair_errors_squared=np.square(errors).sum(axis=0),
        )
    # People are alike, so it is enough to draw how many of them have each number of errors.
    effects, weights = np.polynomial.hermite_e.hermegauss(100)
    own_rates = ndtr((ndtri(rate) + math.sqrt(share) * effects) / math.sqrt(1 - share))
    numbers = np.arange(design.trials + 1)
    chances = stats.binom.pmf(numbers[:, None], design.trials, own_rates) @ weights
    people = generator.multinomial(layout.people, chances / chances.sum(), count)
    totals = people @ numbers
    squares = np.square(numbers - totals[:, None] / layout.people)
    designs = RateDesigns.of(layout.loads, None, lump=design.trials if design.question["metric"] == "gfrr" else 1)
    return Rates.from_sums(designs, totals, second=(people * squares).sum(1), fourth=(people * squares**2).sum(1))


def draw(design: Design, layout: Layout, level: float, generator: np.random.Generator) -> list[GroupEstimates]:
    """One group's estimate in each study of a batch."""
    if design.question["metric"].endswith("_score"):
        return [mean_of(layout, level + layout.scores(generator, design.share)) for _ in range(BATCH)]
    if "sd" not in design.question:
        rates = draw_rates(design, layout, level, BATCH, generator)
        return [rates[study] for study in range(BATCH)]
    # Lognormal durations, whose own correlation within a person is the design's share.
    excess = (design.question["sd"] / design.baseline) ** 2
    variance = math.log1p(excess)
    scores = [layout.scores(generator, math.log1p(design.share * excess) / variance) for _ in range(BATCH)]
    return [mean_of(layout, level * np.exp(math.sqrt(variance) * each - variance / 2)).long_tailed() for each in scores]


def gap_studies(name: str, design: Design, layout: Layout, generator: np.random.Generator) -> Iterator[Outcome]:
    metric, benchmark = design.question["metric"], design.question.get("benchmark")
    levels = [design.worse] + [design.baseline] * (design.question.get("groups", 2) - 1)
    family = Family(plan_at(ALPHA, metric, benchmark), "a", metric, "group")
    studies = zip(*(draw(design, layout, level, generator) for level in levels), strict=True)
    families = [(family, dict(zip("abcd", groups, strict=False))) for groups in studies]
    for rows in benchmark_rows(families) if benchmark else pair_rows(families):
        yield Outcome("power", name, bool(family.with_holm(rows)[0].significant))


def limit_studies(name: str, design: Design, layout: Layout, generator: np.random.Generator) -> Iterator[Outcome]:
    question, count = design.question, design.question.get("groups", 2)
    studies = [[layout.draw(generator, design.baseline, design.share) for _ in range(count)] for _ in range(BATCH)]
    by_study = np.arange(BATCH * count).reshape(BATCH, count)
    rates = Rates.of_groups([group for groups in studies for group in groups])[by_study]
    measure = question.get("measure", "rate" if question["limit"] < 1 else "ratio_to_overall")
    if measure == "rate":
        lower, upper = intervals(rates, ALPHA)
    elif measure == "ratio":
        first, second = np.triu_indices(count, 1)
        lower, upper = mover.ratio(rates[:, first], rates[:, second], ALPHA)
    else:
        rests = [pooled(groups[:left_out] + groups[left_out + 1 :]) for groups in studies for left_out in range(count)]
        lower, upper = mover.ratio_to_pool(rates, Rates.of_groups(rests)[by_study], 1 / count, ALPHA)
    least, most = MEASURES[measure].allowed_range(question["limit"])
    for passes in ((least <= lower) & (upper <= most)).all(axis=1).tolist():
        yield Outcome("power", name, passes)


def evaluated(studies: Mapping[str, Sequence[Counts]], metric: str) -> Results:
    """The rows of many studies of two groups, each of which is a variable of one plan."""
    settings = {"variables": {name: {} for name in studies}, "effect": {metric: {"ratio": 2}}}
    plan = Plan.model_validate(plan_at(ALPHA).model_dump(exclude_unset=True) | settings)
    splits = {name: Split({"x": x, "y": y}, pooled([x, y])) for name, (x, y) in studies.items()}
    results = Results(provenance=Provenance(version="", created=""), plan=plan)
    measured = Metric("a", metric, next(iter(splits.values())).pool, splits.get)
    results.add(rows_of_metrics([(plan, measured)], resample=False)[0])
    add_power(results)
    return results


def further_studies(layout: Layout, rate: float, share: float, generator: np.random.Generator) -> Iterator[Outcome]:
    """Studies of equal groups. Then each one's detectable gap, and its "more people", are put to the test."""
    first = {f"study{index}": [layout.draw(generator, rate, share) for _ in range(2)] for index in range(BATCH)}
    results = evaluated(first, "fnmr" if layout.second is None else "fmr")
    with_gap = []
    for row in results.detectable:
        if row.baseline and row.difference:
            with_gap += [layout.draw(generator, row.baseline + gap, share) for gap in (row.difference, 0)]
    rates = Rates.of_groups(with_gap)
    for lower in mover.difference(rates[::2], rates[1::2], ALPHA).lower.tolist():
        yield Outcome("power", "An evaluation's detectable gap", lower > 0)

    grown = []
    for row in results.differentials:
        if row.measure == "ratio" and row.more_subjects and 10 < row.more_subjects < 30 * layout.people:
            # The new people have the trials of the old ones, each of whom is copied equally often.
            trials = layout.trials[np.linspace(0, len(layout.trials), row.more_subjects, endpoint=False).astype(int)]
            added = Layout(row.more_subjects, np.arange(row.more_subjects), None, trials)
            if layout.second is not None:
                added = sparse(row.more_subjects, int(trials[0]))
            for old in first[row.variable]:
                grown.append(pooled([old, added.draw(generator, old.errors.sum() / old.trials.sum(), share)]))
    rates = Rates.of_groups(grown)
    for limits in mover.ratio(rates[::2], rates[1::2], ALPHA).each():
        verdict = limits.against(*MEASURES["ratio"].allowed_range(2))
        yield Outcome("power", "More people to settle a verdict", verdict != "inconclusive")


@np.errstate(divide="ignore", invalid="ignore")
def exact_statistics(x: Rates, y: Rates, generator: np.random.Generator) -> Floats:
    """Two statistics of each study: the gap over its binomial standard error, and over its cluster-robust one.

    The first is the score statistic, which leaves the clustering wholly to its critical value. A little noise breaks
    ties, so that a critical value can give exactly 5%.
    """
    mean = (x.value + y.value) / 2
    variances = np.array([mean * (1 - mean), x.variance_of_errors + y.variance_of_errors])
    statistics = np.nan_to_num(np.abs(x.errors - y.errors) / np.sqrt(variances))
    return statistics * generator.uniform(1, 1 + 1e-9, statistics.shape)


def people_over_exact(name: str, design: Design, printed: int, generator: np.random.Generator) -> Iterator[Outcome]:
    """One estimate of the people that our test and `size` need for 80% power, over those that an exact test needs.

    The exact test's critical value is simulated, with both groups at the mean of the two rates. Of its two statistics,
    the one that needs fewer people counts. Power is simulated at four sizes, and its normal quantile is taken as linear
    in the square root of the people.
    """
    count = 700 if design.is_paired else 4000
    sizes = np.round(printed * np.array([0.75, 0.85, 0.95, 1.05])).astype(int)
    null = (design.baseline + design.worse) / 2
    powers = []
    for people in sizes.tolist():
        worse, better, equal = (
            draw_rates(design, design.layout(people), rate, count, generator)
            for rate in (design.worse, design.baseline, null)
        )
        # Each of the equal groups is compared with several others.
        others = [equal[np.roll(np.arange(count), shift)] for shift in range(1, 9)]
        critical = np.quantile(np.hstack([exact_statistics(equal, y, generator) for y in others]), 1 - ALPHA, axis=1)
        exact = exact_statistics(worse, better, generator) > critical[:, None]
        powers.append([np.mean(mover.difference(worse, better, ALPHA).lower > 0), *exact.mean(axis=1)])
    slopes, intercepts = np.polyfit(np.sqrt(sizes), ndtri(powers), 1)
    ours, *by_statistic = np.square((ndtri(POWER) - intercepts) / slopes).tolist()
    yield Outcome("extra people", f"{name}: the test", ours / min(by_statistic) - 1)
    yield Outcome("extra people", f"{name}: `size`", printed / min(by_statistic) - 1)


def scenarios(
    questions: Sequence[tuple[str, str, str]] = QUESTIONS,
    clusterings: Mapping[str, float] = CLUSTERING,
    against_exact: Sequence[tuple[str, str, str, str]] = AGAINST_EXACT,
) -> Iterator[Scenario]:
    for (name, metric, options), (clustering, share) in itertools.product(questions, clusterings.items()):
        design = Design.of(metric, options, share)
        if share and design.trials == 1 and not design.is_paired:
            continue
        people = design.people()
        labels = {"question": f"{metric} {options}", "clustering": clustering, "people": f"{people} people"}
        run = limit_studies if "limit" in design.question else gap_studies
        yield Scenario(labels, partial(run, name, design, design.layout(people)), 4, rounds=6, batched=True)

    layouts = {
        "mated, 150 people by 8": mated(150, 8),
        "mated, uneven, 150 people by 8": uneven(150, 8),
        "sparse pairs, 100 people by 3": sparse(100, 3),
    }
    for (name, layout), (clustering, share) in itertools.product(layouts.items(), clusterings.items()):
        labels = {"design": name, "clustering": clustering}
        yield Scenario(labels, partial(further_studies, layout, 0.03, share), 2, rounds=5, batched=True)

    for name, metric, options, clustering in against_exact:
        design = Design.of(metric, options, CLUSTERING[clustering])
        people = design.people()
        labels = {"design": name, "clustering": clustering, "people": f"{people} people"}
        shortfall = CEILINGS.get(name, MOST_EXTRA_PEOPLE) - MOST_EXTRA_PEOPLE
        study = partial(people_over_exact, name, design, people)
        yield Scenario(labels, study, 5, rounds=2, stated_shortfall=shortfall)
