"""Lists that hold only matches: asking about one that the plan does not explain, and checking one that it does.

Such a list has a score only where it reaches some *cut*. The other pairs are *absent*: left out, or blank. The plan's
key `absent` says whether they are non-matches, or were never compared. `absent_signs` tells such a list from its
scores, and `read/trials/absent.py` adds the absent pairs as trials with a score of minus infinity.

Scores are on the scale where higher is more alike. A system's `sign` is -1 if it gives distances, and otherwise 1.
*Facts* are rows of `subject`, `fact` and `value` that say which samples each person gave as a probe or as a reference.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from evenmatch._arrays import Floats
from evenmatch.analysis.absent_signs import (
    ListDetail,
    ListSummary,
    Sign,
    has_blank_impostors,
    is_looser_than_cut,
    sign_of_cut,
)
from evenmatch.analysis.study import Study
from evenmatch.analysis.thresholds import on_own_scale, sign_of
from evenmatch.errors import InputError
from evenmatch.plan.model import Plan
from evenmatch.plan.systems import System
from evenmatch.questions import Answer, Question
from evenmatch.read.trials.facts import distinct_facts
from evenmatch.result.study import NoteRow
from evenmatch.tally.sanity import ScoreCheck

if TYPE_CHECKING:  # It brings the compiled counting loops.
    from evenmatch.tally.passes import FirstPass, Passes

_FEWEST_DECISIONS = 30


class _ReadList(NamedTuple):
    """What a reading of a system's trials found."""

    name: str
    """What to call the input in a message."""
    sums: ScoreCheck
    self_comparisons: int
    facts: Sequence[pl.DataFrame]
    draw_scores: Callable[[], tuple[Floats, Floats]]
    """Gives a fair sample of the mated scores and one of the non-mated scores, ascending. It may cost a pass."""


def check_list(study: Study, system: str, source_name: str, passes: "Passes", first_pass: "FirstPass") -> None:
    """Raise an `InputError` for an unexplained list of matches, or for a threshold that such a list cannot show."""

    def draw_scores() -> tuple[Floats, Floats]:
        sample = passes.fair_sample(first_pass)
        return sample.mated, sample.non_mated

    plan, record = study.plan, first_pass.record
    read = _ReadList(source_name, record.sanity, record.set_aside["self_comparison"], record.facts, draw_scores)
    _ask_unless_answered(study, system, read)
    if plan.systems[system].has_scores and "non_match" in _answers(plan, system):
        _refuse_loose_threshold(plan, system, read, first_pass.admits_every_score)


def missing_score_notes(plan: Plan, system: str, sums: ScoreCheck) -> Iterator[NoteRow]:
    """Yield a note on what is left out because some trials were decided without a score."""
    if not sums.decided or not plan.systems[system].has_scores:
        return
    text = (
        f"{sums.decided:,} trials were decided and have no score, so there are no mean scores, distributions, EER or "
        "advice on the threshold: the remaining scores would misstate them. The sweep leaves out the thresholds at "
        "which such a non-match might match."
    )
    yield NoteRow(system=system, level="note", text=text)


def _answers(plan: Plan, system: str) -> list[str]:
    """Return the values of `absent` in the system's tables of mated and non-mated trials."""
    settings = plan.systems[system]
    return [table.absent for table in (settings.comparisons, settings.impostors) if table and table.absent]


def _mated_are_apart(system: System) -> bool:
    """Return whether a system's mated trials come from another input than its impostors."""
    return system.impostors is not None or system.logs_scores


def _loosest_threshold(plan: Plan, system: str) -> float | None:
    """Return the loosest threshold that the plan states for a system, or None if it states none."""
    threshold = plan.threshold_of(system)
    if threshold is None:
        return None
    sign = sign_of(plan.systems[system].direction)
    if threshold.by_group:
        return min(sign * value for value in threshold.by_group.values.values())
    return None if threshold.value is None else sign * threshold.value


