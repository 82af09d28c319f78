"""Sentences on how the aggregates behave across several systems, which is called their audit.

An aggregate (FDR, the Inequity Rate or GARBE) merges the gaps between groups in FMR and in FNMR into one number, with a
weight from 0 to 1 on FMR. An error rate is *drowned out* if it has a substantial weight, and yet contributes next to
nothing to the aggregate's distance from its value for equal groups.

A `View` holds a result's tables (`view.results`) and what was concluded from them (`view.findings`).
"""

from evenmatch.findings.audit import AuditFinding, audit_findings
from evenmatch.report.view import View
from evenmatch.report.wording import counted, number, percent
from evenmatch.result.model import Results

AGGREGATE_NAMES = {"fdr": "FDR", "ir": "Inequity Rate", "garbe": "GARBE"}


def aggregate_value(measure: str, value: float | None) -> str:
    """Return an aggregate's value as text. The values of FDR crowd just under 1, so they get more decimals."""
    if measure != "fdr" or value is None:
        return number(value)
    if value < 0.999 or value == 1:
        return f"{value:.4f}"
    return f"{value:.6f}"


def audit_paragraphs(results: Results, variable: str) -> list[str]:
    """Return a paragraph on how each aggregate over this variable's groups behaves on these systems."""
    return [_paragraph(finding) for finding in audit_findings(results, variable)]


def audit_headline(view: View) -> list[str]:
    """Return the first paragraph of the audit for the terminal, or an empty list if there is no audit.

    Each demographic variable has an audit, and this is that of the FNMR's *headline variable*. Of the variables that
    give most systems a Gini of FNMR, that is the one with the highest significant Gini, or else with most groups.
    """
    variable = view.findings.systems.headline_variables.get("fnmr")
    if not view.results.aggregates or not variable:
        return []
    return audit_paragraphs(view.results, variable)[:1]


def _paragraph(finding: AuditFinding) -> str:
    """Return an aggregate's range, the share of it that false matches make up, and where it is undefined."""
    row = finding.row  # Its figures run across the systems, and its `systems` counts those for which it is defined.
    name = AGGREGATE_NAMES[row.measure]
    if not row.systems:
        return f"{name} is undefined for every system."

    least = aggregate_value(row.measure, row.minimum)
    most = aggregate_value(row.measure, row.maximum)
    sentences = [f"{name} runs from {least} to {most}."]
    if row.false_match_share is not None:
        share = percent(row.false_match_share)
        sentences.append(f"For the median system, false matches make up {share} of its departure from even.")
    if finding.drowned_out == "fmr":
        sentences.append(f"So {name} hardly responds to FMR, though FMR has {row.weight:.0%} of the weight.")
    elif finding.drowned_out == "fnmr":
        sentences.append(f"So {name} hardly responds to FNMR, though FNMR has {1 - row.weight:.0%} of the weight.")
    if row.undefined:
        sentences.append(f"It is undefined for {counted(row.undefined, 'system')}.")
    return " ".join(sentences)
