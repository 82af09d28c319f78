"""The public call that sizes a study before it is run. The work is done in `evenmatch.sizing`."""

from pathlib import Path

from evenmatch._files import write_files
from evenmatch.api.arguments import PathLike
from evenmatch.errors import InputError
from evenmatch.sizing.answer import Size, answer_question, draw_power_curve
from evenmatch.sizing.question import SizeQuestion


def size(
    metric: str,
    *,
    baseline: float | None = None,
    benchmark: float | None = None,
    ratio: float | None = None,
    difference: float | None = None,
    subjects: int | None = None,
    budget: float | None = None,
    limit: float | None = None,
    measure: str | None = None,
    sd: float | None = None,
    trials_per_subject: float = 1,
    partners: int | None = None,
    subject_share: float | None = None,
    pair_share: float | None = None,
    groups: int = 2,
    comparisons: int | None = None,
    alpha: float = 0.05,
    power: float = 0.8,
    no_shows: float = 0,
    cost_per_subject: float | None = None,
    pilot: PathLike | None = None,
    system: str | None = None,
    curve: PathLike | None = None,
    seed: int = 0,
) -> Size:
    """Return how many people a study needs, or what gap a number of people can detect (6.10.3).

    The arguments are the options of `evenmatch size`. Give one of these:

    - `ratio` or `difference`, the gap to detect above `baseline` or `benchmark`;
    - `subjects` per group, or a `budget` with a `cost_per_subject`, to get the detectable gap;
    - `limit`, to show that equal groups meet it on `measure`.

    `trials_per_subject` counts each person's trials or, for `fmr`, `far` and `non_mated_score`, each pair's. The
    trials of `frr`, `gfrr` and `far` are whole transactions, however many attempts each has.
    `pilot` is a results.json that supplies the subject share, and the baseline and `sd` where they are not
    given. `curve` is an SVG, PNG or PDF file to draw the power curve in. Raises `InputError` for bad values.
    """
    arguments: dict[str, object] = {
        "metric": metric,
        "baseline": baseline,
        "benchmark": benchmark,
        "ratio": ratio,
        "difference": difference,
        "subjects": subjects,
        "budget": budget,
        "limit": limit,
        "measure": measure,
        "sd": sd,
        "trials_per_subject": trials_per_subject,
        "partners": partners,
        "subject_share": subject_share,
        "pair_share": pair_share,
        "groups": groups,
        "comparisons": comparisons,
        "alpha": alpha,
        "power": power,
        "no_shows": no_shows,
        "cost_per_subject": cost_per_subject,
        "seed": seed,
    }
    pilot_sentences: list[str] = []
    if pilot is not None:
        from evenmatch.sizing.pilot import fill_from_pilot, read_pilot  # It imports the analyses, which is slow.

        # This fills the missing values of `arguments` in place, and returns a sentence about each for the answer.
        pilot_sentences = fill_from_pilot(arguments, read_pilot(Path(pilot), metric, system))
    elif system is not None:
        raise InputError("--system picks a system of a pilot, so give --pilot too.")

    question = SizeQuestion.from_arguments(arguments)
    answer = answer_question(question, pilot_sentences)
    if curve is not None:
        picture = draw_power_curve(question, answer, Path(curve))
        write_files({Path(curve): picture}, inputs=[] if pilot is None else [Path(pilot)])
    return answer
