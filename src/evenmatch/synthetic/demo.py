"""The synthetic study of `evenmatch demo`: a scenario test of one kiosk, whose samples two matchers compare.

A `Station` simulates the kiosk's log of enrolments and acquisitions, and a `Matcher` simulates scores with unit
variance. Effects are given by variable, as a slope or as a shift for some groups. A matcher's are in standard
deviations of the score, a `Risk`'s are added to the probit of its rate, and those on durations are in seconds. Each
`..._share` is a share of the variance. A *cell* is a combination of sex and age group.
"""

from dataclasses import replace
from importlib.resources import files

import numpy as np
import polars as pl

from evenmatch.synthetic.files import FileContent
from evenmatch.synthetic.matcher import Matcher, PartnerDraw
from evenmatch.synthetic.people import SyntheticPeople, random_stream
from evenmatch.synthetic.transactions import Risk, Station

SUBJECTS = 6000
VISITS = 5
NON_MATED_TRIALS = 300_000
SEED = 0


def demo_plan() -> str:
    """Return the text of the demo's plan, whose opening comment lists the planted effects."""
    return files(__package__).joinpath("demo_plan.toml").read_text(encoding="utf-8")


def demo_tables() -> dict[str, FileContent]:
    """Return the demo's tables by file name: the people, the kiosk's log, and each matcher's scores."""
    # Two cells are the two sexes, with no regions. The cells are then redefined as sex by age group.
    people = replace(SyntheticPeople.draw(SUBJECTS, cells=2, continuous=True, seed=SEED), crossed=("sex", "age"))
    kiosk = Station(
        people,
        visits=VISITS,
        failures={"enrol": Risk(0.03, {}), "acquire": Risk(0.03, {"skin_lightness": -0.02})},
        opt_out=Risk(0.025, {"sex": {"F": 0.4}}),
        assisted=Risk(0.04, {"age": {"50+": 0.5}}),
        duration_effects={"age": 0.05},
        subject_share=0.3,
        seed=SEED,
    )
    installed = Matcher(
        people,
        fmr=1e-3,
        fnmr=0.015,
        mated_effects={"skin_lightness": 0.02},
        non_mated_effects={"sex": {"F": 0.3}},
        subject_share=0.3,
        non_mated_share=0.1,
        pair_share=0.1,
        seed=SEED,
    )
    candidate = replace(installed, fnmr=0.028, mated_effects={}, non_mated_effects={}, system=1)
    log = pl.concat(kiosk.log())
    trials = _trials(people, log)
    # A person's number is the position of their id among the sorted ids.
    probe = people.ids.search_sorted(trials["probe_subject"]).to_numpy()
    reference = people.ids.search_sorted(trials["reference_subject"]).to_numpy()

    def scored(matcher: Matcher, centre: float, spread: float) -> list[pl.DataFrame]:
        """Return the trials with a matcher's scores, on a scale of its own, as vendors' scores are."""
        scores = matcher.scores(probe, reference, batch=0).astype(float)
        return [trials.with_columns(score=np.round(centre + spread * scores, 4))]

    return {
        "subjects.csv": [people.table()],
        "kiosk-log.csv": [log.with_columns(pl.col("duration").round(1))],
        "scores-installed.csv": scored(installed, centre=0.1, spread=0.08),
        "scores-candidate.parquet": scored(candidate, centre=35, spread=6),
    }


def _trials(people: SyntheticPeople, log: pl.DataFrame) -> pl.DataFrame:
    """Return the trials, without scores: every acquired sample against its owner's enrolment, and non-mated ones.

    Non-mated trials are drawn at random and repeats are dropped, so there may be fewer than `NON_MATED_TRIALS`.
    """
    successes = log.filter(outcome="success")
    enrolled = successes.filter(stage="enrol")["subject"]
    samples = successes.filter(stage="acquire").select(
        probe_subject="subject", probe=pl.format("{}-{}", "subject", "transaction")
    )
    mated = samples.with_columns(reference_subject="probe_subject")

    random = random_stream(SEED, "trials")
    probes = samples[random.integers(0, len(samples), NON_MATED_TRIALS)]
    # References are drawn among the enrolled people, who are numbered by their position in `enrolled`.
    cell_of_enrolled = people.cells.codes[people.ids.search_sorted(enrolled).to_numpy()]
    probe_positions = enrolled.search_sorted(probes["probe_subject"]).to_numpy()
    reference_positions = PartnerDraw(cell_of_enrolled).draw(probe_positions, random)
    non_mated = probes.with_columns(reference_subject=enrolled.gather(reference_positions))

    # A sample's id is its subject and its visit, and the enrolled sample has the number 0.
    trials = pl.concat([mated, non_mated]).with_columns(reference=pl.col("reference_subject") + "-0")
    return trials.unique(maintain_order=True).sort("probe", maintain_order=True)
