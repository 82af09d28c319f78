"""Sentences on which system is more accurate, which is more even, and which are short-listed.

A system can be even by serving everyone badly, so a sentence that calls one more even also says what that costs.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`).
- A *short list* is the Pareto front of the systems in one metric: those that no other system beats on the overall rate
  or on evenness without losing on the other. *Evenness* is the Gini of the groups' rates, and 0 is even.
- A *paired test* compares two systems on the same people. A `Winner` is a system that such tests show to be better than
  the systems in its `beaten`.
- A system's `BetterRival` is another system whose estimate is lower for some group and higher for none.
- A *degenerate* system, such as one that accepts everyone, is left off every short list.
"""

from collections.abc import Sequence

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.reasons import REASONS, Reason
from evenmatch.findings.index import SystemMetric
from evenmatch.findings.systems import BetterRival, PairedFindings, ShortList, Winner, loser
from evenmatch.report.view import View
from evenmatch.report.wording import listed, paragraph, percent
from evenmatch.result.base import grouped
from evenmatch.result.comparison import SystemDifferenceRow, SystemRow
from evenmatch.result.refusals import stages_in_words

DEGENERACIES = {
    "accepts_everyone": "accepts nearly everyone",
    "rejects_everyone": "rejects nearly everyone",
    "no_better_than_chance": "is hardly better than chance",
}
"""Why a system is left off every short list, by its code in the tables."""
SHORT_LIST_MEANING = (
    "Short-listed means that no other system’s estimates are both more accurate and more even. "
    "The Gini measures unevenness, from 0 (perfectly even) to 1."
)
_MOST_WINNERS = 2
_MOST_GROUP_WINS = 2


def which_system(view: View) -> list[str]:
    """Return the paragraphs that answer "Which system?": the paired tests, the short lists, and who is not on them."""
    comparison = view.findings.systems
    paragraphs = _paired_paragraphs(view, comparison.paired)
    paragraphs += _not_measured_sentences(view)
    paragraphs += [_short_list_paragraph(short_list) for short_list in comparison.headline_short_lists]
    paragraphs += degenerate_warnings(view)
    paragraphs += [_unranked_sentence(reason, systems) for reason, systems in comparison.unranked.items()]
    return paragraphs


def _paired_paragraphs(view: View, paired: Sequence[PairedFindings]) -> list[str]:
    """Return a paragraph for each metric on what the paired tests show of accuracy, and any one on evenness."""
    if not paired:
        return []
    accuracy = [paragraph(_accuracy_sentences(view, in_metric), _refusing_sentence(in_metric)) for in_metric in paired]
    metrics = " or ".join(metric_entry(in_metric.metric).plain_label for in_metric in paired)
    paragraphs = [text for text in accuracy if text] or [f"No system is shown to have fewer {metrics} than another."]
    if any(in_metric.evenness_tested for in_metric in paired):
        evenness = paragraph(*(_evenness_sentence(in_metric) for in_metric in paired))
        paragraphs.append(evenness or "No system is shown to be more even than another.")
    return paragraphs


def _not_measured_sentences(view: View) -> list[str]:
    """Name the systems whose FRR cannot be compared, because their inputs lack a stage that another system's cover."""
    lacking = view.findings.systems.not_measured
    return [
        f"Failures at {stages} were not measured for {listed(systems, most=6)}, so the share of users turned away is "
        "not compared with a system for which they were."
        for stages, systems in grouped(lacking, lambda system: stages_in_words(lacking[system])).items()
    ]


def _refusing_sentence(paired: PairedFindings) -> str:
    """Say which systems have a lower overall rate that they may owe to refusing, or return "" if none has."""
    clauses = []
    for test in paired.leads_by_refusing:
        lower, higher = (test.system, test.versus) if (test.estimate or 0) < 0 else (test.versus, test.system)
        clauses.append(f"of {lower} over {higher}")
    if not clauses:
        return ""
    name = metric_entry(paired.metric).plain_label
    return f"In {name}, the lead {listed(clauses, most=3)} does not hold once all refusals are counted."