def _ask_unless_answered(study: Study, system: str, read: _ReadList) -> None:
    """Raise the question if the scores or decisions look like a list of matches, and the plan does not explain them."""
    plan = study.plan
    settings = plan.systems[system]
    answers = _answers(plan, system)
    table = settings.impostors or settings.comparisons
    if table is None or settings.embeddings is not None or "not_compared" in answers:
        return
    key = "impostors" if settings.impostors else "comparisons"
    # Decisions are read as scores of 1 and 0.
    threshold = _loosest_threshold(plan, system) if settings.has_scores else 1.0

    if has_blank_impostors(read.sums, threshold) and (settings.has_scores or read.sums.non_mated.lowest >= 1):
        if settings.counts_failures or read.sums.non_mated.decided > read.sums.non_mated.failed:
            return  # The plan has the blanks counted as non-matches already.
        raise _question(plan, system, read, "blank_impostors", key, has_codes=bool(table.failure_values))
    if answers:
        return

    sign: Sign | None = None
    if settings.has_scores:
        summary = ListSummary(read.sums, threshold, read.self_comparisons, _mated_are_apart(settings))
        sign = sign_of_cut(summary, lambda: _detail(read))
    elif _every_decision_is_a_match(read.sums, _mated_are_apart(settings)):
        sign = "all_match"
    blanks_are_explained = settings.counts_failures and read.sums.mated.failed + read.sums.non_mated.failed > 0
    if sign == "hard_impostors":
        study.inputs.note(
            f"The impostors of “{system}” are only those who scored most alike, so its FMR is that of hard pairs. "
            'If all pairs were compared and the rest did not match, set absent = "non_match".'
        )
    elif sign is not None and not blanks_are_explained:
        raise _question(plan, system, read, sign, key, has_codes=False)


def _every_decision_is_a_match(sums: ScoreCheck, mated_are_apart: bool) -> bool:
    """Return whether a fair number of decisions, some of them on impostors, are all matches."""
    non_mated = sums.non_mated
    lowest = non_mated.lowest if mated_are_apart else sums.lowest
    enough = non_mated.scored >= 3 and sums.mated.scored + non_mated.scored >= _FEWEST_DECISIONS
    return enough and lowest >= 1 and not sums.decided


