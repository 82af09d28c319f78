"""The only sentences of a public result. The original notes may name systems, files and suppressed groups."""

from evenmatch.result.base import joined
from evenmatch.result.rates import DifferentialRow, RateRow
from evenmatch.result.results import Results
from evenmatch.result.verdicts import CriterionRow

EDITION = (
    "This is a public edition. Systems are blinded. Figures of too few people are left out, and so are the "
    "tester's statements, the thresholds, the checks of each finding, the detectable gaps, and all notes and "
    "warnings. Any conformance table describes the full report."
)
NOT_AN_EVALUATION = (
    "This compares figures that were measured elsewhere. It is not an evaluation that conforms to "
    "ISO/IEC 19795-10, and it cannot confirm that the systems faced the same trials."
)
SUPPRESSION = (
    "Groups with too few people are suppressed, along with any group, differential or intersection from which "
    "they could be worked out. A suppressed group may be served worse than any that is shown."
)
TREATMENT = "This system sets its threshold by demographic group, which is differential treatment (7.4.5)."
SOME_SUPPRESSED = "Some groups behind this total are suppressed."
NO_VERDICT = "The figures are suppressed, so this edition gives no verdict. That is not a pass."
STATUSES = {
    "met": "Computed or checked.",
    "declared": "Stated by the tester in the full report.",
    "deviation": "The full report discloses a deviation.",
    "unmet": "Not met. The full report says why.",
    "not_applicable": "Does not apply to this evaluation.",
}
_INDEPENDENT = "The interval takes trials as independent, and is too narrow if they share people."


def of_rate(results: Results, row: RateRow, thinned: bool) -> str | None:
    return joined(
        *(_conditions(results, row) if row.variable is None else ()),
        SOME_SUPPRESSED if thinned else None,
        "Enters no differential." if row.withheld else None,
        "The table gives no counts, so there is no interval." if row.errors is None else None,
        _INDEPENDENT if _independent(row.note) else None,
    )


def of_differential(row: DifferentialRow, thinned: bool, partial: bool) -> str | None:
    ratio = row.measure.startswith("ratio") or row.measure == "max_over_geomean"
    return joined(
        ("Undefined, as over a value of zero." if ratio else "Undefined.") if row.estimate is None else None,
        "The upper limit is infinite." if ratio and row.upper is None and row.lower is not None else None,
        "A zero rate was replaced by the zero rule (6.5.2)."
        if row.measure == "max_over_geomean" and row.estimate is not None and "zero" in (row.note or "")
        else None,
        "Suppressed groups are left out." if partial and row.group is None else None,
        "The adjusted p-value rests on suppressed comparisons, and is withheld."
        if thinned and row.p_adjusted is not None
        else None,
        _INDEPENDENT if _independent(row.note) else None,
    )


def of_criterion(row: CriterionRow) -> str | None:
    return "There is no estimate." if row.estimate is None else None


def _independent(note: str | None) -> bool:
    return "independent" in (note or "")


def _conditions(results: Results, row: RateRow) -> list[str]:
    """What an overall rate cannot be read without."""
    said = []
    if any(t.system == row.system and t.system_group is not None for t in results.thresholds):
        said.append(TREATMENT)
    if row.metric in ("fnir", "fpir", "misidentification"):
        galleries = (g for g in results.gallery if g.system == row.system and g.variable is None)
        said += [f"The gallery holds {gallery.references:,} references." for gallery in galleries]
    system = results.plan.systems.get(row.system) if results.plan else None
    source = system and (system.identification or system.embeddings)
    if row.metric == "fnir" and source and source.rank:
        said.append(f"The mate must be within rank {source.rank}.")
    return said
