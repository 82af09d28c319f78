"""A small study that has every kind of input and variable, and a plan for it that leaves no gap."""

import copy
from datetime import date

import numpy as np
import polars as pl

from evenmatch.conformance.criteria import criteria_rows
from evenmatch.conformance.judge import judge
from evenmatch.conformance.registration import Registration
from evenmatch.plan.load import parse_plan
from evenmatch.result.scenario import ConfoundingRow

PEOPLE = 720
DROP = object()
SAID = "A real statement."

GROUPS = {
    "sex": ["F", "M"],
    "ethnicity": ["A", "B", "C"],
    "gender": ["man", "woman"],
    "birthplace": ["FR", "NA"],
    "residence": ["north", "south"],
    "native_language": ["en", "fr"],
    "glasses": ["no", "yes"],
}
CUTS = {"age": 40, "weight": 70, "height": 170, "skin_lightness": 50}


def write_study(folder):
    random = np.random.default_rng(1)
    number = np.arange(PEOPLE)
    ids = np.array([f"p{n:03}" for n in number])
    columns = {name: random.permutation(np.resize(groups, PEOPLE)) for name, groups in GROUPS.items()}
    columns |= {"sex": np.resize(GROUPS["sex"], PEOPLE), "ethnicity": np.resize(GROUPS["ethnicity"], PEOPLE)}
    columns |= {name: random.permutation(np.resize([cut - 5, cut + 5], PEOPLE)) for name, cut in CUTS.items()}
    columns["seen_as"] = np.where(number % 30 == 0, "M", columns["sex"])
    pl.DataFrame({"subject": ids, **columns}).write_csv(folder / "subjects.csv")

    # Women are missed three times as often as men. Nothing else depends on the group.
    mated, probes = np.repeat(number, 4), np.repeat(number, 12)
    others = (probes + np.tile([1, 2, 3, 6, 12, 18, 24, 30, 36, 42, 48, 54], PEOPLE)) % PEOPLE
    means = np.concatenate([np.where(mated % 2, 1.28, 0.52), np.full(len(probes), -1.28)])
    sides = {"probe_subject": ids[[*mated, *probes]], "reference_subject": ids[[*mated, *others]]}
    trials = pl.DataFrame(sides | {"score": random.normal(means).round(4)})
    trials.with_columns(decision=pl.col("score") >= 0).write_csv(folder / "scores.csv")

    enrolled, searchers = ids[number // 6 % 2 == 0], np.repeat(ids, 3)
    searches = [f"s{n}" for n in range(len(searchers))]
    has_mate = np.isin(searchers, enrolled)
    pl.DataFrame({"reference": enrolled, "subject": enrolled}).write_csv(folder / "gallery.csv")
    pl.DataFrame({"search": searches, "subject": searchers}).write_csv(folder / "searches.csv")
    found = np.where(has_mate, searchers, random.choice(enrolled, len(searchers)))
    scores = random.normal(np.where(has_mate, 0.8, -0.8)).round(4)
    pl.DataFrame({"search": searches, "reference": found, "score": scores}).write_csv(folder / "candidates.csv")

    rows = 2 * PEOPLE
    pl.DataFrame(
        {
            "subject": np.tile(ids, 2),
            "stage": np.repeat(["enrol", "acquire"], PEOPLE),
            "outcome": np.where(random.random(rows) < 0.2, "failure", "success"),
            "duration": random.normal(10, 2, rows).clip(1).round(1),
            "exception": np.where(random.random(rows) < 0.05, "assisted", ""),
            "device": random.choice(["D1", "D2"], rows),
            "date": "2025-03-03",
        }
    ).write_csv(folder / "log.csv")
    np.save(folder / "vectors.npy", (np.repeat(random.normal(size=(120, 8)), 2, 0) + random.normal(size=(240, 8))))
    pl.DataFrame({"subject": np.repeat(ids[:120], 2)}).write_csv(folder / "samples.csv")


def full_plan():
    told = {"method": "self_report", "method_statement": SAID, "collected_with_samples": True, "voluntary": True}
    cut = {"unit": "units", "resolution": 1, "grouping_rationale": SAID, "inferential_errors": SAID}
    variables = {name: told | {"options_presented": groups} for name, groups in GROUPS.items()}
    variables |= {name: told | cut | {"bins": [edge]} for name, edge in CUTS.items()}
    variables["glasses"]["kind"] = "other"
    variables["ethnicity"]["multi_select"] = ";"
    variables["birthplace"] |= {"finer_than_country": True, "grouping_rationale": SAID}
    variables["residence"]["grouping_rationale"] = SAID
    variables["skin_lightness"] |= {"method": "measured", "scale": "cielab_l", "instrument": SAID}
    metrics = ["fmr", "fnmr", "fpir", "fnir", "fter"]
    fixed = {"operational": True, "rationale": SAID}
    by_group = {"column": "seen_as", "variable": "sex", "values": {"F": -0.1, "M": 0.1}}
    return {
        "format": 1, "evaluation": "scenario", "approved": date(2025, 2, 3), "objectives": SAID, "deviations": [],
        "subjects": {"path": "subjects.csv"},
        "variables": variables,
        "intersections": [{"of": ["sex", "ethnicity"], "target_subjects": 120}],
        "threshold": {"value": 0, **fixed},
        "systems": {
            "one": {"comparisons": {"path": "scores.csv"}, "transactions": {"path": "log.csv"}},
            "many": {
                "identification": {"searches": "searches.csv", "candidates": "candidates.csv", "gallery": "gallery.csv"}
            },
            "varying": {
                "comparisons": {"path": "scores.csv"},
                "threshold": {"by_group": by_group, "group_method": SAID, **fixed},
            },
        },
        "application": {
            "use_case": SAID, "component": SAID, "differences_from_operation": "None.",
            "exception_procedures": SAID, "consequences": dict.fromkeys(metrics, SAID),
        },
        "data": {"description": SAID, "origin": "dedicated", "identity_ground_truth": SAID, "demographic_changes": 0},
        "design": dict.fromkeys(["factors", "controls", "mated_cohorts", "non_mated_cohorts", "validity"], SAID),
        "sampling": {
            "representativeness": SAID, "same_capture": True, "same_measurement": True, "same_options": True,
            "control_strategy": "balanced",
        },
        "gallery": {"design": "balanced", "rationale": SAID},
        "analysis": {
            "metrics": metrics, "measures": ["difference", "ratio", "max_over_geomean", "gini"],
            "tests": ["pairwise_holm", "any_group"], "confidence": 0.95, "power": 0.8, "description": SAID,
            "zero_rule_rationale": SAID, "skip": ["robustness"],
        },
        "effect": {metric: {"ratio": 3.0} for metric in metrics},
        "expected": dict.fromkeys(metrics, 0.2) | {"fmr": 0.1},
        "sample_size": {"subjects_per_group": 240, "rationale": SAID, "partners": 6},
        "hypotheses": [
            {"id": "H1", "statement": SAID, "metric": "fnmr", "variable": "sex", "group": "F", "expect": "higher"}
        ],
        "criteria": [{"metric": "fnmr", "limit": 0.5}],
        "benchmarks": [{"metric": "fnmr", "value": 0.2}],
        "regressions": [{"metric": "mated_score", "models": ["sex"]}],
    }  # fmt: skip


def changed(plan, changes):
    """A copy of a plan with some dotted keys set, or dropped."""
    plan = copy.deepcopy(plan)
    for path, value in changes.items():
        *tables, key = (int(part) if part.isdigit() else part for part in path.split("."))
        table = plan
        for name in tables:
            table = table[name] if isinstance(name, int) else table.setdefault(name, {})
        if value is DROP:
            del table[key]
        else:
            table[key] = value
    return plan


def rejudged(results, changes=None, *edits, registered=None):
    """The same measurements under other statements. Each edit alters the result's tables."""
    plan = parse_plan(changed(full_plan(), changes or {}), "test")
    results = results.model_copy(update={"plan": plan})
    for edit in edits:
        results = edit(results)
    results.criteria = list(criteria_rows(results))
    first = registered is not None and parse_plan(changed(full_plan(), registered), "test")
    judge(results, Registration("2025-02-10T09:00:00Z", first, None) if first else None)
    return results


def _matches(row, where):
    return all(getattr(row, column) == value for column, value in where.items())


def without(table, **where):
    """An edit that removes rows."""

    def edit(results):
        kept = [row for row in getattr(results, table) if not _matches(row, where)]
        assert len(kept) < len(getattr(results, table))
        return results.model_copy(update={table: kept})

    return edit


def altered(table, update, **where):
    """An edit that changes rows."""

    def edit(results):
        assert any(_matches(row, where) for row in getattr(results, table))
        rows = [row.model_copy(update=update) if _matches(row, where) else row for row in getattr(results, table)]
        return results.model_copy(update={table: rows})

    return edit


def added(table, row):
    return lambda results: results.model_copy(update={table: [*getattr(results, table), row]})


def confounded(factor, **columns):
    figures = {"levels": 2, "cramers_v": 1, "p_value": 0, "confounded": True}
    return added("confounding", ConfoundingRow(system=None, variable="sex", factor=factor, **figures, **columns))


def row_of(results, id):
    return next(row for row in results.conformance if row.id == id)


def gaps(results, level="shall"):
    short = ("unmet", "deviation")
    return {row.id: row.detail for row in results.conformance if row.level == level and row.status in short}
