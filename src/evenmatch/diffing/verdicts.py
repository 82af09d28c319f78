"""The tables of the verdicts and the findings that differ between two results.

A verdict is *worse* if it moves along pass, inconclusive, fail. A criterion is *binding* if its level is "shall". The
*figure* of a row of `criteria` is what it judges: its key without the limit. A change of verdict is a fact about two
reports, and no test. Only `rate_changes` says whether a rate moved by more than chance.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from evenmatch.catalogue.measures import MEASURES
from evenmatch.diffing.matching import Matching, Run
from evenmatch.diffing.refusals import extra_refusals, lost_trials
from evenmatch.findings.criteria import worst_verdict
from evenmatch.findings.index import seen_from
from evenmatch.result.base import Verdict, grouped, joined
from evenmatch.result.diff import Change, FindingChangeRow, RateChangeRow, VendorChangeRow, VerdictChangeRow
from evenmatch.result.findings import FindingRow, Standing
from evenmatch.result.verdicts import CriterionRow
from evenmatch.stats.estimate import Interval

_CriterionPair = tuple[CriterionRow | None, CriterionRow | None]
"""A row of `criteria` as it was and as it is. None stands for one that came or went."""

_FIRMEST_FIRST = ("established", "confounded", "lead", None)
_VERDICT_NOUNS: dict[Verdict, str] = {"pass": "a pass", "fail": "a fail", "inconclusive": "inconclusive"}


def _direction(old: Verdict | None, new: Verdict | None) -> Change | None:
    """Return which way a verdict moved, or None if it did not or if either is lacking."""
    if old is None or new is None or old == new:
        return None
    return "worse" if worst_verdict([old, new]) == new else "better"


# ---- Criteria


def verdict_change_rows(matching: Matching, rate_changes: Sequence[RateChangeRow]) -> Iterator[VerdictChangeRow]:
    """Yield a row for each row of `criteria` whose verdict, limit or level changed, or that came or went."""
    old_rows = _old_criteria(matching)
    old_verdicts = grouped(old_rows, lambda row: (row.system, row.metric, row.measure, row.level))
    for old, new in _paired_rows(old_rows, matching.new.results.criteria):
        if old and new and (old.verdict, old.limit, old.level) == (new.verdict, new.limit, new.level):
            continue
        row = _verdict_change(matching, old, new)
        if old and new and _rose_by_refusing(matching, old, new, rate_changes):
            note = joined(row.note, "The rise may be owed to refusing or leaving out more people or attempts.")
            row = row.model_copy(update={"change": None, "refused": True, "note": note})
        if new and new.system in matching.old_names and (old is None or old.level != new.level):
            # The system may have had this demand on other rows, as when its groups were cut elsewhere.
            earlier = old_verdicts.get((new.system, new.metric, new.measure, new.level), [])
            is_new_shortfall = _direction(worst_verdict(each.verdict for each in earlier), new.verdict) == "worse"
            if is_new_shortfall and (old is None or new.level == "shall"):
                row = row.model_copy(update={"change": "worse"})
        yield row


def _old_criteria(matching: Matching) -> list[CriterionRow]:
    """Return the old rows of `criteria`, with each system under its new name."""
    return [row.model_copy(update={"system": matching.new_name(row.system)}) for row in matching.old.results.criteria]


def _figure(row: CriterionRow) -> tuple[object, ...]:
    """Return what a row judges. Two groups are the same figure in either order, since their limit holds both ways."""
    groups = frozenset([row.group, row.versus])
    return row.system, row.variable, groups, row.metric, row.measure, row.rule, row.by, row.by_level, row.versus_system


def _paired_rows(old_rows: Sequence[CriterionRow], new_rows: Sequence[CriterionRow]) -> Iterator[_CriterionPair]:
    """Yield each row with its other version. Several limits on one figure are paired by limit, and then by level."""
    old_by_figure, new_by_figure = grouped(old_rows, _figure), grouped(new_rows, _figure)
    for figure in dict.fromkeys([*new_by_figure, *old_by_figure]):
        unpaired_old, unpaired_new = old_by_figure.get(figure, []), new_by_figure.get(figure, [])
        for column in ("limit", "level"):
            for new in list(unpaired_new):
                alike = [old for old in unpaired_old if getattr(old, column) == getattr(new, column)]
                if alike:
                    yield alike[0], new
                    unpaired_old.remove(alike[0])
                    unpaired_new.remove(new)
        yield from zip_longest(unpaired_old, unpaired_new)


def _verdict_change(matching: Matching, old: CriterionRow | None, new: CriterionRow | None) -> VerdictChangeRow:
    """Return the row that sets two versions of a row of `criteria` side by side."""
    latest = new or old
    assert latest is not None
    row = VerdictChangeRow(
        **latest.model_dump(include=set(VerdictChangeRow.key)),
        vendor=matching.vendor_of(latest.system),
        old=old.verdict if old else None,
        new=new.verdict if new else None,
        old_limit=old.limit if old else None,
        new_limit=new.limit if new else None,
        old_level=old.level if old else None,
        new_level=new.level if new else None,
        old_estimate=seen_from(latest.group, old).estimate if old else None,
        new_estimate=new.estimate if new else None,
    )
    if old is None or new is None:
        return row

    change = _direction(old.verdict, new.verdict)
    at_old_limit = limit_note = group_note = None
    if old.limit != new.limit:
        at_old_limit = _verdict_at(new, old.limit)
        limit_note = (
            f"The limit was {'loosened' if new.limit > old.limit else 'tightened'}. "
            f"Under the old limit the verdict would be {_VERDICT_NOUNS[at_old_limit]}."
        )
        if change == "better" and _direction(old.verdict, at_old_limit) != "better":
            change = None
    if {(new.variable, new.group), (new.variable, new.versus)} & matching.redefined_groups:
        group_note = "The group has another definition in the two results."
        if change == "better":
            change = None
    note = joined(limit_note, group_note)
    return row.model_copy(update={"change": change, "at_old_limit": at_old_limit, "note": note})


def _verdict_at(row: CriterionRow, limit: float) -> Verdict:
    """Return the verdict that a row's figures would get under another limit."""
    if row.rule is not None:  # It judges how the figures were measured, whatever the limit.
        return row.verdict
    lower = -math.inf if row.lower is None else row.lower
    upper = math.inf if row.upper is None else row.upper
    verdict = Interval(lower, upper).against(*MEASURES[row.measure].allowed_range(limit))
    # What keeps a row from passing besides its interval, such as too few people, does so under any limit.
    return "inconclusive" if verdict == "pass" and row.reason and row.verdict == "inconclusive" else verdict


