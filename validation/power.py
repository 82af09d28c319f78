"""Power at the sizes that `size` returns, and the promises that an evaluation makes of a further study."""

import itertools
import math
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from evenmatch.analysis.differentials import Family
from evenmatch.analysis.metric import Counts, Metric, Split
from evenmatch.analysis.power.detectable import add_power
from evenmatch.analysis.rates import metric_rows
from evenmatch.api.sample_size import size
from evenmatch.catalogue.measures import MEASURES
from evenmatch.plan.analysis import Effect
from evenmatch.result.model import Provenance, Results
from evenmatch.stats import scalar_mover as mover
from evenmatch.stats.estimate import Estimate, interval
from validation.designs import CLUSTERING, Layout, all_pairs, mated, plan_at, pooled, sparse
from validation.means import mean_of
from validation.measure import Outcome, Scenario

ALPHA = 0.05
QUESTIONS = [
    ("Gap in a rate", "fnmr", "baseline=0.03 ratio=2"),
    ("Gap in a rate", "fnmr", "baseline=0.03 ratio=2 trials_per_subject=10"),
    ("Gap in a rate", "fnmr", "baseline=0.005 ratio=5 trials_per_subject=30"),
    ("Gap in a rate", "fnmr", "baseline=0.002 ratio=5 trials_per_subject=10"),
    ("Gap in a rate", "fnmr", "baseline=0.002 ratio=10 trials_per_subject=10"),
    ("Gap in a rate", "fnir", "baseline=0.2 difference=0.1 trials_per_subject=3"),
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


def draw(
    question: Mapping[str, Any], layout: Layout, level: float, share: float, generator: np.random.Generator
) -> Estimate:
    if question["metric"].endswith("_score"):
        return mean_of(layout, level + layout.scores(generator, share))
    if "sd" not in question:
        return layout.draw(generator, level, share).rate()
    # Lognormal durations, whose own correlation within a person is `share`.
    excess = (question["sd"] / question["baseline"]) ** 2
    variance = math.log1p(excess)
    logs = math.sqrt(variance) * layout.scores(generator, math.log1p(share * excess) / variance)
    return mean_of(layout, level * np.exp(logs - variance / 2))


def gap_study(
    name: str, question: Mapping[str, Any], layout: Layout, share: float, generator: np.random.Generator
) -> Iterator[Outcome]:
    level = question.get("baseline", question.get("benchmark", 0.0))
    worse = draw(question, layout, level * question.get("ratio", 1) + question.get("difference", 0), share, generator)
    family = Family(plan_at(ALPHA, question["metric"], question.get("benchmark")), "a", question["metric"], "group")
    if "benchmark" in question:
        rows = list(family.against_benchmark({"0": worse}))
    else:
        others = {str(i): draw(question, layout, level, share, generator) for i in range(1, question.get("groups", 2))}
        rows = list(family.between({"0": worse, **others}))
    yield Outcome("power", name, bool(family.with_holm(rows)[0].significant))


def limit_study(
    name: str, question: Mapping[str, Any], layout: Layout, share: float, generator: np.random.Generator
) -> Iterator[Outcome]:
    groups = [layout.draw(generator, question["baseline"], share) for _ in range(question.get("groups", 2))]
    rates = [group.rate() for group in groups]
    measure = question.get("measure", "rate" if question["limit"] < 1 else "ratio_to_overall")
    if measure == "rate":
        intervals = [interval(rate, ALPHA) for rate in rates]
    elif measure == "ratio":
        intervals = [mover.ratio(x, y, ALPHA) for x, y in itertools.combinations(rates, 2)]
    else:
        rests = [pooled([other for other in groups if other is not group]).rate() for group in groups]
        intervals = [mover.ratio_to_pool(*both, 1 / len(groups), ALPHA) for both in zip(rates, rests, strict=True)]
    allowed = MEASURES[measure].allowed_range(question["limit"])
    yield Outcome("power", name, all(found.against(*allowed) == "pass" for found in intervals))


def evaluated(x: Counts, y: Counts, metric: str) -> Results:
    plan = plan_at(ALPHA).model_copy(update={"effect": {metric: Effect(ratio=2)}})
    split = Split({"x": x, "y": y}, pooled([x, y]))
    results = Results(provenance=Provenance(version="", created=""), plan=plan)
    results.add(metric_rows(plan, Metric("a", metric, split.pool, lambda _: split)))
    add_power(results)
    return results


def further_study(layout: Layout, rate: float, share: float, generator: np.random.Generator) -> Iterator[Outcome]:
    """A study of equal groups. Then its detectable gap, and its "more people", are put to the test."""
    metric = "fnmr" if layout.second is None else "fmr"
    first = [layout.draw(generator, rate, share) for _ in range(2)]
    results = evaluated(first[0], first[1], metric)
    row = results.detectable[0]
    if row.baseline and row.difference:
        x, y = (layout.draw(generator, row.baseline + gap, share).rate() for gap in (row.difference, 0))
        yield Outcome("power", "An evaluation's detectable gap", mover.difference(x, y, ALPHA).lower > 0)
    more = next(row for row in results.differentials if row.measure == "ratio").more_subjects
    if more and 10 < more < 30 * layout.people:
        added = (mated if layout.second is None else sparse)(more, int(layout.trials[0]))
        x, y = (pooled([old, added.draw(generator, old.rate().value, share)]).rate() for old in first)
        verdict = mover.ratio(x, y, ALPHA).against(*MEASURES["ratio"].allowed_range(2))
        yield Outcome("power", "More people to settle a verdict", verdict != "inconclusive")


def scenarios(
    questions: Sequence[tuple[str, str, str]] = QUESTIONS, clusterings: Mapping[str, float] = CLUSTERING
) -> Iterator[Scenario]:
    for (name, metric, options), (clustering, share) in itertools.product(questions, clusterings.items()):
        question = {"metric": metric, **tomllib.loads(options.replace(" ", "\n"))}
        trials, paired = question.get("trials_per_subject", 1), question["metric"] in ("fmr", "non_mated_score")
        if share and trials == 1 and not paired:
            continue
        shares = {"subject_share": share / 3, "pair_share": share / 3} if paired else {"subject_share": share}
        people = size(**{**question, **shares}).subjects_per_group
        layout = (sparse if "partners" in question else all_pairs if paired else mated)(people, trials)
        labels = {"question": f"{metric} {options}", "clustering": clustering, "people": f"{people} people"}
        run = limit_study if "limit" in question else gap_study
        yield Scenario(labels, partial(run, name, question, layout, share), 400, rounds=6)
    for (design, layout), (clustering, share) in itertools.product(
        {"mated, 150 people by 8": mated(150, 8), "sparse pairs, 100 people by 3": sparse(100, 3)}.items(),
        clusterings.items(),
    ):
        yield Scenario(
            {"design": design, "clustering": clustering}, partial(further_study, layout, 0.03, share), 250, rounds=4
        )
