"""Table cells that show a verdict, coloured by whether it is good news.

- A *gap* is a differential between groups, such as the ratio of their FNMRs.
- A *robustness check* works a result out again in another way, such as at a stricter threshold. The result *survives*
  if it still holds.
- A `Mark` is a word or two on a coloured background, and its tone sets the colour.
"""

from collections.abc import Sequence

from evenmatch.report.document import Cell, Mark, Tone
from evenmatch.report.wording import NO_VALUE
from evenmatch.result.rates import RobustnessRow

_TONES: dict[str, Tone] = {
    "pass": "good",
    "met": "good",
    "within": "good",
    "fail": "bad",
    "unmet": "bad",
    "exceeds": "bad",
    "inconclusive": "unsure",
    "deviation": "unsure",
}


def mark(verdict: str | None) -> Cell:
    """Return the cell for a verdict or status, such as "pass" or "not_applicable". It is empty for None."""
    if verdict is None:
        return ""
    return Mark(verdict.replace("_", " "), _TONES.get(verdict, "quiet"))


def significance(significant: bool | None) -> Cell:
    """Return the cell that says whether a gap is significant. It is a dash if the gap was not tested."""
    if significant is None:
        return NO_VALUE
    return Mark("yes", "bad") if significant else "no"


def survived(checks: Sequence[RobustnessRow]) -> str:
    """Say how many robustness checks a result survives, such as "3 of 4". It is empty if none was made."""
    if not checks:
        return ""
    surviving = sum(1 for check in checks if check.survives)
    return f"{surviving} of {len(checks)}"
