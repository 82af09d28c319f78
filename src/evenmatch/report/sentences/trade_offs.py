"""Sentences on what a buyer gives up by choosing one system over another.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`).
- A system's *shortfall* is an overall rate that is higher than a rival's. A system is *more even* if its errors fall
  more equally on the groups. Either *is shown* if a test says so, and otherwise rests on the estimates.
"""

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.index import SystemMetric
from evenmatch.findings.systems import loser
from evenmatch.findings.trade_offs import MoreEven, Shortfall
from evenmatch.report.document import Linked
from evenmatch.report.sentences.grounds import deed_words
from evenmatch.report.sentences.names import all_listed, group_name, named
from evenmatch.report.sentences.systems import DEGENERACIES
from evenmatch.report.topics import topic
from evenmatch.report.view import View
from evenmatch.report.wording import capital, number, percent
from evenmatch.result.comparison import SystemDifferenceRow

_MOST_OF_A_KIND = 2
_MOST_SHORTFALLS = 4


def trade_off_items(view: View) -> list[Linked]:
    """Return the sentences on the trade-offs between the systems, the weightiest first, each with its evidence.

    A comparison of earlier results has none, since its short lists say the same.
    """
    if len(view.systems) < 2 or view.results.provenance.kind != "evaluation":
        return []
    trade_offs = view.findings.trade_offs
    with_cost = [even for even in trade_offs.more_even if even.cost]
    without_cost = [even for even in trade_offs.more_even if even.is_shown and not even.cost]
    shortfalls = trade_offs.shortfalls[:_MOST_SHORTFALLS]

    items = [_evenness_item(view, even) for even in with_cost[:_MOST_OF_A_KIND]]
    if shortfalls:
        clauses = "; ".join(_shortfall_clause(view, shortfall) for shortfall in shortfalls)
        if not trade_offs.is_tested:
            clauses = f"by the estimates alone, {clauses}"
        elif len(shortfalls) < len(trade_offs.shortfalls):
            clauses = f"the widest differences are that {clauses}"
        elif len(shortfalls) == len(view.findings.vendors) > 1:
            clauses = f"each has a weak point: {clauses}"
        elif len(shortfalls) > 1:
            clauses = f"where each of these is weakest: {clauses}"
        items.append(_on_metric(f"{capital(clauses)}.", shortfalls[0].metric))
    items += [_reversal_item(view, win) for win in trade_offs.reversals[:_MOST_OF_A_KIND]]
    items += [_evenness_item(view, even) for even in without_cost[:_MOST_OF_A_KIND]]
    if not items:
        sentence = "No system is shown to make fewer errors than another, or to be more even."
        if not trade_offs.is_tested:
            sentence = "The systems are not tested against each other here, and their main rates name no winner."
        items.append(Linked(sentence, topic("comparison")))
    if degenerate := view.findings.systems.degenerate:
        clauses = all_listed(f"{named(system)} {DEGENERACIES[kind]}" for system, kind in degenerate.items())
        items.append(Linked(f"However even it may look, {clauses}.", topic("comparison")))
    return items


def _on_metric(sentence: str, metric: str) -> Linked:
    """Link a sentence to the comparison of systems in a metric or, in an edition without one, to the metric's rates."""
    return Linked(sentence, topic("comparison", metric), otherwise=[topic("rates", metric)])


def _amount(shortfall: Shortfall) -> str:
    """Say how many more errors a system made than its rival, as in "about 60% more" or "2.8 times as many"."""
    if not shortfall.rival_rate:
        return "more"
    excess = 100 * (shortfall.ratio - 1)
    if excess >= 95:
        return f"{number(shortfall.ratio, 2)} times as many"
    if excess < 1:
        return "slightly more"
    return f"about {round(excess, -1 if excess >= 30 else 0):.0f}% more"


def _deed(view: View, shortfall: Shortfall) -> str:
    """Say what a system did more often than its rival, in words that can follow its name."""
    deed = deed_words(view, SystemMetric(shortfall.system, shortfall.metric), _amount(shortfall))
    return deed or f"had {_amount(shortfall)} errors in {metric_entry(shortfall.metric).plain}"


def _shortfall_clause(view: View, shortfall: Shortfall) -> str:
    """Give a shortfall with both systems' rates."""
    than = "as" if _amount(shortfall).endswith("as many") else "than"
    rates = f"{percent(shortfall.rate)} against {percent(shortfall.rival_rate)}"
    return f"{named(shortfall.system)} {_deed(view, shortfall)} {than} {named(shortfall.rival)} ({rates})"


def _evenness_item(view: View, even: MoreEven) -> Linked:
    """Say that a system is more even than a rival, and what that costs."""
    verb = "is" if even.is_shown else "looks"
    sentence = f"{capital(named(even.system))} {verb} more even by {even.variable} than {named(even.rival)}"
    if cost := even.cost:
        basis = "" if cost.is_shown else "by the estimates "
        sentence += f", but {basis}it {_deed(view, cost)} ({percent(cost.rate)} against {percent(cost.rival_rate)})"
    else:
        sentence += f" in its {metric_entry(even.metric).plain_figure}"
    if rival := even.better_rival:
        how = "worse for every group" if rival.for_every_group else "better for no group"
        than = "" if rival.system == even.rival else f" than {named(rival.system)}"
        sentence += f"{' and' if even.cost else ', but it'} did {how}{than}"
    about = (even.metric, even.system, even.variable)
    return Linked(f"{sentence}.", topic("evenness", *about), otherwise=[topic("summaries", *about)])


def _reversal_item(view: View, win: SystemDifferenceRow) -> Linked:
    """Give a group for which the system that is better overall is significantly worse."""
    # A win always has a variable, a group and a `better` system, so no `or ""` below takes effect.
    worse, better = loser(win), win.better or ""
    rates = []
    for system in (worse, better):
        value = view.value(SystemMetric(system, view.refusals.source_of(system, win.metric)), win.variable, win.group)
        rates.append(percent(value.estimate if value else None))
    sentence = (
        f"{capital(named(worse))} has a lower {metric_entry(win.metric).plain_figure} than {named(better)} overall, "
        f"but a higher one for {group_name(win.variable, win.group or '')}: {' against '.join(rates)}."
    )
    return Linked(
        sentence, topic("group_wins", win.metric), otherwise=[topic("rates", win.metric, worse, win.variable)]
    )