def _rose_by_refusing(
    matching: Matching, old: CriterionRow, new: CriterionRow, rate_changes: Sequence[RateChangeRow]
) -> bool:
    """Return whether a verdict rose, and might not have if the system had refused or left out no more than before.

    A limit on a rate is judged again with the extra refusals counted as errors. Any other figure cannot be worked out
    again, so it is in doubt if a rate behind it has lost trials.
    """
    if new.rule is not None or _direction(old.verdict, new.verdict) != "better":
        return False
    old_rates = matching.old.rows(matching.old_names[new.system], new.metric)
    new_rates = matching.new.rows(new.system, new.metric)
    behind = {
        (variable, group)
        for variable, group in old_rates.keys() & new_rates.keys()
        if variable == new.variable and (new.group is None or group in (new.group, new.versus))
    }
    for change in rate_changes:
        is_behind = (change.system, change.metric) == (new.system, new.metric)
        if is_behind and (change.variable, change.group) in behind and change.reason == "refused":
            return True
    pairs = [(old_rates[where], new_rates[where]) for where in behind]
    if new.measure != "rate" or len(pairs) != 1 or new.lower is None or new.upper is None:
        return any(lost_trials(matching, new.metric, *pair) for pair in pairs)
    old_rate, new_rate = pairs[0]
    extra = extra_refusals(matching, new.metric, old_rate, new_rate)
    if not extra:
        return False
    share = extra / (extra + (new_rate.trials or 0))
    limits = {"lower": new.lower + share * (1 - new.lower), "upper": new.upper + share * (1 - new.upper)}
    return _direction(new.verdict, _verdict_at(new.model_copy(update=limits), new.limit)) == "worse"


# ---- Vendors


def vendor_change_rows(matching: Matching, verdict_changes: Sequence[VerdictChangeRow]) -> Iterator[VendorChangeRow]:
    """Yield each vendor's old and new verdict. A system that both results have counts for its vendor in the new one."""
    new_results, vendor_of = matching.new.results, matching.vendor_of

    def verdicts_of(rows: Sequence[CriterionRow]) -> dict[str, Verdict]:
        by_vendor = grouped((row for row in rows if row.level == "shall"), lambda row: vendor_of(row.system))
        return {vendor: worst_verdict(row.verdict for row in binding) for vendor, binding in by_vendor.items()}

    old_verdicts, new_verdicts = verdicts_of(_old_criteria(matching)), verdicts_of(new_results.criteria)
    amended = {row.vendor for row in new_results.verdicts if row.amended}
    loosened = {vendor_of(system) for system in _systems_with_looser_demands(matching)}
    changes_by_vendor = grouped(verdict_changes, lambda row: row.vendor)
    for vendor in dict.fromkeys([*map(vendor_of, matching.new.plan.systems), *old_verdicts]):
        old, new = old_verdicts.get(vendor), new_verdicts.get(vendor)
        if old is None and new is None:
            continue
        changes = changes_by_vendor.get(vendor, [])
        of_kept = [row for row in changes if row.system in matching.old_names]
        of_withdrawn = [row for row in changes if row.system not in matching.old_names and row.old_level == "shall"]
        eased = _would_be_worse(new, of_kept)
        refused = any(row.refused and row.new_level == "shall" for row in of_kept)
        change = _direction(old, new)
        if change == "better" and (eased or refused or _would_be_worse(new, of_withdrawn)):
            change = None
        yield VendorChangeRow(
            vendor=vendor,
            old=old,
            new=new,
            change=change,
            eased=eased,
            amended=vendor in amended,
            loosened=eased or vendor in loosened,
            withdrawn=bool(of_withdrawn),
            refused=refused,
        )


