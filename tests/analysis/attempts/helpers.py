"""Synthetic attempts, the layouts that they can be saved in, and plain loops that count them."""

import math
import statistics
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import polars as pl

from tests.analysis.helpers import analysed

OUTCOMES = ["match", "non_match", "not_acquired", "not_live", "no_score", "gave_up"]
COMPARED = ("match", "non_match", "no_score")
SCORES = {"match": 0.9, "non_match": 0.2}
LAYOUTS = ["results", "scored_results", "stages_and_scores", "decisions", "results_and_scores", "results_and_plain"]
QUICK = {"min_subjects": 2, "skip": ["scores", "sweep", "robustness"]}


class Attempt(NamedTuple):
    subject: int
    transaction: int
    attempt: int
    outcome: str
    phone: str = "a"


def sex_of(subject):
    return "FM"[subject % 2]


def random_attempts(seed, people=16):
    """Up to four attempts to a transaction, some of them after a match."""
    rng = np.random.default_rng(seed)
    attempts = []
    for subject in range(people):
        for transaction in range(1, rng.integers(2, 6)):
            phone = str(rng.choice(["a", "b"]))
            for attempt in range(1, 5):
                outcome = str(rng.choice(OUTCOMES, p=[0.3, 0.25, 0.15, 0.15, 0.1, 0.05]))
                attempts.append(Attempt(subject, transaction, attempt, outcome, phone))
                if outcome == "gave_up" or rng.random() < (0.8 if outcome == "match" else 0.1):
                    break
    return attempts


def save(folder, name, rows):
    """Write some rows in a shuffled order, and return the file's path."""
    pl.DataFrame(rows, infer_schema_length=None).sample(fraction=1, shuffle=True, seed=1).write_csv(folder / name)
    return str(folder / name)


def score_rows(attempts):
    rows = []
    for row in attempts:
        if row.outcome in COMPARED:
            people = {"probe_subject": row.subject, "reference_subject": row.subject}
            place = {"transaction": row.transaction, "attempt": row.attempt, "phone": row.phone}
            rows.append(people | place | {"score": SCORES.get(row.outcome)})
    return rows


def stage_rows(attempts):
    rows = []
    for row in attempts:
        acquired = {"not_acquired": "failure", "gave_up": "gave_up"}.get(row.outcome, "success")
        rows.append(row._asdict() | {"stage": "acquire", "outcome": acquired})
        if acquired == "success":
            live = "failure" if row.outcome == "not_live" else "success"
            rows.append(row._asdict() | {"stage": "liveness", "outcome": live})
    return rows


def enrol_rows(enrolled):
    """The enrolments, from whether each person succeeded."""
    return [
        Attempt(subject, 0, 1, "success" if succeeded else "failure")._asdict() | {"stage": "enrol"}
        for subject, succeeded in enrolled.items()
    ]


def without(rows, *columns):
    return [{name: value for name, value in row.items() if name not in columns} for row in rows]


def system_in(layout, folder, attempts, enrolled=None, **policy):
    """A system whose files hold these attempts in one layout."""
    log = enrol_rows(enrolled or {})
    system = {}
    if layout == "decisions":
        rows = [row._asdict() for row in attempts]
        limit = {"max_attempts": policy["max_attempts"]} if "max_attempts" in policy else {}
        path, values = save(folder, "scores.csv", rows), {word: word for word in OUTCOMES}
        system["comparisons"] = {"path": path, "subject": "subject", "decision": "outcome", "values": values} | limit
    elif layout == "stages_and_scores":
        log += stage_rows(attempts)
    else:
        log += [row._asdict() | {"stage": "verify", "points": SCORES.get(row.outcome)} for row in attempts]
    if layout in ("stages_and_scores", "results_and_scores"):
        system["comparisons"] = {"path": save(folder, "scores.csv", score_rows(attempts))}
    if layout == "results_and_plain":
        rows = without(score_rows(attempts), "transaction", "attempt")
        system["comparisons"] = {"path": save(folder, "scores.csv", rows)}
    if log:
        system["transactions"] = {"path": save(folder, "log.csv", log), "roll_up": "any"} | policy
    if layout == "scored_results":
        system["transactions"]["score"] = "points"
    if layout not in ("results", "decisions"):
        system["threshold"] = {"value": 0.5}
    return system


def run(folder, system, people=20, analysis=None, **more):
    subjects = [{"subject": subject, "sex": sex_of(subject)} for subject in range(people)]
    plan = {"format": 1, "subjects": {"path": save(folder, "subjects.csv", subjects)}, "variables": {"sex": {}}}
    return analysed(plan | {"analysis": QUICK | (analysis or {}), "systems": {"a": system}} | more)


def counts(result, metric, group=None):
    """(errors, trials) of everyone or of one sex, or None if the metric is not reported."""
    rows = result.rates.filter(metric=metric)
    rows = rows.filter(group=group) if group else rows.filter(pl.col("variable").is_null())
    return rows.select("errors", "trials").row(0) if len(rows) else None


def counts_by_level(result, metric, by="phone"):
    rows = result.strata.filter(pl.col("variable").is_null(), metric=metric, by=by)
    return {level: (errors, trials) for level, errors, trials in rows.select("level", "errors", "trials").rows()}


def note_codes(result):
    return set(result.notes["code"].drop_nulls())


def by_loop(attempts, enrolled=None, roll_up="any", max_attempts=math.inf):
    """(errors, trials) of each rate, by a plain loop over the definitions in docs/methods.md."""
    allowed = [row for row in attempts if row.attempt <= max_attempts]
    matches = defaultdict(list)
    for row in sorted(allowed):
        matches[row.subject, row.transaction].append(row.outcome == "match")
    passes = {"any": any, "all": all, "first": lambda seen: seen[0], "last": lambda seen: seen[-1]}[roll_up]
    rejected = sum(not passes(seen) for seen in matches.values())
    made = [row for row in allowed if row.outcome != "gave_up"]
    rates = {"frr": (rejected, len(matches)), "false_reject": (sum(row.outcome != "match" for row in made), len(made))}
    if enrolled:
        people = [subject for subject, _ in matches]
        each = math.ceil(statistics.median(people.count(subject) for subject in set(people)))
        added = each * list(enrolled.values()).count(False)
        rates["gfrr"] = rejected + added, len(matches) + added
    return rates
