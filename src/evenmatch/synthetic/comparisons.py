"""Simulating a system that gives 1:1 scores, with one threshold or with one for each sex.

In this package `system` is a system's position in the study, from 0, and `name` is what the plan calls it.
`settings.fnmr_of(system)` is its FNMR in the first cell, and `settings.ratio_of(system)` is the last cell's error rate
over the first cell's.

Scores are normal with unit variance. A *cell* is a combination of groups, such as sex and region. The first cell is
served best and the last worst. An *effect* is a shift of the mean score, in standard deviations, that goes with a
person's demographics. The *truth* is the model's exact rates, which are written to truth.csv.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.special import ndtri

from evenmatch.synthetic.files import SimulatedSystem, batches
from evenmatch.synthetic.matcher import Matcher, PartnerDraw
from evenmatch.synthetic.people import PlantedEffects, SyntheticGroups, SyntheticPeople, random_stream
from evenmatch.synthetic.settings import SimulationSettings
from evenmatch.synthetic.truth import TrueValue, true_threshold

MATED_SCORE_SLOPES = {"age": -0.008, "skin_lightness": 0.015}
"""How many standard deviations the mated score moves for each year of age, and for each unit of L*."""
_MISLABELLED_SHARE = 0.05
"""The share of people whose sex a system with a threshold for each sex guesses wrongly."""
_THRESHOLD_SHIFTS = {"F": -0.1, "M": 0.1}
"""What such a system adds to the common threshold for each sex, in standard deviations of the score."""
DEFAULT_ROWS_PER_SUBJECT = 250


def probit_gap(rate: float, ratio: float) -> float:
    """Return the shift of a normal score, in standard deviations, that multiplies an error rate by `ratio`."""
    return float(ndtri(rate * ratio) - ndtri(rate))


def mated_effects(settings: SimulationSettings, people: SyntheticPeople, system: int) -> PlantedEffects:
    """Return the effects on the mated score that make the last cell's FNMR `ratio_of(system)` times the first cell's.

    If the study has continuous variables, the slopes on age and skin lightness are included.
    """
    gap = probit_gap(settings.fnmr_of(system), settings.ratio_of(system))
    # The mean score falls in even steps, from no shift in the first cell to the whole gap in the last.
    effects = people.rising_effects(-gap)
    if settings.continuous:
        effects |= MATED_SCORE_SLOPES
    return effects


def target_section(name: str, key: str, target: float, threshold: float) -> str:
    """Return the TOML that sets a system's threshold by a target rate, with the true threshold in a comment.

    `key` is "target_fmr" or "target_fpir".
    """
    return (
        f"[systems.{name}.threshold]\n{key} = {target!r}\n"
        f"# value = {threshold!r}   # in place of the target: the threshold of truth.csv\n"
    )


def simulate_comparisons(
    settings: SimulationSettings, people: SyntheticPeople, system: int, name: str
) -> SimulatedSystem:
    """Simulate a system whose one threshold is set for a target FMR."""
    matcher = planted_matcher(settings, people, system)
    file = f"scores-{name}.{settings.format}"
    plan = f'[systems.{name}.comparisons]\npath = "{file}"\n\n'
    plan += target_section(name, "target_fmr", settings.fmr, matcher.threshold)
    return SimulatedSystem(
        files={file: _scored_trials(settings, matcher)},
        plan=plan,
        truth=[true_threshold("fmr", matcher.threshold), *matcher.truth()],
    )


def simulate_group_thresholds(
    settings: SimulationSettings, people: SyntheticPeople, system: int, name: str
) -> SimulatedSystem:
    """Simulate a system that guesses the reference's sex, and is stricter with the sex that has more false matches."""
    matcher = planted_matcher(settings, people, system)
    sex = people.groups["sex"]
    mislabelled = random_stream(settings.seed, "labels", system).random(len(people)) < _MISLABELLED_SHARE
    # The codes of the two sexes are 0 and 1.
    guessed_sex = SyntheticGroups(sex.labels, np.where(mislabelled, 1 - sex.codes, sex.codes))
    thresholds = {label: round(matcher.threshold + _THRESHOLD_SHIFTS[label], 4) for label in sex.labels}
    threshold_of_person = np.array(list(thresholds.values()))[guessed_sex.codes]

    file = f"scores-{name}.{settings.format}"
    column = f"sex_by_{name}"
    listed_thresholds = ", ".join(f"{label} = {threshold}" for label, threshold in thresholds.items())
    plan = (
        f'[systems.{name}.comparisons]\npath = "{file}"\n\n'
        f'[systems.{name}.threshold.by_group]\ncolumn = "{column}"\nvariable = "sex"\nside = "reference"\n'
        f"values = {{ {listed_thresholds} }}\n"
    )
    truth = [
        TrueValue(variable=column, group=label, metric="fmr", measure="threshold", value=threshold)
        for label, threshold in thresholds.items()
    ]
    truth += matcher.truth(threshold_of_person)
    return SimulatedSystem(
        files={file: _scored_trials(settings, matcher)}, plan=plan, truth=truth, columns={column: guessed_sex.column()}
    )


def planted_matcher(settings: SimulationSettings, people: SyntheticPeople, system: int) -> Matcher:
    """Return the matcher with the rates, gaps and correlations that the settings ask of one system."""
    return Matcher(
        people,
        fmr=settings.fmr,
        fnmr=settings.fnmr_of(system),
        mated_effects=mated_effects(settings, people, system),
        non_mated_effects=people.rising_effects(probit_gap(settings.fmr, settings.ratio_of(system))),
        subject_share=settings.subject_share,
        non_mated_share=settings.non_mated_share,
        pair_share=settings.pair_share,
        seed=settings.seed,
        system=system,
    )


def _scored_trials(settings: SimulationSettings, matcher: Matcher) -> Iterator[pl.DataFrame]:
    """Yield the table of scores in batches. The pairs of people in the trials are the same for every system."""
    people = matcher.people
    partners = PartnerDraw(people.cells.codes)
    for batch, rows in batches(settings.row_count(DEFAULT_ROWS_PER_SUBJECT)):
        random = random_stream(settings.seed, "trials", batch)
        probe = random.integers(0, len(people), len(rows))
        reference = partners.draw(probe, random)  # Always someone else. Some trials are then made mated.
        # The running total is rounded, so that the share is exact however the rows are cut into batches.
        mated_count = round(rows.stop * settings.mated_share) - round(rows.start * settings.mated_share)
        mated_rows = random.choice(len(rows), mated_count, replace=False, shuffle=False)
        reference[mated_rows] = probe[mated_rows]
        yield pl.DataFrame(
            {
                "probe_subject": people.ids.gather(probe.astype(np.uint32)),
                "reference_subject": people.ids.gather(reference.astype(np.uint32)),
                "score": matcher.scores(probe, reference, batch),
            }
        )
