"""Every claim of the first page, held against the tables of odd studies by plain searches of their rows."""

import re

import pytest

from evenmatch.findings.table import findings_of
from evenmatch.report.renderers.html import summary_html
from evenmatch.report.sentences.page import page_text
from evenmatch.report.sentences.systems import which_system
from evenmatch.report.view import View
from evenmatch.result.migration import add_codes
from evenmatch.result.public.edition import make_public
from tests.findings.odd_studies import SHAPES, odd_study
from tests.report.helpers import words_of

MISSING = "(missing)"


def rows(table, **columns):
    return [row for row in table if all(getattr(row, name) == value for name, value in columns.items())]


def rates(results, outcome, variable):
    found = rows(results.rates, system=outcome[0], metric=outcome[1], variable=variable)
    return {row.group: row for row in found if row.group is not None or variable is None}


def holds(reason, row):
    """Whether a reason for leaving a group out is so by its counts."""
    return {
        "no_trials": row.trials == 0,
        "missing_value": row.group == MISSING,
        "too_few_subjects": 0 < row.subjects < 20,
        "dominant_subject": row.subjects >= 20 and row.upper - row.lower > 0.6 if row.trials else False,
    }[reason]


def check_gaps(results, findings):
    for one in findings.metrics:
        system, metric = one.system_metric
        for finding in one.by_variable:
            groups = rates(results, one.system_metric, finding.variable)
            compared = {name: row for name, row in groups.items() if not row.withheld}
            gaps = rows(
                results.differentials, system=system, metric=metric, variable=finding.variable, significant=True
            )
            if finding.significant:
                assert gaps and len(compared) + finding.suppressed > 1
            if any(gap.measure != "ratio_to_overall" for gap in gaps):
                assert finding.significant
            elif gaps:
                assert finding.significant or finding in findings.gaps_through_withheld
            if finding.leading_pair:
                assert compared[finding.worst].estimate > compared[finding.leading_pair.lower].estimate
                assert any({gap.group, gap.versus} == {finding.worst, finding.leading_pair.lower} for gap in gaps)
                # A higher group is passed over only if its gaps do not pass the count of the page's tests.
                worst = compared[finding.worst].estimate
                passed_over = [gap for gap in gaps if gap.higher and compared[gap.higher].estimate > worst]
                assert results.provenance.public or not any(map(finding.level.is_passed_by, passed_over))
            elif finding.worst:
                others = [row for name, row in compared.items() if name != finding.worst]
                assert compared[finding.worst].estimate > sum(r.errors for r in others) / sum(r.trials for r in others)
            if finding in findings.gaps_through_withheld:
                assert finding.suppressed or any(row.withheld and row.trials for row in groups.values())
            for reason in finding.why_not_compared:
                if reason == "suppressed":
                    assert results.provenance.public
                elif reason == "too_few_groups":
                    assert len(compared) < 2
                else:
                    assert len(compared) < 2 and any(holds(reason, row) for row in groups.values())
        named = results.plan.analysis.metrics
        assert one.exploratory == bool(
            named and metric not in {*named, *(rule.metric for rule in results.plan.criteria)}
        )


def check_table(results):
    """Hold each standing against the bounds of the weighted Bonferroni rule. A criterion names both metrics."""
    assert [row.rank for row in results.findings] == list(range(1, len(results.findings) + 1))
    with_errors = {(row.system, row.metric) for row in results.rates if row.errors}
    compared = [row for row in results.differentials if row.versus and row.lower is not None]
    tests = {(row.system, row.metric, row.variable) for row in compared if (row.system, row.metric) in with_errors}
    for system, metric, variable in tests:
        key = {"system": system, "metric": metric, "variable": variable}
        gaps = rows(results.differentials, **key, significant=True)
        if rows(results.findings, **key, standing="established"):
            assert any(gap.p_adjusted * len(tests) < 1.5 * 0.05 for gap in gaps)
        else:
            assert not any(gap.versus and 6 * gap.p_adjusted * len(tests) < 0.05 for gap in gaps)


def check_left_out(results, findings):
    for one in findings.outliers:
        groups = rates(results, one.system_metric, one.variable)
        own = groups.pop(one.group)
        assert own.withheld and holds(one.value.reason, own) and own.estimate > one.others
        if not results.provenance.public:
            assert one.others == pytest.approx(
                sum(r.errors for r in groups.values()) / sum(r.trials for r in groups.values())
            )
    for row in results.rates:
        overall = rates(results, (row.system, row.metric), None).get(None)
        if row.group and row.withheld and row.errors >= 10 and row.estimate > 0.5 > 0.2 > overall.estimate:
            assert any(
                one.system_metric == (row.system, row.metric) and one.value.errors == row.errors
                for one in findings.outliers
            )
        if row.group and row.withheld and row.trials:
            assert any((row.variable, row.group) in groups for groups in findings.caveats.withheld.values())
    for reason, groups in findings.caveats.withheld.items():
        for variable, group in groups:
            assert any(holds(reason, row) for row in rows(results.rates, variable=variable, group=group, withheld=True))
    wide = [row for row in rows(results.rates, variable=None) if row.trials and row.upper - row.lower > 0.6]
    assert len(wide) == sum(map(len, findings.caveats.wide_intervals.values()))
    for reason, outcomes in findings.caveats.wide_intervals.items():
        assert all(holds(reason, rates(results, outcome, None)[None]) for outcome in outcomes)


