"""Small studies in which every count is chosen, so that what changed is known exactly."""

import numpy as np
import polars as pl

import evenmatch

PEOPLE, TRIALS = 120, 10
IDS = [f"s{number:03}" for number in range(PEOPLE)]
GROUPS = np.resize(["A", "B", "C", "D"], PEOPLE)
SUBJECTS = pl.DataFrame({"subject": IDS, "group": GROUPS, "age": np.arange(PEOPLE) // 2 + 20})
QUICK = {"skip": ["scores", "sweep", "robustness"]}
PLAN = {
    "format": 1,
    "subjects": {"path": SUBJECTS},
    "variables": {"group": {}},
    "threshold": {"value": 0.5},
    "analysis": QUICK,
}


def scores(misses=1, false_matches=1, unscored=0, dropped=0):
    """Each person has ten mated trials and ten non-mated ones, with so many errors. A dict gives them by group.

    `unscored` of a person's mated trials have no score. Half of the people lack `dropped` of theirs.
    """
    rows = []
    for number, (person, group) in enumerate(zip(IDS, GROUPS, strict=True)):
        missed = misses[group] if isinstance(misses, dict) else misses
        mated = [0.1] * missed + [None] * unscored
        mated += [0.9] * (TRIALS - len(mated) - (dropped if number % 8 < 4 else 0))
        rows += [(person, person, score) for score in mated]
        for step in range(TRIALS):
            rows.append((person, IDS[(number + 4 * step + 4) % PEOPLE], 0.8 if step < false_matches else 0.2))
    return pl.DataFrame(rows, schema=["probe_subject", "reference_subject", "score"], orient="row")


def evaluated(table=None, systems=None, **keys):
    """The result of one system "a" with this table of scores, or of several by their names."""
    systems = systems or {"a": scores() if table is None else table}
    settings = {name: {"comparisons": {"path": each}} for name, each in systems.items()}
    return evenmatch.evaluate(PLAN | {"systems": settings} | keys)


def changes(result, metric):
    """What is shown of one metric, by group. Everyone is None."""
    return dict(result.rate_changes.filter(metric=metric).select("group", "change").rows())


def limit(value, metric="fnmr", **keys):
    return {"criteria": [{"metric": metric, "limit": value, "scope": "overall"} | keys]}
