"""Assessments: the outcome of checking a study against one requirement of ISO/IEC 19795-10, and how to combine them.

The *plan* is the TOML file in which the tester describes the study. An assessment has one of five statuses:

- `met`: the software computed it, or checked it against the data or the plan's entries.
- `declared`: the tester says so in the plan, and software cannot verify it.
- `deviation`: it falls short, and the tester has disclosed that. It still does not conform.
- `unmet`: it falls short.
- `not_applicable`: the requirement does not arise in this study.

A *shortfall* is an assessment that is `unmet` or a `deviation`. Its remedy is given as *plan keys*: dotted names such
as `analysis.metrics`, which say what the tester must add to the plan or change in it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from evenmatch.conformance.wording import series, spelled_out
from evenmatch.plan.statements import is_answer, is_stated
from evenmatch.result.verdicts import ConformanceStatus, DetailSentence, split_plan_keys

_BEST_TO_WORST: tuple[ConformanceStatus, ...] = ("not_applicable", "met", "declared", "deviation", "unmet")
_DETAILS_IN_A_CUT_LIST = 3


@dataclass(frozen=True)
class Assessment:
    """How a study stands against a requirement, or against one part of it."""

    status: ConformanceStatus
    sentences: tuple[DetailSentence, ...]
    """The explanation of the status, as the report prints it."""
    plan_keys: tuple[str, ...] = ()
    """For a shortfall, the keys of the plan that the tester must add or change."""
    absent_keys: tuple[str, ...] = ()
    """The keys that the plan lacks, if the only sentence is "The plan lacks ...". Otherwise it is empty.

    `worst` uses it to merge several such sentences into one.
    """

    @property
    def falls_short(self) -> bool:
        """Whether the requirement is not met, whether or not the tester has disclosed that."""
        return self.status in ("unmet", "deviation")

    @property
    def detail(self) -> str:
        """The sentences as one text."""
        return " ".join(sentence.text for sentence in self.sentences)

    def as_deviation(self) -> Self:
        """Return the same shortfall with the status `deviation`, which says that the tester has disclosed it."""
        return replace(self, status="deviation")

    def followed_by(self, sentence: str) -> Self:
        """Return the assessment with one more sentence."""
        return replace(self, sentences=(*self.sentences, DetailSentence(sentence)), absent_keys=())

    def reworded(self, sentence: str) -> Self:
        """Return the assessment with this sentence in place of its own."""
        return replace(self, sentences=(DetailSentence(sentence),), absent_keys=())


def met(*sentences: str) -> Assessment:
    """Return the assessment that the software has found a requirement to hold."""
    return Assessment("met", tuple(DetailSentence(text) for text in sentences))


def declared(*sentences: str) -> Assessment:
    """Return the assessment that a requirement holds on the tester's word."""
    return Assessment("declared", tuple(DetailSentence(text) for text in sentences))


def not_applicable(reason: str) -> Assessment:
    """Return the assessment that a requirement does not arise."""
    return Assessment("not_applicable", (DetailSentence(reason),))


def unmet(problem: str, plan_key: str, *, key_is_in_text: bool = False) -> Assessment:
    """Return a shortfall, given a sentence on the problem and the plan key to add or change.

    Outputs print the key after the sentence. Set `key_is_in_text` if the sentence already has it, so that they do not.
    """
    plan_keys = split_plan_keys(plan_key)
    named_keys = plan_keys if key_is_in_text else ()
    return Assessment("unmet", (DetailSentence(problem, named_keys),), plan_keys)


def deviation(problem: str, plan_key: str) -> Assessment:
    """Return a disclosed shortfall, given a sentence on the problem and the plan key to add or change."""
    return unmet(problem, plan_key).as_deviation()


def plan_lacks(*plan_keys: str) -> Assessment:
    """Return an `unmet` assessment which says that the plan does not have these keys."""
    sentence = DetailSentence(f"The plan lacks {series(plan_keys)}.", split_plan_keys(*spelled_out(plan_keys)))
    return Assessment("unmet", (sentence,), split_plan_keys(*plan_keys), absent_keys=plan_keys)


