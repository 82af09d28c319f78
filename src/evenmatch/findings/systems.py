"""What a comparison of systems shows: which are more accurate, which are more even, and which are short-listed.

Evenness is the Gini of a rate over a variable's groups, and lower is more even. A short list is the Pareto front of
accuracy against evenness: the systems that no other beats on one count without losing on the other. Their rows have
`pareto` set. A system can be even by serving everyone badly, so each finding of evenness comes with its cost in
accuracy. A degenerate system, such as one that accepts everyone, is left off every list.

A *paired test* compares two systems on the same people, and its `better` names the winner, if there is one. Each metric
has one *headline variable*, by which the systems' evenness is chiefly judged. A *withheld* group enters no comparison,
as for having too few people.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from evenmatch.catalogue.measures import EVENNESS
from evenmatch.catalogue.metrics import METRICS, metric_entry, metric_order
from evenmatch.catalogue.outcomes import CoveredStage
from evenmatch.catalogue.reasons import Reason
from evenmatch.findings.caveats import degenerate_systems
from evenmatch.findings.gaps import Finding
from evenmatch.findings.index import ResultIndex, SystemMetric
from evenmatch.findings.metric_kinds import original_of
from evenmatch.findings.metrics import MetricFindings
from evenmatch.result.base import grouped
from evenmatch.result.comparison import Degeneracy, SystemDifferenceRow, SystemRow

MAIN_METRICS = tuple(key for key, entry in METRICS.items() if entry.error_type is not None)
"""The four main error rates of ISO/IEC 19795-10: FNMR, FMR, FNIR and FPIR."""

_RATES_OF_REFUSALS = ("comparison_failure", "ftar", "bpcer")
"""The rates of the genuine attempts that FNMR leaves out."""

Rankings = dict[str, dict[str, list[SystemRow]]]
"""By variable and then by metric, the systems from the most accurate on."""


class BetterRival(NamedTuple):
    """A rival that serves every group at least as well as a system does, by the estimates of their common groups."""

    system: str
    for_every_group: bool
    """Whether the rival is strictly better for every group."""


@dataclass(frozen=True)
class ShortList:
    """The systems on the Pareto front of one metric and variable."""

    metric: str
    variable: str
    entrants: int
    """The number of systems that were compared."""
    front: Sequence[SystemRow]
    """The listed systems, from the most accurate on."""
    near_misses: Sequence[str]
    """The systems off the list that were tested against it, and that no listed system is shown to beat."""
    most_even: SystemRow | None = None
    """The most even system on the front. None if it is the most accurate one, or ties with that in both rate and
    Gini."""
    better_rival: BetterRival | None = None
    """A system that serves every group at least as well as `most_even` does, if there is one."""
    is_shown_more_even: bool | None = None
    """Whether `most_even` is significantly more even than the most accurate system. None if this was not tested."""
    is_shown_less_accurate: bool | None = None
    """Whether `most_even` is significantly less accurate than the most accurate system. None if this was not tested."""
    ranked_by: str | None = None
    """The rate by which the list is drawn up, where that adds refusals to `metric`."""


class Winner(NamedTuple):
    """A system that paired tests show to be better than some others."""

    system: str
    beaten: list[str]
    better_rival: BetterRival | None
    """For a win in evenness, a beaten system that nonetheless serves every group at least as well."""


@dataclass(frozen=True)
class PairedFindings:
    """What the paired tests between systems show in one metric. Winners are ordered by how many systems they beat."""

    metric: str
    more_accurate: Sequence[Winner]
    """The systems with a significantly lower overall rate than some other."""
    group_wins: Sequence[SystemDifferenceRow]
    """Significant differences within one group that the overall rates do not show, from the widest down.

    If some system is more accurate overall, these are the groups for which its lead is reversed. If none is, they come
    from the headline variable alone, since one difference among those of many variables may well be chance.
    """
    has_small_p_value: bool
    """Whether an overall difference has an adjusted p-value below alpha. If there is still no winner, the thresholds
    were set on so few false positives that chance in setting them could explain the lead."""
    evenness_tested: bool
    evenness_variable: str | None
    """The variable that `more_even` is about: the headline variable if it has a winner, or else the first that has."""
    more_even: Sequence[Winner]
    leads_by_refusing: Sequence[SystemDifferenceRow] = ()
    """The significant overall differences that name no winner, because the lower system may owe them to refusing."""


class EvenButWorse(NamedTuple):
    """A system that looks more even by a variable than a rival with a gap, but that serves no group better."""

    finding: Finding
    better_rival: BetterRival


@dataclass(frozen=True)
class SystemComparison:
    """Everything that is found by setting the systems side by side. For one system it is mostly empty."""

    rankings: Rankings
    headline_variables: dict[str, str]
    """For each metric, the variable by which the systems' evenness is chiefly judged."""
    short_lists: dict[tuple[str, str], ShortList]
    """By variable and metric, wherever there are two or more systems and a front."""
    degenerate: dict[str, Degeneracy]
    """The systems that are left off every short list, with the reason."""
    unranked: dict[Reason | None, list[str]]
    """The systems that have no Gini for a headline short list, by the reason. The reason is None in a result that was
    saved in file format 1, which did not record it."""
    paired: Sequence[PairedFindings]
    even_but_worse: Sequence[EvenButWorse]
    not_measured: Mapping[str, Collection[CoveredStage]]
    """The systems whose FRR cannot be compared with another's, with the stages that their inputs lack."""

    @property
    def headline_short_lists(self) -> list[ShortList]:
        """The short list of each main error rate, by its headline variable."""
        keys = [
            (self.headline_variables[metric], metric) for metric in MAIN_METRICS if metric in self.headline_variables
        ]
        return [self.short_lists[key] for key in keys if key in self.short_lists]


