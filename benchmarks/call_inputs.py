"""The seeded synthetic inputs of `calls.py`.

They are unlike the simulator's on purpose: the groups are unequal, some people take part far more than others, ids are
long text, scores are skewed, and Parquet has small row groups.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.calls import Size

SAMPLES_PER_PERSON = 4
LIST_LENGTH = 12
PEOPLE = """format = 1
subjects.path = "people.csv"
variables.sex = {}
variables.region = {}
variables.age.bins = [30, 55]
"""
SUBJECT_IDS = """intersections = [{ of = ["sex", "region"] }]
systems.a.comparisons.path = "scores.parquet"
"""
PLANS = {
    "subjects": SUBJECT_IDS + "threshold.target_fmr = 0.002",
    "stricter": SUBJECT_IDS + "threshold.target_fmr = 0.001",
    "samples": """samples.path = "samples.csv"
conditions.light = {}
threshold.target_fmr = 0.002
systems.a.comparisons.path = "pairs.csv"
""",
    "embeddings": """threshold.target_fmr = 0.0005
systems.a.embeddings = { path = "vectors.npy", samples = "vectors.csv" }
""",
    "searches": """threshold.target_fpir = 0.02
systems.a.identification = { searches = "searches.csv", candidates = "candidates.csv", gallery = "gallery.csv" }
""",
    "log": """conditions.gate = {}
