"""Sentences on suspect identities. They give counts, and never an id.

A *suspect* is a likely error of ground truth: two ids that score like one person, or a sample that scores like a mate
of someone else.
"""

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.suspects import SystemSuspects
from evenmatch.report.sentences.study import with_system_names
from evenmatch.report.view import View
from evenmatch.report.wording import capital, listed, number

RESTS_ON_SUSPECTS = "the gap does not hold without the people or samples that may be mislabelled"
"""What is said of a gap that loses its check without the suspects."""
WHY_THEY_STAY = "Suspects stay in every figure, since twins and relatives score alike too."
WHAT_TO_DO = f"{WHY_THEY_STAY} The command “evenmatch inspect” names them, for the tester to check."


def suspect_sentences(view: View) -> list[str]:
    """Say for each system how many suspects it has, and how many of its errors they made."""
    return with_system_names(view, [(found.system, _count_and_share(found)) for found in view.findings.suspects])


def _count_and_share(found: SystemSuspects) -> str:
    """Count one system's suspects, and give their share of the errors in each main rate."""
    kinds = []
    if found.pairs == 1:
        kinds.append("1 pair of identities scores like one person")
    elif found.pairs:
        kinds.append(f"{found.pairs:,} pairs of identities each score like one person")
    if found.samples == 1:
        kinds.append("1 sample scores like someone else’s")
    elif found.samples:
        kinds.append(f"{found.samples:,} samples score like someone else’s")
    sentence = f"{capital(', and '.join(kinds))}."
    shares = [
        f"{row.errors:,} of the {total:,} {metric_entry(row.metric).plain} ({number(100 * row.errors / total, 2)}%)"
        for row, total in found.errors
    ]
    return f"{sentence} That accounts for {listed(shares)}." if shares else sentence