def compare_systems(index: ResultIndex, metrics: Sequence[MetricFindings]) -> SystemComparison:
    """Return what the result shows of its systems side by side, given its reported metrics."""
    rankings = _rankings(index)
    headlines = _headline_variables(index)
    degenerate = degenerate_systems(index)
    return SystemComparison(
        rankings=rankings,
        headline_variables=headlines,
        short_lists=_short_lists(index, rankings),
        degenerate=degenerate,
        unranked=_unranked(index, headlines),
        paired=_paired_findings(index, headlines, degenerate),
        even_but_worse=_even_but_worse(index, metrics),
        not_measured=index.refusals.not_measured_alike(),
    )


def loser(test: SystemDifferenceRow) -> str:
    """Return the system that a paired test with a winner shows to be worse."""
    return test.versus if test.better == test.system else test.system


def is_unconfirmed(test: SystemDifferenceRow) -> bool:
    """Return whether the interval of a paired difference excludes 0, though the test names no better system."""
    return not test.better and ((test.lower or 0) > 0 or (test.upper or 0) < 0)


def _rankings(index: ResultIndex) -> Rankings:
    """Sort the table of systems into a ranking for each variable and metric."""

    def most_accurate_first(row: SystemRow) -> tuple[object, ...]:
        # With a plan, ties keep the table's order, so that a label cannot change the ranking.
        name = "" if index.plan else row.system
        return metric_order(row.metric), row.estimate is None, row.estimate or 0, row.gini or 0, name

    rankings = {}
    for variable, variable_rows in grouped(index.results.systems, lambda row: row.variable).items():
        rankings[variable] = grouped(sorted(variable_rows, key=most_accurate_first), lambda row: row.metric)
    return rankings


