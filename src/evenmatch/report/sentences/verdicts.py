"""Sentences on each vendor's verdict, which open the first page, the brief and the terminal's summary.

A `VendorVerdict` has the verdicts of one vendor's systems on every criterion. An *amendment* is a change to the plan,
after it was registered, that could have moved a verdict.
"""

from evenmatch.findings.vendors import VendorVerdict
from evenmatch.report.sentences.criteria import rule_words
from evenmatch.report.view import View
from evenmatch.report.wording import listed
from evenmatch.result.base import Verdict

VERDICT_WORDS: dict[Verdict | None, str] = {
    "pass": "Passes",
    "fail": "Fails",
    "inconclusive": "Not shown to pass",
    None: "Not judged",
}


def vendor_reasons(view: View, vendor: VendorVerdict) -> list[str]:
    """Say why a vendor has its verdict, in a sentence for each reason."""
    if vendor.verdict in (None, "pass"):
        return []
    return [f"{listed([rule_words(criterion.rule) for criterion in vendor.with_verdict(vendor.verdict)])}."]
