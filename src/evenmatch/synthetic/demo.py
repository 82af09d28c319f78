"""The demo's scenario test: one kiosk, whose samples two matchers compare."""

from dataclasses import replace
from importlib.resources import files

import numpy as np
import polars as pl

from evenmatch.synthetic.files import Content
from evenmatch.synthetic.matcher import Matcher, Partners
from evenmatch.synthetic.people import People, stream
from evenmatch.synthetic.transactions import Risk, Station

SUBJECTS = 6000
VISITS = 5
NON_MATED_TRIALS = 300_000
SEED = 0


def demo_plan() -> str:
    """Its opening comment lists the planted effects."""
    return files(__package__).joinpath("demo_plan.toml").read_text(encoding="utf-8")


def demo_tables() -> dict[str, Content]:
    people = replace(People.draw(SUBJECTS, 2, continuous=True, seed=SEED), crossed=("sex", "age"))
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
    probe, reference = (people.ids.search_sorted(trials[f"{side}_subject"]) for side in ("probe", "reference"))

    def scored(matcher: Matcher, centre: float, spread: float) -> list[pl.DataFrame]:
        scores = matcher.scores(probe.to_numpy(), reference.to_numpy(), batch=0).astype(float)
        return [trials.with_columns(score=np.round(centre + spread * scores, 4))]

    return {
        "subjects.csv": [people.table()],
        "kiosk-log.csv": [log.with_columns(pl.col("duration").round(1))],
        "scores-installed.csv": scored(installed, 0.1, 0.08),
        "scores-candidate.parquet": scored(candidate, 35, 6),
    }


def _trials(people: People, log: pl.DataFrame) -> pl.DataFrame:
    """Every acquired sample against its owner's enrolment, and a draw of them against other people's."""
    successes = log.filter(outcome="success")
    enrolled = successes.filter(stage="enrol")["subject"]
    samples = successes.filter(stage="acquire").select(
        probe_subject="subject", probe=pl.format("{}-{}", "subject", "transaction")
    )
    random = stream(SEED, "trials")
    probes = samples[random.integers(0, len(samples), NON_MATED_TRIALS)]
    partners = Partners(people.cells.codes[people.ids.search_sorted(enrolled).to_numpy()])
    others = partners.draw(enrolled.search_sorted(probes["probe_subject"]).to_numpy(), random)
    return (
        pl.concat(
            [
                samples.with_columns(reference_subject="probe_subject"),
                probes.with_columns(reference_subject=enrolled.gather(others)),
            ]
        )
        .with_columns(reference=pl.col("reference_subject") + "-0")
        .unique(maintain_order=True)
        .sort("probe", maintain_order=True)
    )