def _headline_variables(index: ResultIndex) -> dict[str, str]:
    """Return the headline variable of each metric.

    Of the variables that rank most systems, it is the one with the highest significant Gini in any system. Without a
    significant Gini it is the one with most groups, since a coarser one could hide a group.
    """

    def rank(rows: Sequence[SystemRow]) -> tuple[float, ...]:
        """Return a variable's number of ranked systems, its highest significant Gini, and its number of groups."""
        significant_ginis: list[float] = []
        most_groups = 0
        for row in rows:
            system_metric = SystemMetric(row.system, row.ranked_by or row.metric)
            gaps = index.gaps(system_metric, row.variable, EVENNESS)  # The rows of the Gini.
            significant_ginis += [gap.estimate or 0 for gap in gaps if gap.significant]
            most_groups = max(most_groups, len(index.groups(system_metric, row.variable)))
        return len(rows), max(significant_ginis, default=0), most_groups

    # A system without errors has no Gini, and is on the front all the same.
    ranked = [row for row in index.results.systems if row.gini is not None or row.pareto]
    headlines = {}
    for metric, rows in grouped(ranked, lambda row: row.metric).items():
        by_variable = grouped(rows, lambda row: row.variable)
        headlines[metric] = max(by_variable.values(), key=rank)[0].variable
    return headlines


def _better_rival(
    index: ResultIndex, system_metric: SystemMetric, variable: str, rivals: Iterable[str]
) -> BetterRival | None:
    """Return a rival that is better for some group and worse for none, preferring one that is better for all.

    Estimates are compared, with no test. Only the groups that neither system has withheld count.
    """
    groups = index.ranked_groups(system_metric, variable)
    better_rivals = []
    for rival in rivals:
        rival_groups = index.ranked_groups(SystemMetric(rival, system_metric.metric), variable)
        excesses = []
        for group, value in groups.items():
            rival_value = rival_groups.get(group)
            if rival_value is not None and not value.withheld and not rival_value.withheld:
                excesses.append((value.estimate or 0) - (rival_value.estimate or 0))
        if excesses and min(excesses) >= 0 and max(excesses) > 0:
            better_rivals.append(BetterRival(rival, for_every_group=min(excesses) > 0))
    return max(better_rivals, key=lambda rival: rival.for_every_group, default=None)


def _short_lists(index: ResultIndex, rankings: Rankings) -> dict[tuple[str, str], ShortList]:
    """Return the short list of each variable and metric that has one."""
    tests = grouped(index.results.system_differences, lambda row: (row.metric, row.variable, row.measure))
    short_lists = {}
    for variable, by_metric in rankings.items():
        for metric, ranking in by_metric.items():
            if len(ranking) > 1 and any(row.pareto for row in ranking):
                tested = index.refusals.ranking_metric() if metric == "fnmr" else metric
                accuracy_tests = tests.get((tested, None, "difference"), [])  # No variable: the overall rate.
                evenness_tests = tests.get((tested, variable, "gini_difference"), [])
                short_list = _short_list(index, ranking, accuracy_tests, evenness_tests)
                short_lists[variable, metric] = replace(short_list, ranked_by=None if tested == metric else tested)
    return short_lists


def _short_list(
    index: ResultIndex,
    ranking: Sequence[SystemRow],
    accuracy_tests: Sequence[SystemDifferenceRow],
    evenness_tests: Sequence[SystemDifferenceRow],
) -> ShortList:
    """Return the short list of one ranking, given the paired tests of its overall rates and of its Ginis."""
    front = [row for row in ranking if row.pareto]
    most_accurate = front[0]
    metric, variable = most_accurate.metric, most_accurate.variable
    near_misses = _near_misses(ranking, [*accuracy_tests, *evenness_tests])
    with_gini = [row for row in front if row.gini is not None]
    most_even = min(with_gini, key=lambda row: row.gini or 0, default=most_accurate)
    if (most_even.estimate, most_even.gini) == (most_accurate.estimate, most_accurate.gini):
        # The most accurate system is also the most even, so there is nothing to trade off.
        return ShortList(metric, variable, entrants=len(ranking), front=front, near_misses=near_misses)
    rivals = [row.system for row in ranking if not row.degenerate]
    return ShortList(
        metric=metric,
        variable=variable,
        entrants=len(ranking),
        front=front,
        near_misses=near_misses,
        most_even=most_even,
        better_rival=_better_rival(index, SystemMetric(most_even.system, metric), variable, rivals),
        is_shown_more_even=_beats(most_even.system, most_accurate.system, evenness_tests),
        is_shown_less_accurate=_beats(most_accurate.system, most_even.system, accuracy_tests),
    )