threshold.value = 0.45
systems.a.transactions = { path = "log.csv", score = "score", start = "start", end = "end", max_attempts = 2 }
""",
}


def _names(pattern, numbers):
    """Return an id for each number, whose order is not that of the numbers."""
    return pl.select(pl.format(pattern, pl.Series(numbers) * 2_654_435_761 % 2**32)).to_series()


def _person_ids(numbers):
    return _names("user-{}", numbers)


def _sample_ids(numbers):
    return _names("img/{}.jpg", numbers)


def _words(random, words, count):
    """Draw words, each of which is rarer than the one before."""
    weights = 1 / np.arange(2, len(words) + 2)
    return pl.Series(words).gather(random.choice(len(words), count, p=weights / weights.sum()))


def _draw_people(random, size, count):
    """Draw people, of whom the first take part most often."""
    return (size.people * random.random(count) ** 1.4).astype(np.int64)


def _scores(random, is_mated):
    return np.where(is_mated, random.beta(9, 3, len(is_mated)), random.beta(2, 14, len(is_mated))).round(6)


def write_people(folder, random, size):
    people = {
        "subject": _person_ids(np.arange(size.people)),
        "sex": _words(random, ["female", "male"], size.people),
        "region": _words(random, [f"Region {letter}" for letter in "ABCDEFGHIJKL"[: size.regions]], size.people),
        "age": 18 + random.binomial(70, random.beta(2, 3, size.people)),
    }
    pl.DataFrame(people).write_csv(folder / "people.csv")


def write_trials(folder, random, size):
    """Write the same trials twice: with subject ids, and with sample ids and a condition."""
    probe = _draw_people(random, size, size.trials)
    reference = np.where(random.random(size.trials) < 0.03, probe, _draw_people(random, size, size.trials))
    samples = {
        "probe": probe * SAMPLES_PER_PERSON + random.integers(1, SAMPLES_PER_PERSON, size.trials),
        "reference": reference * SAMPLES_PER_PERSON,
    }
    trials = pl.DataFrame(samples | {"score": _scores(random, probe == reference)})
    trials = trials.unique(["probe", "reference"], keep="first", maintain_order=True)
    trials.select(
        probe_subject=_person_ids(trials["probe"] // SAMPLES_PER_PERSON),
        reference_subject=_person_ids(trials["reference"] // SAMPLES_PER_PERSON),
        score="score",
    ).write_parquet(folder / "scores.parquet", row_group_size=70_000)
    trials.with_columns(
        probe=_sample_ids(trials["probe"]),
        reference=_sample_ids(trials["reference"]),
        light=_words(random, ["office", "daylight", "dim"], len(trials)),
    ).write_csv(folder / "pairs.csv")
    numbers = np.arange(size.people * SAMPLES_PER_PERSON)
    owners = {"sample": _sample_ids(numbers), "subject": _person_ids(numbers // SAMPLES_PER_PERSON)}
    pl.DataFrame(owners).write_csv(folder / "samples.csv")


def write_embeddings(folder, random, size):
    people = _draw_people(random, size, size.vectors) % (size.vectors // 5)
    centres = random.normal(size=(people.max() + 1, 192))
    vectors = centres[people] + random.normal(size=(size.vectors, 192)) * random.gamma(12, 0.09, (size.vectors, 1))
    np.save(folder / "vectors.npy", vectors.astype(np.float32))
    owners = {"sample": _sample_ids(np.arange(size.vectors)), "subject": _person_ids(people)}
    pl.DataFrame(owners).write_csv(folder / "vectors.csv")


def write_searches(folder, random, size):
    """Write searches of a gallery that holds the first third of the people. Most lists of a mate have that mate."""
    enrolled, count = size.people // 3, size.candidates // LIST_LENGTH
    gallery = {"reference": _sample_ids(np.arange(enrolled)), "subject": _person_ids(np.arange(enrolled))}
    pl.DataFrame(gallery).write_csv(folder / "gallery.csv")
    people = _draw_people(random, size, count)
    searches = _names("query-{}", np.arange(count))
    pl.DataFrame({"search": searches, "subject": _person_ids(people)}).write_csv(folder / "searches.csv")

    steps = random.integers(1, enrolled // LIST_LENGTH, (count, LIST_LENGTH))
    steps[(people < enrolled) & (random.random(count) < 0.97), 0] = 0
    references = (people[:, None] + steps.cumsum(axis=1)) % enrolled
    scores = _scores(random, (references == people[:, None]).ravel())
    search = np.arange(count).repeat(LIST_LENGTH)
    candidates = pl.DataFrame({"search": searches.gather(search), "reference": _sample_ids(references.ravel())})
    candidates.with_columns(score=scores)[np.lexsort((-scores, search))].write_csv(folder / "candidates.csv")


def write_log(folder, random, size):
    """Write a log of visits to a gate. A visit whose first attempt fails has a second."""
    scores = _scores(random, np.ones(size.attempts, bool))
    outcomes = np.select([random.random(size.attempts) < 0.06, scores < 0.45], [0, 1], 2)
    has_failed = outcomes < 2
    is_retry = np.roll(has_failed & ~np.roll(has_failed, 1), 1)
    is_retry[0] = False
    visits = np.cumsum(~is_retry) - 1
    starts = 1_720_000_000_000 + np.cumsum(random.integers(20_000, 40_000, size.attempts))
    ends = starts + (1000 * random.gamma(4, 0.8, size.attempts)).astype(np.int64)
    pl.select(
        transaction=_names("visit-{}", visits),
        subject=_person_ids(_draw_people(random, size, size.attempts)[visits]),
        gate=_words(random, [f"Gate {letter}" for letter in "ABCDE"], size.attempts).gather(visits),
        stage=pl.lit("verify"),
        start=pl.from_epoch(pl.Series(starts), "ms").dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ"),
        end=pl.from_epoch(pl.Series(ends), "ms").dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ"),
        outcome=pl.Series(["not_acquired", "non_match", "match"]).gather(outcomes),
        score=pl.Series(np.where(outcomes == 0, np.nan, scores), nan_to_null=True),
    ).write_csv(folder / "log.csv")


def write_rates(folder, random, size):
    """Write a long table of published counts, with a row for each system, group and metric."""
    rows = []
    for system in range(size.systems):
        for metric, trials, usual_rate in (("fnmr", 30_000, 0.01), ("fmr", 4_000_000, 0.0002)):
            rate = usual_rate * random.lognormal(0, 0.7)
            for group in range(size.regions):
                group_trials = trials // (group + 1)
                errors = random.binomial(group_trials, rate * random.lognormal(0, 0.3))
                rows.append((f"vendor_{system:03}", f"Region {group}", metric, errors, group_trials))
    pl.DataFrame(rows, ["system", "group", "metric", "errors", "trials"], orient="row").write_csv(folder / "rates.csv")


def write_inputs(folder, size):
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(7)
    for write in (write_people, write_trials, write_embeddings, write_searches, write_log, write_rates):
        write(folder, random, size)
    for name, text in PLANS.items():
        (folder / f"{name}.toml").write_text(PEOPLE + text, encoding="utf-8")


if __name__ == "__main__":
    write_inputs(Path(sys.argv[1]), Size(*map(int, sys.argv[2:])))
