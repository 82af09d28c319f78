"""1:1 comparison scores, at one threshold or at one for each group."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl
from scipy.special import ndtri

from evenmatch.synthetic.files import SimulatedSystem, batches
from evenmatch.synthetic.matcher import Matcher, Partners
from evenmatch.synthetic.people import Effects, Groups, People, stream
from evenmatch.synthetic.settings import Settings
from evenmatch.synthetic.truth import Fact

SLOPES = {"age": -0.008, "skin_lightness": 0.015}
"""Standard deviations of mated score for each year, and for each unit of L*."""
MISLABELLED = 0.05
_ROWS_PER_SUBJECT = 250


def probit_gap(rate: float, ratio: float) -> float:
    """The shift of a normal score that multiplies an error rate by `ratio`."""
    return float(ndtri(rate * ratio) - ndtri(rate))


def mated_effects(settings: Settings, people: People, system: int) -> Effects:
    gap = probit_gap(settings.fnmr * settings.rate_factor(system), settings.ratio_of(system))
    return people.gradient(-gap) | (SLOPES if settings.continuous else {})


def _matcher(settings: Settings, people: People, system: int) -> Matcher:
    return Matcher(
        people,
        fmr=settings.fmr,
        fnmr=settings.fnmr * settings.rate_factor(system),
        mated_effects=mated_effects(settings, people, system),
        non_mated_effects=people.gradient(probit_gap(settings.fmr, settings.ratio_of(system))),
        subject_share=settings.subject_share,
        non_mated_share=settings.non_mated_share,
        pair_share=settings.pair_share,
        seed=settings.seed,
        system=system,
    )


def _trials(settings: Settings, matcher: Matcher) -> Iterator[pl.DataFrame]:
    people = matcher.people
    partners = Partners(people.cells.codes)
    for batch, rows in batches(settings.rows_or(_ROWS_PER_SUBJECT)):
        random = stream(settings.seed, "trials", batch)
        probe = random.integers(0, len(people), len(rows))
        reference = partners.draw(probe, random)
        count = round(rows.stop * settings.mated_share) - round(rows.start * settings.mated_share)
        mated = random.choice(len(rows), count, replace=False, shuffle=False)
        reference[mated] = probe[mated]
        yield pl.DataFrame(
            {
                "probe_subject": people.ids.gather(probe.astype(np.uint32)),
                "reference_subject": people.ids.gather(reference.astype(np.uint32)),
                "score": matcher.scores(probe, reference, batch),
            }
        )


def target_section(name: str, key: str, target: float, threshold: float) -> str:
    return (
        f"[systems.{name}.threshold]\n{key} = {target!r}\n"
        f"# value = {threshold!r}   # in place of the target: the threshold of truth.csv\n"
    )


def comparisons(settings: Settings, people: People, system: int, name: str) -> SimulatedSystem:
    matcher = _matcher(settings, people, system)
    file = f"scores-{name}.{settings.format}"
    return SimulatedSystem(
        {file: _trials(settings, matcher)},
        f'[systems.{name}.comparisons]\npath = "{file}"\n\n'
        + target_section(name, "target_fmr", settings.fmr, matcher.threshold),
        [Fact(None, None, "fmr", "threshold", matcher.threshold), *matcher.truth()],
    )


def group_thresholds(settings: Settings, people: People, system: int, name: str) -> SimulatedSystem:
    """A system that guesses the reference's sex, and is stricter with the sex that has more false matches."""
    matcher = _matcher(settings, people, system)
    file, column, sex = f"scores-{name}.{settings.format}", f"sex_by_{name}", people.groups["sex"]
    wrong = stream(settings.seed, "labels", system).random(len(people)) < MISLABELLED
    guessed = Groups(sex.labels, sex.codes ^ wrong)
    values: Mapping[str, float] = {
        label: round(matcher.threshold + step, 4) for label, step in zip(sex.labels, (-0.1, 0.1), strict=True)
    }
    return SimulatedSystem(
        {file: _trials(settings, matcher)},
        f'[systems.{name}.comparisons]\npath = "{file}"\n\n'
        f'[systems.{name}.threshold.by_group]\ncolumn = "{column}"\nvariable = "sex"\nside = "reference"\n'
        f"values = {{ {', '.join(f'{label} = {value}' for label, value in values.items())} }}\n",
        [
            *(Fact(column, label, "fmr", "threshold", value) for label, value in values.items()),
            *matcher.truth(np.array(list(values.values()))[guessed.codes]),
        ],
        {column: guessed.column()},
    )