def _beats(system: str, rival: str, tests: Sequence[SystemDifferenceRow]) -> bool | None:
    """Return whether one of these tests shows `system` to be better than `rival`, or None if none compares them."""
    for test in tests:
        if {test.system, test.versus} == {system, rival}:
            return test.better == system
    return None


def _near_misses(ranking: Sequence[SystemRow], tests: Sequence[SystemDifferenceRow]) -> list[str]:
    """Return the ranked systems off the front that were tested against a listed system, and lost to none."""
    listed = {row.system for row in ranking if row.pareto}
    tested = set()
    for test in tests:
        if test.system in listed or test.versus in listed:
            tested |= {test.system, test.versus}
    beaten = {loser(test) for test in tests if test.better in listed}
    off_the_front = [row.system for row in ranking if row.gini is not None and not row.pareto and not row.degenerate]
    return [system for system in off_the_front if system in tested and system not in beaten]


def _unranked(index: ResultIndex, headlines: Mapping[str, str]) -> dict[Reason | None, list[str]]:
    """Return, by the reason, the systems that have no Gini by a main error rate's headline variable.

    It leaves out a system that is degenerate, is kept off the front for refusing, or is on it for having no errors.
    """
    unranked: dict[Reason | None, list[str]] = {}
    for row in index.results.systems:
        if row.metric not in MAIN_METRICS or row.gini is not None or row.pareto or row.degenerate:
            continue
        if row.reason == "refused":
            continue
        if row.metric in headlines:
            needs_remark = headlines[row.metric] == row.variable
        else:
            # No system is ranked in this metric, which needs no remark if it has no trials.
            overall = index.overall(SystemMetric(row.system, row.metric))
            needs_remark = overall is None or overall.trials != 0
        if needs_remark and row.system not in unranked.get(row.reason, []):
            unranked.setdefault(row.reason, []).append(row.system)
    return unranked


def _paired_findings(
    index: ResultIndex, headlines: Mapping[str, str], degenerate: Mapping[str, Degeneracy]
) -> list[PairedFindings]:
    """Return what the paired tests show in each main error rate, and in the rates that count refusals.

    If no main error rate was tested, the other metrics stand in, except the `occasional` ones, which exist only where
    the data hold such failures or trials.
    """
    tests = [
        test
        for test in index.results.system_differences
        if test.estimate is not None and test.system not in degenerate and test.versus not in degenerate
    ]
    by_metric = grouped(tests, lambda test: test.metric)
    usual = [metric for metric in sorted(by_metric, key=metric_order) if not metric_entry(metric).occasional]
    main = [metric for metric in usual if metric in MAIN_METRICS]
    # Transactions are what people experience. Without them, the rate by which FNMR is ranked counts the refusals.
    wanted = ("frr", "gfrr") if "frr" in by_metric else (index.refusals.ranking_metric(),)
    with_refusals = [metric for metric in wanted if metric in by_metric]
    metrics = dict.fromkeys([*(main or usual), *with_refusals])
    return [_paired_in_metric(index, metric, by_metric[metric], headlines.get(metric)) for metric in metrics]


