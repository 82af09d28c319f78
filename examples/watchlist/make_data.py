"""Write the synthetic watch-list's four tables into the current folder.

Two effects are planted. Women look more like one another than men do, so they draw more false alerts, mostly
to other women. Older people change more between photographs, so they are missed more often.
"""

import numpy as np
import polars as pl

PEOPLE, LISTED, FILLER, VISITS, DIMENSIONS = 1200, 480, 200, 3, 128
LIST_LENGTH, CUT_OFF = 5, 0.3

random = np.random.default_rng(0)
female = random.random(PEOPLE + FILLER) < 0.5
age = random.integers(18, 80, PEOPLE + FILLER)
faces = random.normal(size=(PEOPLE + FILLER, DIMENSIONS))
faces[female, 0] += 4.5
faces[~female, 1] += 3.5
change = random.lognormal(0, 0.12, PEOPLE + FILLER) * np.where(age >= 55, 1.0, 0.88)


def photograph(people):
    vectors = faces[people] + change[people, None] * random.normal(size=(len(people), DIMENSIONS))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def ids(prefix, numbers):
    return [f"{prefix}{number + 1}" for number in numbers]


# A quarter of the listed people have a second reference.
enrolled = np.concatenate((np.arange(LISTED), np.arange(LISTED // 4), PEOPLE + np.arange(FILLER)))
passing = np.repeat(np.arange(PEOPLE), VISITS)
scores = photograph(passing) @ photograph(enrolled).T
ranked = np.argsort(-scores, axis=1)[:, :LIST_LENGTH]
search, place = np.nonzero(np.take_along_axis(scores, ranked, axis=1) >= CUT_OFF)
reference = ranked[search, place]

tables = {
    "subjects": {
        "subject": ids("P", range(PEOPLE)),
        "sex": np.where(female, "F", "M")[:PEOPLE],
        "age": age[:PEOPLE],
    },
    "gallery": {
        "reference": ids("R", range(len(enrolled))),
        "subject": ids("P", enrolled[:-FILLER]) + [None] * FILLER,
    },
    "searches": {"search": ids("S", range(len(passing))), "subject": ids("P", passing)},
    "candidates": {
        "search": ids("S", search),
        "reference": ids("R", reference),
        "score": scores[search, reference].round(3),
    },
}
for name, columns in tables.items():
    pl.DataFrame(columns).write_csv(f"{name}.csv")
