"""One verdict to a vendor, over all its systems and all the binding criteria.

A vendor fails if any binding criterion fails for any of its systems, passes if all pass, and is otherwise inconclusive.
A criterion is *binding* if its level is "shall". A system without a `vendor` in the plan stands for itself. A vendor
that no binding criterion applies to, such as the baseline of a release gate, has no verdict.

An *amendment* is a change to the plan, after it was registered, that could have moved a verdict.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evenmatch.findings.caveats import degenerate_systems
from evenmatch.findings.criteria import AcceptanceRule, CriterionVerdict, judge_criteria, worst_of, worst_verdict
from evenmatch.findings.index import ResultIndex
from evenmatch.result.base import Verdict, grouped
from evenmatch.result.comparison import Degeneracy
from evenmatch.result.findings import VerdictRow
from evenmatch.result.model import Results
from evenmatch.result.verdicts import AmendmentRow


@dataclass(frozen=True)
class VendorVerdict:
    """How one vendor's systems stand against the criteria."""

    vendor: str
    systems: Sequence[str]
    criteria: Sequence[CriterionVerdict]
    """The verdict on each criterion for each of its systems, binding or not, in the order of the plan."""
    amendments: Sequence[AmendmentRow]
    """The amendments that concern one of its systems, or the whole study."""
    degenerate: Mapping[str, Degeneracy]
    """Those of its systems that decide nothing, such as one that accepts nearly everyone, with the reason."""

    @property
    def deciding_amendments(self) -> list[AmendmentRow]:
        """The amendments that could have moved its verdict, which those to a recommendation could not."""
        return [row for row in self.amendments if not row.is_of_recommendation]

    @property
    def required_rules(self) -> set[AcceptanceRule]:
        """The binding criteria to which it is held."""
        return {criterion.rule for criterion in self.binding}

    @property
    def binding(self) -> list[CriterionVerdict]:
        """The verdicts that count."""
        return [criterion for criterion in self.criteria if criterion.rule.level == "shall"]

    @property
    def verdict(self) -> Verdict | None:
        """The vendor's verdict, or None if no binding criterion applies to it."""
        return worst_verdict(criterion.verdict for criterion in self.binding) if self.binding else None

    def with_verdict(self, verdict: Verdict) -> list[CriterionVerdict]:
        """Return the binding criteria that have this verdict."""
        return [criterion for criterion in self.binding if criterion.verdict == verdict]

    @property
    def worst_by_rule(self) -> dict[AcceptanceRule, CriterionVerdict]:
        """Each criterion that applies to the vendor, binding or not, with the verdict of its worst system there."""
        return {rule: worst_of(alike) for rule, alike in grouped(self.criteria, lambda one: one.rule).items()}

    def has_several_under(self, rule: AcceptanceRule) -> bool:
        """Return whether a criterion applies to more than one of the vendor's systems."""
        return sum(1 for criterion in self.criteria if criterion.rule == rule) > 1


def best_first(vendors: Sequence[VendorVerdict]) -> list[VendorVerdict]:
    """Return the vendors that pass, then those that may, those that fail and those that are not judged."""
    order = ("pass", "inconclusive", "fail", None)
    return sorted(vendors, key=lambda vendor: order.index(vendor.verdict))


def judge_vendors(index: ResultIndex, criteria: Sequence[CriterionVerdict]) -> list[VendorVerdict]:
    """Return every vendor in the order of the plan, whether or not it has a verdict."""
    planned = index.plan.systems if index.plan else ()
    every_system = dict.fromkeys([*planned, *index.systems, *(criterion.system for criterion in criteria)])
    degenerate = degenerate_systems(index)
    vendors = []
    for vendor, systems in grouped(every_system, index.results.vendor_of).items():
        own_criteria = [criterion for criterion in criteria if criterion.system in systems]
        amendments = [row for row in index.results.amendments if row.system is None or row.system in systems]
        own_degenerate = {system: degenerate[system] for system in systems if system in degenerate}
        vendors.append(VendorVerdict(vendor, systems, own_criteria, amendments, own_degenerate))
    return vendors


def verdict_rows(results: Results) -> list[VerdictRow]:
    """Work out the rows of the table `verdicts` from a result's table of criteria."""
    index = ResultIndex(results)
    return [
        VerdictRow(
            vendor=vendor.vendor,
            verdict=vendor.verdict,
            passed=len(vendor.with_verdict("pass")),
            failed=len(vendor.with_verdict("fail")),
            inconclusive=len(vendor.with_verdict("inconclusive")),
            amended=bool(vendor.deciding_amendments),
        )
        for vendor in judge_vendors(index, judge_criteria(index))
        if vendor.verdict is not None
    ]