def _paired_in_metric(
    index: ResultIndex, metric: str, tests: Sequence[SystemDifferenceRow], headline: str | None
) -> PairedFindings:
    """Return what the paired tests of one metric show. `headline` is the metric's headline variable."""
    wins = [test for test in tests if test.measure == "difference" and test.better]
    overall_wins = [win for win in wins if win.group is None]
    group_wins = [win for win in wins if win.group is not None]
    if overall_wins:
        # Keep the groups in which a system that loses overall beats the winner.
        leads = {(win.better, loser(win)) for win in overall_wins}
        group_wins = [win for win in group_wins if (loser(win), win.better) in leads]
    else:
        group_wins = [win for win in group_wins if win.variable == headline]
    overall = [test for test in tests if test.variable is None]
    overall_p_values = [test.p_adjusted for test in overall if test.p_adjusted is not None and not test.reason]

    evenness_tests = [test for test in tests if test.measure == "gini_difference"]
    evenness_wins = grouped((test for test in evenness_tests if test.better), lambda test: test.variable)
    evenness_variable = headline if headline in evenness_wins else next(iter(evenness_wins), None)

    return PairedFindings(
        metric=metric,
        more_accurate=_winners(index, overall_wins),
        group_wins=sorted(group_wins, key=lambda win: -abs(win.estimate or 0)),
        has_small_p_value=min(overall_p_values, default=1) < index.analysis.alpha,
        evenness_tested=bool(evenness_tests),
        evenness_variable=evenness_variable,
        more_even=_winners(index, evenness_wins.get(evenness_variable, [])),
        leads_by_refusing=[test for test in overall if test.measure == "difference" and test.reason],
    )


def _winners(index: ResultIndex, wins: Sequence[SystemDifferenceRow]) -> list[Winner]:
    """Gather the tests of one metric and variable by their winner, starting with the one that beats most systems."""
    winners = []
    for system, won in grouped(wins, lambda win: win.better or "").items():
        beaten = [loser(win) for win in won]
        metric, variable = won[0].metric, won[0].variable
        # A win with a variable is in evenness, and one without is in the overall rate.
        better_rival = _better_rival(index, SystemMetric(system, metric), variable, beaten) if variable else None
        winners.append(Winner(system, beaten, better_rival))
    return sorted(winners, key=lambda winner: -len(winner.beaten))


def _even_but_worse(index: ResultIndex, metrics: Sequence[MetricFindings]) -> list[EvenButWorse]:
    """Return the systems that look more even by a variable than a rival with a gap, yet serve no group better.

    Such a system could be mistaken for the better of the two. That it shows no gap is not enough: its groups' estimates
    must lie closer together than the rival's, and it must show no gap in a rate that counts the same errors or its
    refusals. It is listed once for each metric, by the last such variable.
    """
    shown_gaps = set()
    for metric_findings in metrics:
        system, metric = metric_findings.system_metric
        original = "fnmr" if metric in _RATES_OF_REFUSALS else original_of(metric)
        shown_gaps |= {(system, original, finding.variable) for finding in metric_findings.significant}

    systems_with_gap: dict[tuple[str, str], list[str]] = {}
    for metric_findings in metrics:
        system, metric = metric_findings.system_metric
        for finding in metric_findings.gaps:
            systems_with_gap.setdefault((metric, finding.variable), []).append(system)

    cases = {}
    for metric_findings in metrics:
        for finding in metric_findings.without_gap:
            system, metric = finding.system_metric
            own_spread = _spread(index, finding.system_metric, finding.variable)
            if own_spread is None or (system, original_of(metric), finding.variable) in shown_gaps:
                continue
            rivals = []
            for rival in systems_with_gap.get((metric, finding.variable), []):
                if (_spread(index, SystemMetric(rival, metric), finding.variable) or 0) > own_spread:
                    rivals.append(rival)
            better_rival = _better_rival(index, finding.system_metric, finding.variable, rivals)
            if better_rival is not None:
                cases[finding.system_metric] = EvenButWorse(finding, better_rival)
    return list(cases.values())


def _spread(index: ResultIndex, system_metric: SystemMetric, variable: str) -> float | None:
    """Return the range of the compared groups' estimates as a share of the highest, or None if that is not defined."""
    groups = index.ranked_groups(system_metric, variable).values()
    estimates = [value.estimate for value in groups if value.estimate is not None and not value.withheld]
    if len(estimates) < 2 or max(estimates) <= 0:
        return None
    return 1 - min(estimates) / max(estimates)
