"""No subtraction of published figures leaves a few people. The oracle tries them all, on sets of people and trials."""

import json
from collections import Counter
from itertools import chain, combinations

import numpy as np
import polars as pl
import pytest

import evenmatch
from tests.analysis.comparison.helpers import labels, write_study

LEAST = 8
SKIP = ["scores", "sweep", "robustness"]


def odd_people(random):
    """Variables that are unequal, thin, missing, nested, recut or nearly the same."""
    size = int(random.integers(60, 160))

    def drawn(*shares):
        return random.choice(list("abcde"[: len(shares)]), size, p=np.array(shares) / sum(shares)).astype(object)

    def few():
        return random.permutation(size) < random.choice([0, 0, 1, 3, LEAST - 1, LEAST, 2 * LEAST])

    sex, age = drawn(1, random.choice([1, 0.3])), random.integers(20, 70, size)
    country = drawn(1, 1, 1, random.choice([1, 0.1]), random.choice([0.5, 0.05]))
    columns = {
        "sex": sex,
        "gender": np.where(few(), drawn(1, 1, 0.3), sex),
        "country": country,
        "region": np.where(few(), "south", np.where(np.isin(country, ["a", "d"]), "north", "south")),
        "age": np.digitize(age, [35, 50]).astype(str),
        "band": np.digitize(age, [random.choice([35, 36, 38, 44, 51])]).astype(str),
    }
    chosen = random.permutation(list(columns))[: random.integers(2, 5)].tolist()
    return {name: np.where(few() & (random.random() < 0.4), None, columns[name]).tolist() for name in chosen}


def odd_trials(random, people):
    """Rows of probe, reference and score. Some people are not tried, and pairs may follow a group or a hub."""
    first = next(iter(people.values()))
    tried = np.flatnonzero(random.random(len(first)) >= random.choice([0, 0.1])).tolist()
    pairs = {(one, int(other)) for one in tried for other in random.choice(tried, 6) if other != one}
    design = random.choice(["any", "within", "hub"])
    if design == "within":
        strays = tried[: random.choice([0, 2])]
        pairs = {(a, b) for a, b in pairs if (first[a] == first[b]) != (a in strays or b in strays)}
    elif design == "hub":
        hub = tried[0]
        pairs = {pair for pair in pairs if not first[pair[0]] == first[pair[1]] == first[hub]}
        pairs |= {(hub, other) for other in tried[1:]}
    rate = random.choice([0, 0.2, 0.2, 1])
    trials = [(one, one) for one in tried * 2] + sorted(pairs)
    return [(one, other, float((random.random() < rate) != (one == other))) for one, other in trials]


def evaluated(folder, people, systems, crossed):
    pl.DataFrame({"subject": range(len(next(iter(people.values())))), **people}).write_csv(folder / "people.csv")
    for name, rows in systems.items():
        frame = pl.DataFrame(rows, ["probe_subject", "reference_subject", "score"], orient="row")
        frame.write_csv(folder / f"{name}.csv")
    source = {"direction": "similarity"}
    return evenmatch.evaluate(
        {
            "format": 1,
            "subjects": {"path": folder / "people.csv"},
            "variables": {name: {} for name in people},
            "intersections": [{"of": crossed}] if crossed else [],
            "threshold": {"value": 0.5},
            "systems": {name: {"comparisons": {"path": folder / f"{name}.csv", **source}} for name in systems},
            "analysis": {"min_subjects": LEAST, "skip": SKIP},
        }
    )


def as_stored_without_the_record(private, folder):
    private.write(folder / "stored", "json")
    stored = json.loads((folder / "stored" / "results.json").read_bytes())
    del stored["suppressed"], stored["provenance"]["overlaps_checked"]
    stored.pop("public_figures", None)
    (folder / "stored" / "results.json").write_text(json.dumps(stored), encoding="utf-8")
    return evenmatch.load(folder / "stored")


def people_left_out(private, people):
    """Those whose group has nobody in the figures that were stored for the public edition."""
    figures = private._results.public_figures
    if figures is None:
        return set()
    remaining = {(row.variable, row.group) for row in figures.rates if row.subjects}
    return {
        person
        for variable, values in people.items()
        for person, value in enumerate(values)
        if (variable, value or "(missing)") not in remaining
    }


def published_figures(public, people, rows, metric, left_out=frozenset()):
    """By variable, the sets of trials whose counts are published, or follow from a published differential.

    Each published count of trials is checked against its set, so nobody who is `left_out` is in any.
    """
    trials = {at: row[:2] for at, row in enumerate(rows) if (row[0] == row[1]) == (metric == "fnmr")}
    trials = {at: pair for at, pair in trials.items() if left_out.isdisjoint(pair)}

    def group_of(variable, person):
        values = [people[part][person] for part in variable.split("+")]
        return "(missing)" if None in values else "+".join(values)

    def trials_of(variable, group):
        if variable is None:
            return frozenset(trials)
        ends = {at: {group_of(variable, person) for person in pair} for at, pair in trials.items()}
        return frozenset(at for at, groups in ends.items() if len(groups) == 1 and group in (None, *groups))

    shown = set(public.rates.filter(metric=metric).select("variable", "group").iter_rows())
    for gap in public.differentials.filter(metric=metric).iter_rows(named=True):
        shown |= {(gap["variable"], label) for label in (gap["group"], gap["versus"]) if label}
        shown |= {(gap["variable"], None)} if gap["measure"] == "ratio_to_overall" else set()
    for (variable, group), rates in public.rates.filter(metric=metric).group_by("variable", "group"):
        if len(rates) == public.rates["system"].n_unique():
            assert len(trials_of(variable, group)) in rates["trials"]
    figures = {}
    for variable, group in shown:
        figures.setdefault((variable, group is None), []).append(trials_of(variable, group))
    return trials, figures


