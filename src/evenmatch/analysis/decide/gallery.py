"""The FPIR of searching a deployment's gallery, as far as a 1:1 system's non-mated trials show it.

How much they show depends on their design (see `stats.projection` for the methods):

- If every probe was compared with every reference exactly once, galleries can be drawn from the references. That gives
  an estimate with its limits or, for a gallery that is larger than the test can show, only the limits.
- Other trials do not tell which false matches one search would have together. They give only an upper limit, by the
  product rule at the upper limits of the FMRs between groups.
- Trials without subject ids give nothing, since the limits of their FMRs hold only if nobody is in two trials.

A *subject* is a person, known by a number from 0. A `CountedPairs` lists ordered pairs of subjects, each with a count.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evenmatch._arrays import Bools, Ints
from evenmatch.analysis.metric import Metric, positions_by_group
from evenmatch.analysis.study import Measurements, Study
from evenmatch.catalogue.reasons import Reason
from evenmatch.plan.analysis import Deployment
from evenmatch.plan.labels import MISSING
from evenmatch.read.people.population import Grouping
from evenmatch.result.rates import CrossGroupRow
from evenmatch.stats.projection import (
    LEAST_PEOPLE,
    CrossComparison,
    ProjectedFpir,
    product_rule_fpir,
    projected_fpir,
)
from evenmatch.tally.pair_list import CountedPairs

_UPPER_LIMIT = (
    "The upper limit is what the FMRs allow if false matches are spread evenly over searches. Where a few people draw "
    "most of them, the real FPIR is far lower."
)
_NOTES: dict[Reason | None, str] = {
    None: "Projected, not measured: the mean over all galleries of this size that can be drawn from the tested people.",
    "gallery_too_large": (
        "The gallery is larger than this test can show, so there is a range and no estimate. The lower limit is that "
        f"of the largest gallery that the tested people can fill, and a larger one can only do worse. {_UPPER_LIMIT} "
        "An estimate needs a test with at least two more people of each group than the gallery has."
    ),
    "not_all_pairs": (
        "There is only an upper limit, since these trials do not show which false matches would fall in one search. "
        f"That needs one sample of each person, and every probe compared once with every reference. {_UPPER_LIMIT}"
    ),
    "too_few_subjects": (
        f"There is only an upper limit, since a group has fewer than {LEAST_PEOPLE} tested probes or references. "
        f"{_UPPER_LIMIT}"
    ),
    "not_measured": f"There is only an upper limit, since too many pairs have false matches to list. {_UPPER_LIMIT}",
    "no_subject_ids": (
        "The trials name nobody, so they do not show how much people differ in drawing false matches, and no limit "
        "would be dependable. Give each trial’s subject ids."
    ),
}
"""The note of a projection, by the reason why it has no estimate."""


class GalleryProjection(NamedTuple):
    """What is known of the FPIR of some probes, and why there is no estimate if there is none."""

    fpir: ProjectedFpir
    reason: Reason | None
    note: str

    @classmethod
    def noted(cls, fpir: ProjectedFpir, reason: Reason | None) -> "GalleryProjection":
        """Return a projection with the usual note for its reason."""
        return cls(fpir, reason, _NOTES[reason])


class _Roles(NamedTuple):
    """Who was a probe and who a reference, in trials that compare every probe with every reference once."""

    is_probe: Bools
    is_reference: Bools
    is_mirrored: bool
    """Whether every two people were compared in one order only, so that each trial stands for both orders."""


def gallery_projections(
    study: Study, deployment: Deployment, measurements: Measurements, cross_group: Sequence[CrossGroupRow]
) -> dict[str, GalleryProjection]:
    """Return the FPIR of each group's probes in the deployment's gallery.

    `cross_group` is the result's table of FMRs by the probe's group and the reference's group.
    """
    grouping = study.population.groupings[deployment.variable]
    probe_groups = [label for label in grouping.labels if label != MISSING or label in deployment.mix]
    if study.population.anonymous:
        return dict.fromkeys(probe_groups, GalleryProjection.noted(ProjectedFpir(), "no_subject_ids"))

    fmr = next(metric for metric in measurements.metrics if metric.name == "fmr")
    assert fmr.pairs is not None
    roles = _roles_if_all_compared_once(study, measurements, fmr)
    upper_fmrs = {}
    for row in cross_group:
        if (row.system, row.variable) == (measurements.system, deployment.variable) and row.upper is not None:
            upper_fmrs[row.probe_group, row.reference_group] = row.upper
            if roles is not None and roles.is_mirrored:
                upper_fmrs.setdefault((row.reference_group, row.probe_group), row.upper)

    gallery = {group: people for group, people in deployment.gallery.items() if people}
    trials = _NonMatedTrials(grouping, roles, fmr.pairs.with_errors, upper_fmrs)
    return {group: trials.projection(group, gallery, study.plan.analysis.alpha) for group in probe_groups}


def projection_of_mix(by_group: Mapping[str, GalleryProjection], mix: Mapping[str, float]) -> GalleryProjection:
    """Return the FPIR of probes that come from the groups in the shares `mix`, which add up to 1.

    The estimate and each limit is the groups' mean, weighted by their shares, if every group has that figure. The
    reason and the note are those of the group of which least is known.
    """
    parts = [by_group[group] for group in mix]
    figures: list[float | None] = []
    for of_each_group in zip(*(part.fpir for part in parts), strict=True):
        if None in of_each_group:
            figures.append(None)
        else:
            figures.append(min(1.0, float(np.dot(list(mix.values()), of_each_group))))
    least_known = max(parts, key=lambda part: part.fpir.count(None))
    return least_known._replace(fpir=ProjectedFpir(*figures))


def _roles_if_all_compared_once(study: Study, measurements: Measurements, fmr: Metric) -> _Roles | None:
    """Return people's roles if every probe was compared exactly once with every other person's reference, or None.

    That is so if no pair has two trials, and each person has just as many trials as the design would give them. Among
    very many pairs, repeats are looked for in the sample of pairs that was kept.
    """
    assert fmr.pairs is not None and fmr.pairs.with_trials is not None
    pairs = fmr.pairs.with_trials
    if not len(pairs.count) or pairs.count.max() > 1:
        return None
    everyone = np.arange(len(study.population))
    trials = np.zeros_like(everyone)
    trials[fmr.overall.subjects] = fmr.overall.trials
    is_tested = trials > 0

    # A threshold that depends on one side's group would decide the other order differently.
    threshold = study.plan.threshold_of(measurements.system)
    order_matters = threshold is not None and threshold.by_group is not None
    met_everyone = np.all(fmr.overall.trials == np.count_nonzero(is_tested) - 1)
    if met_everyone and not pairs.reverse.any() and not order_matters:
        return _Roles(is_tested, is_tested, is_mirrored=True)

    if pairs.sampled:
        # The sample may miss someone. These roles take in the mated trials too, and are checked below like any others.
        is_probe, is_reference = measurements.roles["probe"] & is_tested, measurements.roles["reference"] & is_tested
    else:
        is_probe, is_reference = np.isin(everyone, pairs.probe), np.isin(everyone, pairs.reference)
    as_probe = is_probe * (np.count_nonzero(is_reference) - is_reference)
    as_reference = is_reference * (np.count_nonzero(is_probe) - is_probe)
    if np.array_equal(trials, as_probe + as_reference):
        return _Roles(is_probe, is_reference, is_mirrored=False)
    return None


@dataclass(frozen=True)
class _NonMatedTrials:
    """What a projection needs to know of one system's non-mated trials."""

    grouping: Grouping
    roles: _Roles | None
    """None unless every probe was compared with every reference once."""
    false_matches: CountedPairs | None
    """None if there were too many to list."""
    upper_fmrs: Mapping[tuple[str, str], float]
    """The upper limit of each FMR that has trials, by the probe's group and the reference's group."""

    def projection(self, probe_group: str, gallery: Mapping[str, int], alpha: float) -> GalleryProjection:
        """Return the FPIR of one group's probes, in a gallery with so many people of each group."""
        for group in gallery:
            if (probe_group, group) not in self.upper_fmrs:
                note = f"No non-mated trial has a probe from “{probe_group}” and a reference from “{group}”."
                return GalleryProjection(ProjectedFpir(), "no_trials", note)
        upper_fmrs = [self.upper_fmrs[probe_group, group] for group in gallery]
        upper = float(product_rule_fpir(upper_fmrs, list(gallery.values())))
        if self.roles is None:
            return GalleryProjection.noted(ProjectedFpir(upper=upper), "not_all_pairs")
        if self.false_matches is None:
            return GalleryProjection.noted(ProjectedFpir(upper=upper), "not_measured")

        codes = self.grouping.codes.astype(np.int64)
        is_probe = self.roles.is_probe & (codes == self.grouping.labels.index(probe_group))
        test = CrossComparison(codes, is_probe, self.roles.is_reference, *self._matches_by_probe_group[probe_group])
        enrolled = np.array([gallery.get(label, 0) for label in self.grouping.labels])
        fpir = projected_fpir(test, enrolled[: codes.max() + 1], upper, alpha)
        if fpir.lower is None:
            return GalleryProjection.noted(fpir, "too_few_subjects")
        return GalleryProjection.noted(fpir, "gallery_too_large" if fpir.estimate is None else None)

    @cached_property
    def _matches_by_probe_group(self) -> dict[str, tuple[Ints, Ints]]:
        """The probe and the reference of each false match, by the probe's group."""
        assert self.roles is not None and self.false_matches is not None
        probes, references = self.false_matches.probe, self.false_matches.reference
        if self.roles.is_mirrored:
            probes, references = np.concatenate([probes, references]), np.concatenate([references, probes])
        positions = positions_by_group(self.grouping, probes)
        return {group: (probes[rows], references[rows]) for group, rows in positions.items()}
