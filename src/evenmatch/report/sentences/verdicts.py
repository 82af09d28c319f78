"""Sentences on each vendor's verdict, which open the first page, the brief and the terminal's summary.

- A `VendorVerdict` has the verdicts of one vendor's systems on every criterion. Only the *binding* criteria count, and
  a reader knows them as the *required limits*.
- An *amendment* is a change to the plan, after it was registered, that could have moved a verdict.
- A *baseline* is a system against which a criterion holds the others.
- A *flag* is what a reader must know before trusting a verdict.
"""

from collections.abc import Sequence

from evenmatch.catalogue.metrics import is_exception, metric_entry
from evenmatch.findings.coverage import Unmeasured
from evenmatch.findings.criteria import CriterionVerdict, higher_first
from evenmatch.findings.vendors import VendorVerdict, best_first
from evenmatch.report.document import Linked, Mark, Tone, VendorBox
from evenmatch.report.sentences.amendments import AMENDED, amendment_sentences, amendments_of, lifted_words
from evenmatch.report.sentences.changed_verdicts import revision_caveats, revision_flags
from evenmatch.report.sentences.grounds import criterion_name, missed_words, refusals_sentences, verdict_grounds
from evenmatch.report.sentences.names import all_listed, all_named, named, vendor_noun
from evenmatch.report.sentences.standing import findings_topic
from evenmatch.report.sentences.systems import DEGENERACIES
from evenmatch.report.sentences.trade_offs import trade_off_items
from evenmatch.report.topics import Topic, topic
from evenmatch.report.view import View
from evenmatch.report.wording import capital, counted, paragraph
from evenmatch.result.base import Verdict, grouped

VERDICT_WORDS: dict[Verdict | None, str] = {
    "pass": "Passes",
    "fail": "Fails",
    "inconclusive": "Not shown to pass",
    None: "Not judged",
}
VERDICT_TONES: dict[Verdict | None, Tone] = {"pass": "good", "fail": "bad", "inconclusive": "unsure", None: "quiet"}
_VERBS: dict[Verdict, tuple[str, str]] = {
    "pass": ("passes", "pass"),
    "fail": ("fails", "fail"),
    "inconclusive": ("is not shown to pass", "are not shown to pass"),
}
"""What one vendor does, and what several do."""
_LONGEST_REPEATED_NAME = 30
_FEWEST_TO_SHARE_A_BOX = 3
FEW_VENDORS = 6
"""With more vendors than this, each has one reason in full, and the failures come before the unsettled verdicts."""
MOST_REASONS = 4
"""The number of a vendor's criteria that get a sentence each. The others are named."""


def verdict_sentence(view: View) -> str:
    """Say who passes, who fails and who is not shown to pass, or return "" if no vendor has a verdict."""
    judged = [vendor for vendor in view.findings.vendors if vendor.verdict]
    if not judged:
        return ""
    by_verdict = grouped(judged, lambda vendor: vendor.verdict)
    clauses = []
    for verdict in _VERBS:
        clauses += _who_clauses(view, verdict, by_verdict.get(verdict, []))
    who = "; ".join(clauses)
    if "pass" in by_verdict or len(judged) == 1:
        sentence = f"Against the required limits, {who}"
    elif "inconclusive" in by_verdict:
        sentence = f"No {vendor_noun(view)} is shown to meet the required limits: {who}"
    else:
        sentence = f"No {vendor_noun(view)} meets the required limits: {who}"

    amended = [vendor.vendor for vendor in judged if vendor.deciding_amendments and vendor.verdict != "fail"]
    if not amended:
        sentence += "."
    elif len(amended) == len(judged):
        sentence += f", but the plan was {AMENDED}."
    else:
        sentence += f". The plan was {AMENDED}, which may have affected the verdict on {all_named(amended)}."
    return paragraph(sentence, _no_longer_judged_sentence(view), *revision_caveats(view))


def _who_clauses(view: View, verdict: Verdict, vendors: Sequence[VendorVerdict]) -> list[str]:
    """Say that these vendors have a verdict. The pass of a vendor that is spared some required limits says so."""
    in_study = _number_of_required_limits(view)

    def limits_of_partial_pass(vendor: VendorVerdict) -> int:
        limits = len(vendor.required_rules)
        return limits if verdict == "pass" and limits < in_study and vendor_noun(view) == "vendor" else in_study

    singular, plural = _VERBS[verdict]
    clauses = []
    for limits, alike in sorted(grouped(vendors, limits_of_partial_pass).items(), reverse=True):
        clause = f"{all_named(vendor.vendor for vendor in alike)} {plural if len(alike) > 1 else singular}"
        if limits < in_study:
            those = "the one limit that applies" if limits == 1 else f"the {limits:,} limits that apply"
            clause += f" {those} to {'each' if len(alike) > 1 else 'it'} (others are held to {in_study:,})"
        clauses.append(clause)
    return clauses


