"""The addresses by which one part of a report links to another.

A table, figure or section lists the topics that it is evidence of. A finding, tile or criterion names the one topic
that is its evidence. A topic is a path from the general to the particular. A link goes to a block with that topic or
a narrower one, and failing that to the block with the nearest wider topic. So a link to one variable's rates finds the
metric's section where the variable has no table, and never the table of another metric, system or variable.
"""

from typing import Literal, TypeAlias

Topic: TypeAlias = tuple[str, ...]

Subject = Literal[
    "rates",
    "gaps",
    "findings",
    "criteria",
    "adjusted",
    "conditions",
    "subgroups",
    "monitoring",
    "suspects",
    "detectable",
    "stages",
    "comparison",
    "advice",
    "discard",
    "thresholds",
    "population",
    "conformance",
    "departures",
    "changes",
    "summaries",
    "pairings",
    "zero_rates",
    "hypotheses",
    "benchmarks",
    "sweep",
    "regression",
    "exceptions",
    "forecast",
    "gallery",
    "confounding",
    "demographic_changes",
    "rates_by_label",
    "label_agreement",
    "counts",
    "ratios_to_overall",
    "pairs",
    "summary_tests",
    "evenness",
    "group_wins",
    "unmeasured",
]
"""What a block can be about.

`rates` is each group's value of any metric, `gaps` the comparisons between groups, and `summaries` the measures over
all groups, such as the Gini. `pairings` is the rates of each pairing of two groups, and `zero_rates` the effect of what
replaces a rate of zero. `rates_by_label` and `label_agreement` are about thresholds that vary by group.
`counts` is each group's people and trials, and `pairs` each two groups' gap with its test and the planned effect.
Between systems, `comparison` is of the overall rates, `group_wins` of one group's, and `evenness` of the Gini.
`unmeasured` is what one system lacks and another has.
"""

Method = Literal["rate_interval", "difference_and_ratio", "significance", "summaries", "trial_level", "thin_groups"]
"""The paragraphs on methods that can be linked to."""


def topic(subject: Subject, metric: str | None = None, system: str | None = None, variable: str | None = None) -> Topic:
    """Return the topic of a subject, narrowed to a metric, then to a system and then to a variable."""
    path: list[str] = [subject]
    for part in (metric, system, variable):
        if part is None:
            break
        path.append(part)
    return tuple(path)


def statement_topic(plan_key: str) -> Topic:
    """Return the topic of what the plan says under a key, such as "data.origin"."""
    return ("statement", *plan_key.split("."))


def method_topic(method: Method) -> Topic:
    """Return the topic of the paragraph that describes a method."""
    return ("method", method)


def clause_topic(clause: str) -> Topic:
    """Return the topic of what answers a clause of the standard, such as "7.4.2"."""
    return ("clause", *clause.split("."))
