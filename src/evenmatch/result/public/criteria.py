"""The verdicts on the criteria in a public edition, which is the copy of a result that is fit to publish.

A verdict is always that of the *full* evaluation, or else inconclusive. The edition's *own* figures may leave a few
people out (see `result/public_figures.py`), and stand beside a verdict only where they would give the same one. A
verdict is made inconclusive where it would tell how a few people fared:

- It is about a small group, or about a level of a condition, such as one phone, that few people met.
- It is a failure, and would be a pass without the people who are left out.

A `Disclosure` says which groups may be shown. The others are *suppressed*, and share one row with the gravest of their
verdicts.
"""

from evenmatch.catalogue.reasons import REASONS
from evenmatch.result.base import SUPPRESSED, grouped
from evenmatch.result.model import Results
from evenmatch.result.public.disclosure import Disclosure
from evenmatch.result.public.levels import LevelDisclosure
from evenmatch.result.public.rows import GAP_COLUMNS, copy_row, key_of, shows_gap
from evenmatch.result.verdicts import CriterionRow

_COLUMNS = (*GAP_COLUMNS, "versus_system", "limit", "rule", "level", "verdict", "point_verdict", "by", "by_level")
_NO_FIGURES = {"estimate": None, "lower": None, "upper": None, "more_subjects": None}

_NO_VERDICT = "The figures are suppressed, so this edition gives no verdict. That is not a pass."
_FULL_VERDICT = "This is the verdict of the full report, which has the figures."
_NO_FIGURES_BY_LEVEL = "The figures at each level are in the full report."


def public_criteria(full: Results, own: Results, disclosure: Disclosure) -> list[CriterionRow]:
    """Return the edition's verdicts, given the full result and the result that has the edition's own figures."""
    own_rows = {key_of(row): row for row in own.criteria}
    sizes = disclosure if own is full else Disclosure(full)
    levels = LevelDisclosure(full, disclosure.min_people)
    rows = []
    for row in full.criteria:
        if row.by is None:
            rows.append(_public_verdict(row, own_rows.get(key_of(row)), disclosure, sizes))
        else:
            rows.append(_public_level_verdict(row, disclosure, levels))
    return rows


def gravest(rows: list[CriterionRow]) -> list[CriterionRow]:
    """Return one row for each key, the gravest. Keys repeat because all suppressed groups get the same label."""
    return [max(alike, key=_gravity) for alike in grouped(rows, key_of).values()]


def _gravity(row: CriterionRow) -> tuple[bool, bool, bool, bool]:
    """Return a sort key that is largest for a failure, and least for a pass."""
    return row.verdict == "fail", row.verdict != "pass", row.level == "shall", row.reason == "suppressed"


def _public_verdict(
    row: CriterionRow, own: CriterionRow | None, disclosure: Disclosure, sizes: Disclosure
) -> CriterionRow:
    """Return the public form of a verdict of the full result.

    `own` is the same verdict on the edition's own figures, if it has them. `sizes` knows the full result's groups.
    """
    lacks_groups = disclosure.suppresses(row.system, row.metric, row.variable)
    # A row with neither a variable nor an estimate has no figures, as when its metric was not measured.
    has_nothing_to_hide = row.variable is None and row.estimate is None
    is_shown = has_nothing_to_hide or shows_gap(disclosure, row)
    if is_shown and own is not None and own.verdict == row.verdict:
        public = copy_row(own, _COLUMNS, reason=row.reason, more_subjects=None if lacks_groups else own.more_subjects)
        if own.point_verdict == "pass" and row.point_verdict != "pass":
            public = public.model_copy(update={"point_verdict": "inconclusive"})
        return public.model_copy(update={"note": _note(public)})

    public = copy_row(row, _COLUMNS, **_NO_FIGURES, note=_FULL_VERDICT)
    if not is_shown:
        variable = SUPPRESSED if row.variable in disclosure.omitted_variables else row.variable
        public = public.model_copy(update={"variable": variable, "group": SUPPRESSED, "versus": None})
        if row.reason == "no_trials" and not lacks_groups:
            return public.model_copy(update={"note": _note(row)})

    systems = [row.system, row.versus_system] if row.versus_system else [row.system]
    groups = [row.group, row.versus] if row.versus else [row.group]
    is_about_many = all(
        sizes.is_about_many(system, row.metric, row.variable, group) for system in systems for group in groups
    )
    fails_by_those_left_out = row.verdict == "fail" and own is not None and own.verdict == "pass"
    if row.verdict == "inconclusive" or not is_about_many or fails_by_those_left_out:
        return _without_verdict(public)
    return public


def _public_level_verdict(row: CriterionRow, disclosure: Disclosure, levels: LevelDisclosure) -> CriterionRow:
    """Return a verdict at one level of a condition, such as one phone, without its figures.

    Nothing records how the levels overlap with the groups, so their figures could give away a few people. A level that
    few people met is not named.
    """
    public = copy_row(row, _COLUMNS, **_NO_FIGURES, note=_NO_FIGURES_BY_LEVEL)
    if row.by_level is None or (levels.shows_verdict(row) and shows_gap(disclosure, row)):
        return public
    names = {
        "variable": SUPPRESSED if row.variable in disclosure.omitted_variables else row.variable,
        "group": SUPPRESSED if row.variable else None,
        "versus": None,
        "by_level": row.by_level if levels.shows_level(row) else SUPPRESSED,
    }
    public = public.model_copy(update=names)
    is_about_many = levels.shows_verdict(row) and row.metric not in disclosure.rare_exceptions
    return public if is_about_many and row.verdict != "inconclusive" else _without_verdict(public)


def _without_verdict(row: CriterionRow) -> CriterionRow:
    """Return a row that has no figures as an inconclusive one, so that suppression never makes a pass."""
    columns = {"verdict": "inconclusive", "point_verdict": "inconclusive", "reason": "suppressed", "note": _NO_VERDICT}
    return row.model_copy(update=columns)


def _note(row: CriterionRow) -> str | None:
    """Return the public note of a verdict that is shown as it is."""
    if row.rule is not None:
        return "The full report says what was found."
    if row.verdict == "inconclusive" and row.reason is not None:
        return f"There is no verdict, because {REASONS[row.reason]}."
    if row.estimate is None:
        return "There is no estimate."
    return None