def _number_of_required_limits(view: View) -> int:
    return len({criterion.rule for criterion in view.findings.criteria if criterion.rule.level == "shall"})


def _no_longer_judged_sentence(view: View) -> str:
    """Name the vendors that have no verdict because their required limits were lifted, or return "" if none has."""
    spared = [vendor for vendor in view.findings.vendors if not vendor.verdict and lifted_words(vendor.amendments)]
    if not spared:
        return ""
    fate = lifted_words([row for vendor in spared for row in vendor.amendments])
    return f"The limits that were registered for {all_named(vendor.vendor for vendor in spared)} were later {fate}."


def no_verdict_sentence(view: View) -> str:
    """Say why nobody is judged. It is "" if somebody is, and for a lone system that never had criteria."""
    if any(vendor.verdict for vendor in view.findings.vendors):
        return ""
    amendments = view.results.amendments
    if fate := lifted_words(amendments):
        return f"The required limits that were registered were later {fate}, so no system is judged to pass or fail."
    if view.findings.criteria:
        return "The limits that were set are only recommended, so no system passes or fails."
    if any(row.change == "removed" for row in amendments):
        return "The limits that were registered were later removed, so no system is judged to pass or fail."
    return "No limits were set, so no system is judged to pass or fail." if len(view.systems) > 1 else ""


def trade_off_sentences(view: View) -> list[str]:
    """Say what a buyer gives up by choosing one system over another. With one system the list is empty."""
    return [item.text for item in trade_off_items(view)]


def criterion_topic(criterion: CriterionVerdict) -> Topic:
    """Return the topic of the figures behind a verdict on one criterion."""
    return topic("criteria", criterion.deciding.metric, criterion.system)


def vendor_boxes(view: View, most_reasons: int = MOST_REASONS) -> list[VendorBox]:
    """Return each vendor's verdict with its flags and reasons. Several passes with nothing to add share one box."""
    vendors = best_first(view.findings.vendors)
    if len(vendors) > FEW_VENDORS:
        most_reasons = 1
        vendors.sort(key=lambda vendor: [*_VERBS, None].index(vendor.verdict))
    in_study = _number_of_required_limits(view)
    boxes, plain_passes = [], []
    for vendor in vendors:
        box = VendorBox(
            name=vendor.vendor,
            verdict=Mark(VERDICT_WORDS[vendor.verdict], VERDICT_TONES[vendor.verdict]),
            detail="" if list(vendor.systems) == [vendor.vendor] else " · ".join(vendor.systems),
            reasons=vendor_reasons(view, vendor, most_reasons),
            flags=vendor_flags(view, vendor),
        )
        boxes.append(box)
        meets_every_limit = vendor.verdict == "pass" and len(vendor.required_rules) == in_study
        if meets_every_limit and len(box.reasons) == 1 and not box.flags:
            plain_passes.append(box)
    if len(plain_passes) < _FEWEST_TO_SHARE_A_BOX:
        return boxes

    members = [f"{box.name} ({box.detail})" if box.detail else box.name for box in plain_passes]
    shared = VendorBox(
        name=f"Each of these {len(members):,}",
        verdict=plain_passes[0].verdict,
        reasons=[" · ".join(members), Linked(f"Each meets {_all_limits(in_study)}.", topic("criteria"))],
        members=[box.name for box in plain_passes],
    )
    return [shared, *(box for box in boxes if box not in plain_passes)]


