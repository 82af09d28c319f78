"""Verdicts as marks."""

from evenmatch.report.document import Cell, Mark, Tone

_TONES: dict[str, Tone] = {
    **dict.fromkeys(("pass", "met", "within"), "good"),
    **dict.fromkeys(("fail", "unmet", "exceeds"), "bad"),
    **dict.fromkeys(("inconclusive", "deviation"), "unsure"),
}


def mark(verdict: str | None) -> Cell:
    return "" if verdict is None else Mark(verdict.replace("_", " "), _TONES.get(verdict, "quiet"))


def significance(significant: bool | None) -> Cell:
    return "–" if significant is None else Mark("yes", "bad") if significant else "no"