def _detail(read: _ReadList) -> ListDetail:
    """Return a sample of the scores, and how much of all the pairs of the listed samples has a score."""
    mated, non_mated = read.draw_scores()
    if not read.facts:
        return ListDetail(mated, non_mated, share_of_pairs=None, share_of_mated_pairs=None)
    facts = distinct_facts(read.facts)
    probes = facts.filter(pl.col("fact") == "probe_sample").height
    references = facts.filter(pl.col("fact") == "reference_sample").height
    if not probes or not references:
        return ListDetail(mated, non_mated, share_of_pairs=None, share_of_mated_pairs=None)
    samples = distinct_facts([facts.select("subject", "value")])
    scored = read.sums.mated.scored + read.sums.non_mated.scored
    if samples.height == probes + references:
        return ListDetail(mated, non_mated, scored / (probes * references), share_of_mated_pairs=None)

    per_person = samples["subject"].unique_counts().to_numpy().astype(np.int64)
    mated_pairs = max(1, int((per_person * (per_person - 1)).sum()) // 2)
    orders = 2 if read.sums.mated.scored > mated_pairs else 1
    pairs = max(1, samples.height * (samples.height - 1) // 2)
    share_of_mated_pairs = read.sums.mated.scored / (orders * mated_pairs)
    # Where people have two samples, a lost pair takes both of its samples out of the list, and leaves no trace.
    is_telling = share_of_mated_pairs < 1 or np.median(per_person) > 2
    return ListDetail(mated, non_mated, scored / (orders * pairs), share_of_mated_pairs if is_telling else None)


def _question(plan: Plan, system: str, read: _ReadList, sign: Sign, table: str, has_codes: bool) -> Question:
    """Return the question about one of a system's tables. `has_codes`: the table lists `failure_values`."""
    section = ("systems", system, table)
    answers = []
    if "non_match" not in _answers(plan, system) or not has_codes:
        meaning = "pairs that are left out or blank were compared and did not match"
        answers.append(Answer(meaning, section, {"absent": "non_match"}))
    if has_codes:
        # `absent` does not apply to codes, and a list that has them is whole.
        keys = {"failures": "non_match"} | ({"absent": "not_compared"} if _answers(plan, system) else {})
        answers.append(Answer("the codes in failure_values stand for a non-match", section, keys))
    meaning = "the pairs without a score were never compared, or failed, so that the rows count as they stand"
    answers.append(Answer(meaning, section, {"absent": "not_compared"}))
    problem = f"{read.name}: this looks like a list that holds only matches. {_evidence(plan, system, read, sign)}"
    question = Question(problem, answers)
    question.key = f"systems.{system}.{table}.absent"
    return question


def _evidence(plan: Plan, system: str, read: _ReadList, sign: Sign) -> str:
    """Return the sentences that say why a list seems to hold only matches."""
    mated, non_mated = read.sums.mated, read.sums.non_mated
    settings = plan.systems[system]
    if sign == "blank_impostors":
        text = f"{non_mated.failed:,} of {non_mated.failed + non_mated.scored:,} non-mated pairs have no result"
        if mated.failed + mated.scored:
            text += f", against {mated.failed:,} of {mated.failed + mated.scored:,} mated ones"
        text += "."
    elif sign == "all_match":
        text = f"Every listed non-mated pair matches ({non_mated.scored:,} in all), which would be an FMR of 100%."
    elif sign == "mated_cut":
        text = f"It has no non-mated score, and its {mated.scored:,} mated scores end abruptly."
    else:
        text = f"Its {non_mated.scored:,} non-mated scores end abruptly, and the mated ones go no further."
    lowest = non_mated.lowest if _mated_are_apart(settings) else read.sums.lowest
    if settings.has_scores and np.isfinite(lowest):
        beyond = "above" if settings.direction == "distance" else "below"
        text += f" No score is {beyond} {on_own_scale(lowest, sign_of(settings.direction)):g}."
    return text


def _refuse_loose_threshold(plan: Plan, system: str, read: _ReadList, admits_every_score: bool) -> None:
    """Raise an `InputError` if some absent pairs might match at the plan's threshold, or at that of its target."""
    sums, settings = read.sums, plan.systems[system]
    if not sums.decided:
        return
    sign = sign_of(settings.direction)
    if admits_every_score:
        raise InputError(
            f"{read.name}: the target FMR is met even if all {sums.non_mated.scored:,} listed non-mated pairs match, "
            "so its threshold lies among the scores that the list leaves out.",
            "Give a lower target or a fixed threshold, or export the scores with a looser cut.",
        )
    threshold = _loosest_threshold(plan, system)
    is_only_impostors = _mated_are_apart(settings) and sums.non_mated.decided > 0
    lowest = sums.non_mated.lowest if is_only_impostors else sums.lowest
    if threshold is None or threshold >= lowest or not np.isfinite(lowest):
        return
    mated, non_mated = read.draw_scores()
    listed = non_mated if is_only_impostors else np.sort(np.concatenate((mated, non_mated)))
    if len(listed) and is_looser_than_cut(threshold, listed):
        cut = on_own_scale(lowest, sign)
        raise InputError(
            f"{read.name}: the threshold {on_own_scale(threshold, sign):g} is looser than the list's cut. Its scores "
            f"end abruptly at {cut:g}, so pairs that it leaves out may match at the threshold.",
            f"Give a threshold of {cut!r} or stricter, or export the scores with a looser cut.",
        )