def _figures_of_only_win(view: View, paired: PairedFindings) -> str:
    """Give both systems' overall rates for a sole win in a rate that counts refusals. Otherwise return ""."""
    winner, *others = paired.more_accurate
    if others or len(winner.beaten) > 1 or not metric_entry(paired.metric).occasional:
        return ""
    rates = []
    for system in (winner.system, *winner.beaten):
        overall = view.overall(SystemMetric(system, view.refusals.source_of(system, paired.metric)))
        rates.append(percent(overall.estimate if overall else None))
    return f": {' against '.join(rates)}"


def _accuracy_sentences(view: View, paired: PairedFindings) -> str:
    """Say which systems have a significantly lower overall rate in one metric, and for which groups that is reversed.

    If no system is lower overall, name any groups for which one is lower. If there are none, and an overall p-value is
    below alpha although the test names no winner, say why. Otherwise return "".
    """
    name = metric_entry(paired.metric).plain_label
    if paired.more_accurate:
        winners = _winners_clause(paired.more_accurate, "is significantly lower than")
        sentence = f"In {name}, {winners}{_figures_of_only_win(view, paired)}."
        if paired.group_wins:
            return f"{sentence} But {_group_wins_clause(view, paired.group_wins)}."
        return sentence
    if paired.group_wins:
        return f"In {name}, no system is shown to be lower overall, but {_group_wins_clause(view, paired.group_wins)}."
    if paired.has_small_p_value:
        return f"In {name}, the gap between systems may be chance: too few false positives set their thresholds."
    return ""


def _evenness_sentence(paired: PairedFindings) -> str:
    """Say which systems are shown to be more even in one metric, if any is."""
    if not paired.more_even:
        return ""
    winners = _winners_clause(paired.more_even, "is significantly more even than")
    return f"In {metric_entry(paired.metric).plain_label} by {paired.evenness_variable}, {winners}."


def _winners_clause(winners: Sequence[Winner], verb: str) -> str:
    """Say whom the first few winners beat. `verb` stands between a winner and the systems that it beats.

    A winner in evenness may have a better rival among those systems, and the clause then says so.
    """
    clauses = []
    for winner in winners[:_MOST_WINNERS]:
        clause = f"{winner.system} {verb} {listed(winner.beaten, most=5)}"
        if winner.better_rival and len(winner.beaten) > 1:
            clause += f", but {_worse_than(winner.better_rival)}"
        elif winner.better_rival:
            clause += f", but {_how_much_worse(winner.better_rival)}"
        clauses.append(clause)
    if len(winners) > _MOST_WINNERS:
        clauses.append("and more")
    return "; ".join(clauses)


def _how_much_worse(rival: BetterRival) -> str:
    """Say how a system does against a better rival, without naming the rival."""
    return "worse for every group" if rival.for_every_group else "better for no group"


def _worse_than(rival: BetterRival) -> str:
    """Say how a system does against a better rival, such as "worse for every group than b"."""
    return f"{_how_much_worse(rival)} than {rival.system}"


def _group_wins_clause(view: View, wins: Sequence[SystemDifferenceRow]) -> str:
    """Give both systems' rates for the first few groups in which one is significantly lower."""

    # A win always has a variable, a group and a `better` system, so no `or ""` below takes effect.
    def rate_of(system: str, win: SystemDifferenceRow) -> str:
        groups = view.groups(SystemMetric(system, view.refusals.source_of(system, win.metric)), win.variable or "")
        return percent(groups[win.group or ""].estimate)

    clauses = [
        f"for “{win.group}” ({win.variable}), {win.better} is significantly lower than {loser(win)}: "
        f"{rate_of(win.better or '', win)} against {rate_of(loser(win), win)}"
        for win in wins[:_MOST_GROUP_WINS]
    ]
    if len(wins) > _MOST_GROUP_WINS:
        clauses.append(f"and {len(wins) - _MOST_GROUP_WINS:,} more like these")
    return "; ".join(clauses)