def isolated(trials, figures):
    """The first few people whom a subtraction gives away: any sum of one variable's groups, less any of another's.

    They are given away if one of them is in every trial that is left, and most of the trials of each are left.
    """
    sums = {
        frozenset(chain(*some))
        for sets in figures.values()
        for count in range(len(sets) + 1)
        for some in combinations(sets, count)
    }
    for first, second in combinations(sums, 2):
        if not 0 < len(left := first ^ second) < 200:
            continue
        here, before = (Counter(person for at in some for person in set(trials[at])) for some in (left, first | second))
        people = {person for person in here if 2 * here[person] > before[person]}
        if len(people) < LEAST and all(people.intersection(trials[at]) for at in left):
            return people
    return None


def test_no_subtraction_in_an_odd_study_leaves_a_few_people(tmp_path):
    at_risk = published = with_people_left_out = 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        people = odd_people(random)
        systems = {name: odd_trials(random, people) for name in ("left", "right")[: random.integers(1, 3)]}
        crossed = [name for name in people if name not in ("country", "gender")][:2]
        private = evaluated(tmp_path, people, systems, crossed if len(crossed) == 2 and seed % 2 else None)
        editions = [private.public(), as_stored_without_the_record(private, tmp_path).public()]
        left_out = [people_left_out(private, people), set()]
        with_people_left_out += bool(left_out[0])
        for rows in systems.values():
            for metric in ("fnmr", "fmr"):
                for kind, public in enumerate(editions):
                    figures = published_figures(public, people, rows, metric, left_out[kind])
                    assert isolated(*figures) is None, (seed, metric, kind)
        published += editions[0].rates.filter(pl.col("group").is_not_null())["variable"].n_unique()
        at_risk += bool(private.suppressed["overlaps"].drop_nulls().len())
    # Neither is it safe by publishing nothing, nor were the studies harmless.
    assert published > 30 and at_risk > 3 and with_people_left_out > 3


def published_groups(folder, people, plan):
    public = evenmatch.evaluate(write_study(folder, people, {"a": 0.2}, plan), skip=SKIP).public()
    return set(public.rates.drop_nulls("group").filter(metric="fnmr").select("variable", "group").iter_rows())


def test_of_two_close_cuts_of_age_one_is_published(tmp_path):
    people = {"born": ["2000-01-01"] * 60 + ["1985-01-01"] * 4 + ["1960-01-01"] * 60, "visit": ["2025-06-01"] * 124}
    cut = '[variables.{}]\nbirth_date = "born"\ncapture_date = "visit"\nbins = [{}]\n'
    shown = published_groups(tmp_path, people, cut.format("age", 40) + cut.format("band", 41))
    assert shown == {("age", "<40"), ("age", "40+")}


def test_two_cuts_that_are_far_apart_are_both_published(tmp_path):
    plan = '[variables.age]\nbins = [50]\n[variables.older]\ncolumn = "age"\nbins = [65]'
    assert len(published_groups(tmp_path, {"age": [20] * 60 + [55] * 20 + [70] * 60}, plan)) == 4


def test_a_region_does_not_give_away_its_small_country(tmp_path):
    people = {"country": labels(a=60, b=5, c=60, d=60, e=30), "region": labels(north=65, south=150)}
    plan = write_study(tmp_path, people, {"a": 0.2}, "[variables.country]\n[variables.region]")
    private = evenmatch.evaluate(plan, skip=SKIP)
    sizes = dict(private.public().rates.drop_nulls("group").filter(metric="fnmr").select("group", "subjects").rows())
    assert sizes == {"a": 60, "c": 60, "d": 60, "e": 30, "north": 60, "south": 150}
    private._results.public_figures = None  # As an earlier release stored it, so that nobody can be left out.
    shown = private.public().rates.drop_nulls("group").filter(metric="fnmr")
    assert set(shown["group"]) == {"north", "south", "c", "d"}


def test_sex_does_not_give_away_those_whose_gender_differs(tmp_path):
    people = {"sex": labels(F=60, M=60), "gender": labels(woman=58, man=60) + ["woman"] * 2}
    assert published_groups(tmp_path, people, "[variables.sex]\n[variables.gender]") == {("sex", "F"), ("sex", "M")}


@pytest.mark.parametrize(("women", "expected"), [(2, {"sex", "age"}), (25, {"sex", "age", "sex+age"})])
def test_an_intersection_does_not_isolate_the_few_who_lack_a_value(tmp_path, women, expected):
    # Women less the cells of women leaves those without an age, though no cell is small.
    ages = [20] * 40 + [60] * 40
    people = {"sex": labels(F=80 + women, M=110), "age": [*ages, *[None] * women, *ages, *[None] * 30]}
    plan = '[variables.sex]\n[variables.age]\nbins = [50]\n[[intersections]]\nof = ["sex", "age"]'
    assert {variable for variable, _ in published_groups(tmp_path, people, plan)} == expected


@pytest.mark.parametrize(("odd", "published"), [(1, False), (19, False), (20, True)])
def test_three_variables_do_not_give_away_those_who_fit_neither_of_two(tmp_path, odd, published):
    # The helped, less the old and less the abroad, are the odd ones. Any two of the variables leave 60 people or more.
    people = {
        "age": labels(old=60, young=140 + odd),
        "home": ["here"] * 60 + labels(abroad=60, here=80 + odd),
        "helped": labels(yes=120, no=80) + ["yes"] * odd,
    }
    shown = published_groups(tmp_path, people, "[variables.age]\n[variables.home]\n[variables.helped]")
    assert {variable for variable, _ in shown} == {"age", "home", *["helped"] * published}