def vendor_reasons(view: View, vendor: VendorVerdict, most: int = MOST_REASONS) -> list[str | Linked]:
    """Say why a vendor has its verdict. Of the criteria that decide it, `most` get a sentence each."""
    binding = [criterion for criterion in vendor.worst_by_rule.values() if criterion.rule.level == "shall"]
    by_verdict = grouped(binding, lambda criterion: criterion.verdict)
    reasons: list[str | Linked] = []
    if vendor.verdict == "pass":
        reasons += _reasons_for_pass(view, vendor, len(binding))
    elif vendor.verdict == "inconclusive":
        unsettled = by_verdict["inconclusive"]
        if len(binding) > 1 or not unsettled[0].is_flattered_by_refusals:  # Otherwise its flag has said this.
            reasons.append(Linked(_estimates_sentence(vendor, len(unsettled), len(binding)), topic("criteria")))
        # Those whose estimates are beyond the limit come first, and then those that are so with refusals counted.
        unsettled.sort(key=lambda one: (one.point_verdict != "fail", not one.is_flattered_by_refusals))
        reasons += _grounds(view, vendor, unsettled, most, "Also unsettled")
    elif vendor.verdict == "fail":
        reasons += _grounds(view, vendor, by_verdict["fail"], most, "Also failed")
        reasons += _grounds(view, vendor, by_verdict.get("inconclusive", []), 0, "Unsettled")
    reasons += missed_recommendations(vendor)
    reasons += _unjudged_systems(view, vendor)
    return reasons


def _grounds(
    view: View, vendor: VendorVerdict, criteria: Sequence[CriterionVerdict], most: int, opening_of_rest: str
) -> list[Linked]:
    """Give the grounds of the first `most` criteria, and name the others."""
    reasons = []
    for criterion in criteria[:most]:
        if vendor.has_several_under(criterion.rule):
            subject = named(criterion.system)
        else:
            subject = named(vendor.vendor) if len(vendor.vendor) <= _LONGEST_REPEATED_NAME else "it"
        reasons.append(Linked(verdict_grounds(view, criterion, subject), criterion_topic(criterion)))
    if rest := criteria[most:]:
        reasons.append(Linked(f"{opening_of_rest}: {_criterion_names(rest)}.", criterion_topic(rest[0])))
    return reasons


def _criterion_names(criteria: Sequence[CriterionVerdict]) -> str:
    """Name some criteria, and give the figure and the limit of those that fail."""
    names = [missed_words(one) if one.verdict == "fail" else criterion_name(one.rule) for one in criteria]
    return "; ".join(dict.fromkeys(names))


def _estimates_sentence(vendor: VendorVerdict, unsettled: int, total: int) -> str:
    """Say how many of a vendor's limits are unsettled, and whether its estimates meet them."""
    is_partly_withheld = any("suppressed" in criterion.unsettled for criterion in vendor.binding)
    if is_partly_withheld:  # The full report may have a failure.
        opening = f"No published result fails, but {unsettled:,} of {counted(total, 'limit')} cannot be settled here."
    elif total == 1:
        opening = "Whether it meets the limit is unsettled."
    elif unsettled == total:
        opening = "It fails no limit, but is not shown to meet any."
    else:
        opening = f"It fails no limit, but {unsettled:,} of {total:,} {'is' if unsettled == 1 else 'are'} unsettled."
    over = {criterion.rule for criterion in vendor.binding if criterion.point_verdict == "fail"}
    limits = "the limit" if total == 1 else "every limit"
    if over:
        rest = [criterion for criterion in vendor.binding if criterion.rule not in over]
        others = " and meet the rest" if rest and all(criterion.point_verdict == "pass" for criterion in rest) else ""
        estimates = f"The estimates miss {'the limit' if total == 1 else counted(len(over), 'limit')}{others}."
    elif all(criterion.point_verdict == "pass" for criterion in vendor.binding):
        estimates = f"The estimates meet {limits}."
    elif any(criterion.is_flattered_by_refusals for criterion in vendor.binding):
        estimates = f"With the attempts that gave no score counted, the estimates do not meet {limits}."
    elif is_partly_withheld:
        estimates = "Estimates that this edition leaves out may miss a limit."
    elif any(row.point_verdict == "pass" and not row.rule for one in vendor.binding for row in one.rows):
        estimates = f"The estimates meet {limits} where they can be judged."
    else:
        estimates = "No estimate can be judged."
    return f"{opening} {estimates}"


def _reasons_for_pass(view: View, vendor: VendorVerdict, limits: int) -> list[Linked]:
    """Say how many limits a vendor meets, and what its pass does not show."""
    in_study = _number_of_required_limits(view)
    met = _all_limits(limits)
    sentence = f"It meets {met}."
    if limits < in_study:
        sentence = f"It meets {met} set for it, of {in_study:,} in the study."
    reasons = [Linked(sentence, topic("criteria"))]
    for criterion in vendor.binding:
        if caveats := verdict_grounds(view, criterion):
            whose = f"{capital(named(criterion.system))}: " if vendor.has_several_under(criterion.rule) else ""
            reasons.append(Linked(whose + caveats, criterion_topic(criterion)))
    gaps = [row for row in view.findings.table if row.system in vendor.systems and row.standing == "established"]
    if gaps:
        variables = all_listed(row.variable for row in gaps)
        evidence = findings_topic(gaps)
        reasons.append(Linked(f"Even so, it does not serve all groups equally by {variables}.", evidence))
    return list(dict.fromkeys(reasons))