RUN_AGAIN_KEY = "systems"
"""The plan key given where no edit of the plan helps: the result is damaged, and the evaluation must be repeated."""

AWAITS_DATA = not_applicable("Awaits the data.")
STATED_IN_PLAN = declared("Stated in the plan.")
NO_METRICS = unmet("The plan names no metrics.", "analysis.metrics")
NO_VARIABLES = unmet("The plan has no variables.", "variables", key_is_in_text=True)
NO_HEAD_COUNT = unmet("The trials do not say how many people took part.", "subjects")
_NOTHING_TO_ASSESS = not_applicable("There is nothing that it applies to.")


def assess_statement(text: str | None, plan_key: str, *, may_say_none: bool = False) -> Assessment:
    """Assess a free-text statement of the plan: `declared` if it is a real answer, and otherwise `unmet`.

    A text that is absent, or is a placeholder such as "TODO", is no answer. Nor is a bare "none" or "n/a", unless
    `may_say_none` is set.
    """
    if text is None:
        return plan_lacks(plan_key)
    if not is_stated(text):
        return unmet(f"A placeholder stands for {plan_key}.", plan_key, key_is_in_text=True)
    if not is_answer(text) and not may_say_none:
        return unmet(f"{text.strip()!r} is no answer for {plan_key}.", plan_key, key_is_in_text=True)
    return STATED_IN_PLAN


def assess_promise(answer: bool | None, plan_key: str) -> Assessment:
    """Assess a true-or-false key of the plan: `declared` if it is true, and `unmet` if it is false or absent."""
    if answer is None:
        return plan_lacks(plan_key)
    if not answer:
        return unmet(f"{plan_key} is false.", plan_key, key_is_in_text=True)
    return STATED_IN_PLAN


def worst(assessments: Iterable[Assessment], *, if_none: Assessment = _NOTHING_TO_ASSESS) -> Assessment:
    """Combine several assessments into one. If there are no assessments, return `if_none`.

    The combined assessment has the worst of their statuses, the sentences of those with that status, and the plan keys
    of them all. From best to worst, the statuses are `not_applicable`, `met`, `declared`, `deviation` and `unmet`.
    """
    parts = list(assessments)
    if not parts:
        return if_none
    status = max((part.status for part in parts), key=_BEST_TO_WORST.index)

    plan_keys: list[str] = []
    absent_keys: list[str] = []
    with_own_sentences: list[Assessment] = []
    for part in parts:
        plan_keys.extend(part.plan_keys)
        if part.status != status:
            continue
        if part.absent_keys:
            absent_keys.extend(part.absent_keys)
        else:
            with_own_sentences.append(part)

    sentences = _first_details(with_own_sentences)
    if absent_keys:
        sentences.extend(plan_lacks(*absent_keys).sentences)
    return Assessment(
        status,
        tuple(sentences),
        plan_keys=tuple(dict.fromkeys(plan_keys)),
        absent_keys=() if with_own_sentences else tuple(dict.fromkeys(absent_keys)),
    )


def _first_details(parts: list[Assessment]) -> list[DetailSentence]:
    """Return the sentences of these assessments, skipping any assessment whose text repeats another's.

    If many assessments remain, only the first few are given, followed by a sentence that counts the rest.
    """
    distinct = list({part.detail: part for part in parts}.values())
    is_cut = len(distinct) > _DETAILS_IN_A_CUT_LIST + 1
    shown = distinct[:_DETAILS_IN_A_CUT_LIST] if is_cut else distinct
    sentences: list[DetailSentence] = []
    for part in shown:
        sentences.extend(part.sentences)
    if is_cut:
        sentences.append(DetailSentence(f"So too in {len(distinct) - len(shown):,} more cases."))
    return sentences