def refusals_clause(ranked_by: str | None) -> str:
    """Return the words that follow "FNMR" to say which refusals a ranking counts, or "" if it counts none."""
    if ranked_by == "false_reject":
        return ", with refused attempts counted as errors"
    return ", with unscored comparisons counted as errors" if ranked_by == "fnmr_with_failures" else ""


def _short_list_paragraph(short_list: ShortList) -> str:
    """Describe a short list: who is on it, what its most even system costs, and who may be off it by chance."""
    refusals = refusals_clause(short_list.ranked_by)
    sentences = [
        f"Short list on {metric_entry(short_list.metric).plain_label} by {short_list.variable}{refusals}, "
        f"{len(short_list.front):,} of {short_list.entrants:,} systems: {_members_phrase(short_list)}.",
        cost_of_evenness(short_list),
    ]
    if short_list.near_misses:
        systems = listed(short_list.near_misses, most=4)
        sentences.append(f"{systems} may be off it by chance: no test shows a listed system to be better.")
    return paragraph(*sentences)


def _members_phrase(short_list: ShortList) -> str:
    """Name the systems on a short list, from the most accurate to the most even.

    In a list of several systems, `most_even` is None if none is more even than the most accurate one.
    """
    most_accurate, *others = short_list.front
    most_even = short_list.most_even
    if not others:
        return _with_figures(most_accurate)
    if most_even is None:
        return f"{listed([row.system for row in short_list.front], most=6)}, which tie"
    between = listed([row.system for row in others if row is not most_even], most=4)
    through = f"through {between} " if between else ""
    among = " of those with errors" if most_accurate.gini is None else ""
    return (
        f"from {_with_figures(most_accurate)}, the most accurate, {through}to {_with_figures(most_even)}, "
        f"the most even{among}"
    )


def _with_figures(row: SystemRow) -> str:
    """Name a listed system with its overall rate and its Gini, which a system without errors lacks."""
    evenness = "no errors" if row.gini is None else f"Gini {row.gini:.2f}"
    return f"{row.system} ({percent(row.estimate)}, {evenness})"


def cost_of_evenness(short_list: ShortList) -> str:
    """Return the caveats on a short list's most even system, or "" if that is also its most accurate one.

    They name a rival that serves the groups better, and say if the differences between the most even system and the
    most accurate one were untested or are not significant.
    """
    if short_list.most_even is None:
        return ""
    sentences = []
    if short_list.better_rival:
        sentences.append(f"But {short_list.most_even.system} is {_worse_than(short_list.better_rival)}.")
    most_accurate = short_list.front[0]
    if most_accurate.gini is not None:  # A system without errors has no Gini to compare.
        if short_list.is_shown_more_even is None:
            sentences.append("The difference in evenness was not tested.")
        elif not short_list.is_shown_more_even:
            sentences.append("The difference in evenness is not significant.")
    if short_list.is_shown_less_accurate is False:  # None would mean that it was not tested.
        sentences.append("The difference in accuracy is not significant.")
    return paragraph(*sentences)


def degenerate_warnings(view: View) -> list[str]:
    """Return one sentence that names the systems which are left off every short list, or none if there are none."""
    degenerate = view.findings.systems.degenerate
    if not degenerate:
        return []
    clauses = [f"{system} {DEGENERACIES[kind]}" for system, kind in degenerate.items()]
    return [f"Left off every short list, however even: {listed(clauses, most=6)}."]


def _unranked_sentence(reason: Reason | None, systems: Sequence[str]) -> str:
    """Name the systems that could not be considered for a short list, since for this reason they have no Gini."""
    if reason is None:
        because = ""
    elif reason == "not_measured":
        because = ", because they lack a group that the others have"
    elif reason == "too_few_groups":
        because = f", because {REASONS[reason]}"
    else:
        because = f", because {REASONS[reason]} in some group"
    return f"Missing from a short list{because}: {listed(systems, most=6)}."