def check_signs(results, findings):
    overall = rows(results.rates, variable=None)
    expected = {
        ("no_mated_trials" if row.metric == "fnmr" else "no_non_mated_trials") for row in overall if not row.trials
    }
    expected |= {"nearly_all_wrong" for row in overall if row.trials and row.errors >= 0.9 * row.trials}
    if not results.provenance.public:
        (everyone,) = rows(results.population, system=None, variable=None)
        unknown = rows(results.population, system=None, group=MISSING)
        expected |= {"few_subjects"} if everyone.subjects < 20 else set()
        expected |= {"mostly_ungrouped" for row in unknown if row.subjects > everyone.subjects / 2}
        assert {sign.kind for sign in findings.caveats.grave_signs} == expected
    assert {sign.kind for sign in findings.caveats.grave_signs} >= expected


def check_criteria(results, findings, private):
    assert sum(len(one.rows) for one in findings.criteria) == len(results.criteria)
    for one in findings.criteria:
        verdicts = {row.verdict for row in one.rows}
        assert (one.verdict == "pass", one.verdict == "fail") == (verdicts == {"pass"}, "fail" in verdicts)
        for reason, unsettled in one.unsettled.items():
            for row in unsettled:
                groups = rates(results, (row.system, row.metric), row.variable)
                if reason is None:
                    inside = [row.limit, 1 / row.limit] if row.measure == "ratio" else [row.limit]
                    assert any(row.lower <= limit <= (row.upper or float("inf")) for limit in inside)
                elif reason in ("too_few_subjects", "dominant_subject", "no_trials") and groups:
                    own = [groups[name] for name in (row.group, row.versus) if name in groups] or groups.values()
                    if (
                        results.provenance.public and row.variable and not row.group
                    ):  # The group that it leaves out is suppressed.
                        own = rows(private.rates, metric=row.metric, variable=row.variable, withheld=True)
                    assert any(holds(reason, group) for group in own)
                elif reason == "suppressed":
                    assert results.provenance.public


def check_systems(results, text):
    for one in View(results).findings.systems.headline_short_lists:
        if (even := one.most_even) is None:
            continue
        assert even.gini == min(row.gini for row in one.front if row.gini is not None)
        own, best = (rates(results, (row.system, one.metric), one.variable) for row in (even, one.front[0]))
        if all(row.estimate > best[name].estimate for name, row in own.items() if not row.withheld):
            assert f"{even.system} is worse for every group" in text
        shown = rows(
            results.system_differences,
            metric=one.metric,
            variable=one.variable,
            measure="gini_difference",
            better=even.system,
        )
        if one.front[0].gini is not None and not any(one.front[0].system in (row.system, row.versus) for row in shown):
            assert re.search("The difference in evenness (is not significant|was not tested)", text)
    for names in View(results).findings.systems.unranked.values():
        assert all(rows(results.systems, system=name, gini=None) for name in names)


def check_verdicts(results, text):
    """Each system stands for itself, and has the worst verdict of its rows. No key or bare abbreviation is shown."""
    for system in {row.system for row in results.criteria}:
        verdicts = {row.verdict for row in rows(results.criteria, system=system, level="shall")}
        words = "Fails" if "fail" in verdicts else "Not shown to pass" if "inconclusive" in verdicts else "Passes"
        assert f"{system} {words}" in text
    assert not re.findall(r".{20}(?:(?<!\()\b(?:FN?MR|FRR|Gini|shall)\b|\((?:missing|suppressed)\)|\[|\w_\w)", text)


def check_words(results, findings, page, text):
    assert page.lead in text and all(f"{sign}" in text.partition(page.lead)[0] for sign in page.grave_warnings)
    standings = {row.standing for row in results.findings}
    assert ("not served equally" in page.lead) == ("established" in standings)
    assert ("No gap was established" in page.lead) <= (standings <= {"lead"})
    for row in results.findings:
        if row.standing == "established" and row.group and not findings.finding_of(row).explained_by:
            assert f"“{row.group}” ({row.variable})" in text
    cards = [carded for under_heading in page.cards.values() for carded in under_heading]
    assert bool(page.grave_warnings) >= bool(findings.caveats.grave_signs)
    named = set(re.findall(r"Group “([^”]+)” \((\w)\) is (?:wrongly|mistaken)", text))
    assert named == {(finding.worst, finding.variable) for finding, _ in cards if finding.worst}
    for finding, card in cards:
        assert card.text in text
        if finding.leading_pair:
            value = rates(results, finding.system_metric, finding.variable)[finding.worst].estimate
            assert float(card.text.split()[0].replace(",", "")) == pytest.approx(value * 10_000, rel=0.05, abs=0.5)
        if rows(results.confounding, variable=finding.variable, confounded=True):
            assert f"{finding.variable} goes with" in card.text
    assert ("goes with" in text) == any(row.confounded for row in results.confounding)
    assert "None" not in text and " – " not in text


@pytest.mark.parametrize("seed", range(3 * len(SHAPES)))
def test_every_claim_is_borne_out_by_the_tables(tmp_path, seed):
    private = odd_study(tmp_path, seed)
    check_table(private)
    # Results from before there were reason codes must say as much.
    tables = {
        name: [row.model_copy(update={"reason": None}) for row in getattr(private, name)]
        for name in ("rates", "criteria", "systems")
    }
    stored = private.model_copy(update=tables).model_copy(deep=True)
    add_codes(stored)
    for results in (private, make_public(private, findings_of), stored):
        view = View(results)
        findings, page = view.findings, page_text(view)
        for check in (check_gaps, check_left_out, check_signs):
            check(results, findings)
        check_criteria(results, findings, private)
        text = words_of(summary_html(results))
        check_words(results, findings, page, text)
        check_verdicts(results, text)
        check_systems(results, " ".join(which_system(view)))
        if results.provenance.public:
            assert "worth a look" not in text and "“thin”" not in text
            lost = rows(private.findings, standing="established") and not findings.metrics_with_gap
            assert "suppressed" in page.lead or not lost
