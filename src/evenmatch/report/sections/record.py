"""What an assessor needs to audit and repeat a run: the ledger, the methods and the provenance."""

from collections.abc import Iterator

from evenmatch.report.document import (
    Block,
    Cell,
    Column,
    Facts,
    Section,
    Signatures,
    Table,
    Text,
    banded,
    folded_if_long,
    numbers,
)
from evenmatch.report.view import View, grouped
from evenmatch.report.wording import count, is_duration, is_score, stated

_SUBJECT_INTERVAL = (
    "Korn and Graubard’s interval for a proportion, on a variance that treats each person as a cluster of "
    "trials, and for non-mated trials allows for both people of a pair."
)
_OUR_ADDITION = (
    " On the upper side we add one imagined cluster of errors, for the error-prone person that a sample "
    "may have missed. That addition is evenmatch’s own and is unpublished; the plan can turn it off."
)


def ledger_section(view: View) -> Section:
    parts = []
    for (system, table), rows in grouped(view.results.ledger, lambda row: (row.system, row.table)).items():
        title = f"{table}{view.of(system)}: {count(sum(row.rows for row in rows))} rows read"
        parts.append((title, [[row.reason.replace("_", " "), count(row.rows)] for row in rows]))
    table_ = Table(
        "What became of every input row",
        [Column("Used, or why not", "prose"), *numbers("Rows")],
        banded(parts),
    )
    return Section("Ledger of the data", [folded_if_long(table_)])


def _methods(view: View) -> Iterator[tuple[str, Cell]]:
    analysis, metrics = view.analysis, {outcome.metric for outcome in view.outcomes}
    scope = (
        " The subjects are the whole population, so intervals are about their future attempts." if view.census else ""
    )
    if view.anonymous:
        scope += " These trials name nobody, so each counts as a person: intervals may be too narrow."
    yield (
        "Interval of a rate",
        f"Two-sided, at {view.level}. {_SUBJECT_INTERVAL}{_OUR_ADDITION * (analysis.interval == 'subject')}{scope}",
    )
    if any(row.target is not None for row in view.results.thresholds):
        yield (
            "Threshold for a target",
            "The loosest observed non-mated score that meets the target, with no interpolation and no "
            "splitting of ties. Rates and intervals are at that threshold.",
        )
    if view.results.differentials:
        yield (
            "Difference and ratio",
            "Intervals are recovered from those of the two groups (MOVER, after Donner and Zou). The ratio "
            "to overall divides by all trials of the variable’s groups, which for FMR are pairs within a "
            "group. The widest gap among many groups tends to be overstated, since chance helps to pick it.",
        )
        yield (
            "Significance",
            "An interval at confidence 1 − p ends exactly at “no gap”, and that p is the p-value. Holm’s method "
            "adjusts it among the comparisons that differ only in their groups, and it is significant below "
            f"{stated(analysis.alpha)}. Intervals are not adjusted, nor are tests across variables and "
            "metrics.",
        )
        yield (
            "Summaries",
            "Max over geomean is the highest rate over the geometric mean of all. The Gini carries the "
            "correction for few groups. Both weigh groups equally, have cautious intervals built from the "
            "groups’ own, and take their p-value from a chi-squared test on effective sample sizes. False "
            "positives and false negatives are never merged in them.",
        )
        yield (
            "Trial-level interval",
            "The estimate plus or minus a normal multiple of its standard deviation, unclipped (6.10.1). "
            "That deviation comes from binomial variances, or for a summary from at least 1,000 resamples "
            f"of each group’s trials (seed {analysis.seed}). It tends to be too narrow where people have several "
            "trials.",
        )
        yield (
            "Thin groups",
            f"A group with fewer than {analysis.min_subjects} people in a metric’s trials enters no "
            "comparison (6.10.3).",
        )
    if any(row.operational for row in view.results.differentials):
        yield (
            "The gap that matters",
            "A gap is “within” the plan’s effect magnitude when its whole interval is, “exceeds” it when "
            "the whole interval lies beyond, and is otherwise inconclusive.",
        )
    if any(is_duration(metric) or is_score(metric) for metric in metrics):
        yield (
            "Durations and scores",
            "A mean has a t interval on a variance that counts people, and a percentile has Woodruff’s interval. "
            "Distances between score distributions come from histograms, and their intervals and tests from a "
            f"multiplier bootstrap over folds of people (seed {analysis.seed}).",
        )
    if view.results.regression_models:
        yield (
            "Regression",
            "Linear for means and logistic for rates, with robust intervals that make no allowance for the "
            "choice of model.",
        )


def methods_section(view: View) -> Section:
    return Section("Methods", [Facts(list(_methods(view)))])


def signature_section(view: View) -> Section:
    named = [(one.role, one.name or "") for one in view.plan.report.signatories] if view.plan else []
    return Section("Sign-off", [Signatures(named or [("Name and role", "")])])


def provenance_section(view: View) -> Section:
    provenance = view.results.provenance
    known = {
        "Made by": f"evenmatch {provenance.version}",
        "Made at (UTC)": provenance.created,
        "Seed": str(provenance.seed),
        "SHA-256 of the plan": provenance.plan_sha256,
        "Plan registered": provenance.registered,
        "First trial": provenance.first_trial,
    }
    files = Facts([(file.path, file.sha256 or "a data frame, not hashed") for file in provenance.inputs])
    blocks: list[Block] = [
        Facts([(name, value) for name, value in known.items() if value]),
    ]
    if files.items:
        blocks += [Text("Input files and their SHA-256", "heading"), files]
    if provenance.command:
        blocks += [Text("To repeat the run", "heading"), Text(provenance.command, "code")]
    return Section("Provenance", blocks)