def _all_limits(limits: int) -> str:
    return {1: "the one required limit", 2: "both required limits"}.get(limits, f"all {limits:,} required limits")


def missed_recommendations(vendor: VendorVerdict) -> list[Linked]:
    """Name the recommended limits that a vendor fails, with its figures."""
    failed = [one for one in vendor.worst_by_rule.values() if one.rule.level == "should" and one.verdict == "fail"]
    if not failed:
        return []
    sentence = f"It misses what is only recommended, which does not count: {_criterion_names(failed)}."
    return [Linked(sentence, criterion_topic(failed[0]))]


def _unjudged_systems(view: View, vendor: VendorVerdict) -> list[str]:
    """Name a vendor's systems to which no binding criterion applies, and say which of them are baselines."""
    judged = {criterion.system for criterion in vendor.binding}
    baselines = {criterion.rule.versus_system for criterion in view.findings.criteria}
    sentences = []
    for system in vendor.systems:
        name = named(system) if len(vendor.systems) > 1 else "it"
        if system in baselines and system not in judged:
            sentences.append(f"{capital(name)} is the baseline for the others, and neither passes nor fails.")
        elif system not in judged:
            sentences.append(f"No required limit applies to {name}.")
    return sentences


def vendor_flags(view: View, vendor: VendorVerdict) -> list[Linked]:
    """Return what a reader must know before trusting a vendor's verdict.

    That is a system that decides nothing, refusals that flatter it, amendments, and what was not measured.
    """

    def subject(system: str) -> str:
        return named(system) if len(vendor.systems) > 1 else "it"

    flags = []
    for system, kind in vendor.degenerate.items():
        sentence = f"{capital(subject(system))} {DEGENERACIES[kind]}, so a limit that it meets says little."
        one_to_one, of_searches = ("fmr", "fpir") if kind == "accepts_everyone" else ("fnmr", "fnir")
        flags.append(
            Linked(sentence, topic("rates", one_to_one, system), otherwise=[topic("rates", of_searches, system)])
        )
    for criterion in vendor.binding:
        if vendor.verdict == "inconclusive" and criterion.is_flattered_by_refusals:
            flags.append(Linked(refusals_sentences(criterion, subject(criterion.system)), criterion_topic(criterion)))
            break
    flags += [Linked(sentence, topic("departures")) for sentence in amendment_sentences(vendor.deciding_amendments)]
    if vendor.verdict != "fail" and not view.public and _fails_a_registered_limit(vendor):
        flags.append(Linked("Under the limits that were registered, it would fail.", topic("departures")))
    flags += revision_flags(view, vendor.vendor)
    return flags + unmeasured_items([lack for lack in view.findings.unmeasured if lack.vendor == vendor.vendor])


def _fails_a_registered_limit(vendor: VendorVerdict) -> bool:
    """Return whether the whole interval of some figure is beyond its limit as that was registered."""
    for criterion in vendor.binding:
        lower_limits = [higher_first(row).span.lower for row in criterion.rows if row.verdict != "fail"]
        highest = max((lower for lower in lower_limits if lower is not None), default=0)
        for row in amendments_of(criterion, vendor.deciding_amendments):
            if row.change == "limit" and row.old is not None and highest > row.old:
                return True
    return False


def unmeasured_items(lacks: Sequence[Unmeasured]) -> list[Linked]:
    """Say what was measured for another system and not for these, in one sentence for all that lack the same."""
    items = []
    for metrics, alike in grouped(lacks, lambda lack: tuple(lack.metrics)).items():
        outcomes = ["logged exceptions" if is_exception(metric) else metric_entry(metric).plain for metric in metrics]
        who = capital(all_named(lack.system or lack.vendor for lack in alike))
        sentence = (
            f"{who} {'was' if len(alike) == 1 else 'were'} never measured for {all_listed(outcomes, joiner='or')}, "
            f"unlike another system. {'It' if len(alike) == 1 else 'They'} could be better or worse there."
        )
        items.append(Linked(sentence, topic("unmeasured")))
    return items