def _systems_with_looser_demands(matching: Matching) -> set[str]:
    """Return the systems for which a binding limit was raised, or no longer binds.

    A new system may be an old one under another name, so its limits are set against the highest that any system had.
    """
    old_limits, new_limits = _tightest_limits(_old_criteria(matching)), _tightest_limits(matching.new.results.criteria)
    systems = set()
    for (system, demand), limit in old_limits.items():
        if system in matching.old_names and new_limits.get((system, demand), math.inf) > limit:
            systems.add(system)
    for (system, demand), limit in new_limits.items():
        earlier = [old_limit for (_, old_demand), old_limit in old_limits.items() if old_demand == demand]
        if system not in matching.old_names and limit > max(earlier, default=math.inf):
            systems.add(system)
    return systems


def _tightest_limits(rows: Sequence[CriterionRow]) -> dict[tuple[str, object], float]:
    """Return the lowest binding limit by system and by what it is on, whichever groups a variable has."""
    by_demand = grouped(
        (row for row in rows if row.level == "shall"),
        lambda row: (row.system, (row.variable, row.metric, row.measure, row.rule, row.by, row.versus_system)),
    )
    return {key: min(row.limit for row in alike) for key, alike in by_demand.items()}


def _would_be_worse(verdict: Verdict | None, changes: Sequence[VerdictChangeRow]) -> bool:
    """Return whether a vendor's verdict would be worse if the old demands of these rows were still made."""
    return _direction(verdict, worst_verdict(_verdict_on_old_demand(row) for row in changes)) == "worse"


def _verdict_on_old_demand(row: VerdictChangeRow) -> Verdict:
    """Return how the old binding demand of a row stands now. One that is no longer judged keeps its old verdict."""
    if row.old_level != "shall":
        return "pass"
    return row.at_old_limit or row.new or row.old or "pass"


# ---- Findings


def finding_change_rows(matching: Matching) -> Iterator[FindingChangeRow]:
    """Yield the gaps whose standing differs, in the rates and by the variables that both results have."""
    shared_variables = set(matching.old.plan.variable_names) & set(matching.new.plan.variable_names)
    old_findings = {
        (matching.new_name(row.system), row.variable, row.metric): row for row in matching.old.results.findings
    }
    new_findings = {(row.system, row.variable, row.metric): row for row in matching.new.results.findings}
    for system, variable, metric in dict.fromkeys([*new_findings, *old_findings]):
        if system not in matching.old_names or variable not in shared_variables:
            continue
        # A result without refusals has its gap in rejected attempts under FNMR.
        old_metric = matching.old.refusals.source_of(matching.old_names[system], metric)
        new_metric = matching.new.refusals.source_of(system, metric)
        old = old_findings.get((system, variable, metric)) or old_findings.get((system, variable, old_metric))
        new = new_findings.get((system, variable, metric)) or new_findings.get((system, variable, new_metric))
        firmer = min((row for row in (new, old) if row), key=lambda row: _FIRMEST_FIRST.index(row.standing))
        firmer = firmer.model_copy(update={"metric": metric})
        old_standing, new_standing = _standing_of_gap(old, firmer), _standing_of_gap(new, firmer)
        has_turned_round = old and new and old.group and (old.group, old.versus) == (new.versus, new.group)
        is_unchanged = old_standing == new_standing and not has_turned_round
        if is_unchanged or firmer.standing == "lead" or metric not in matching.shared_metrics(system):
            continue
        has_one_meaning = matching.redefined_groups.isdisjoint([(variable, firmer.group), (variable, firmer.versus)])
        yield FindingChangeRow(
            system=system,
            variable=variable,
            metric=metric,
            group=firmer.group,
            versus=firmer.versus,
            old=old_standing,
            new=new_standing,
            old_ratio=_ratio(matching.old, matching.old_names[system], firmer) if has_one_meaning else None,
            new_ratio=_ratio(matching.new, system, firmer) if has_one_meaning else None,
        )


def _standing_of_gap(finding: FindingRow | None, gap: FindingRow) -> Standing | None:
    """Return how a gap stands in the result that has this finding. A lead about another group says nothing of it."""
    if finding is None or (finding.standing == "lead" and finding.group != gap.group):
        return None
    return finding.standing


def _ratio(run: Run, system: str, finding: FindingRow) -> float | None:
    """Return the ratio of the rates of a finding's two groups in one result, or None if it has no such ratio."""
    rows = run.rows(system, finding.metric)
    group, versus = rows.get((finding.variable, finding.group)), rows.get((finding.variable, finding.versus))
    if group is None or versus is None or group.estimate is None or not versus.estimate:
        return None
    return group.estimate / versus.estimate
