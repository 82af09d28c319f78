import pytest

from evenmatch.report.renderers.prose import passages


def shape(text):
    return [
        (one["kind"], one["nested"], one["start"], ["".join(run["text"] for run in runs) for runs in one["entries"]])
        for one in passages(text)
    ]


@pytest.mark.parametrize(
    "text",
    ["L*a*b* and L* or a*", "2 * 3 * 4", r"C:\data\*.csv and D:\*.txt", "probe_subject_id", "<b>x</b> [a](b) `c` # d",
     "scores/*.csv, more/*", "-5 to 5", "**"],
)  # fmt: skip
def test_other_markup_and_stray_stars_stay_as_typed(text):
    assert passages(text)[0]["entries"] == [[{"text": text, "bold": False, "italic": False}]]


def test_emphasis():
    (runs,) = passages("a *b* **c d** ***e*** _f_.")[0]["entries"]
    marked = [tuple(run.values()) for run in runs if run["bold"] or run["italic"]]
    assert marked == [("b", False, True), ("c d", True, False), ("e", True, True), ("f", False, True)]


def test_paragraphs_and_lists():
    assert shape("One\r\nline, to age\n12. Then:\n- a\n  goes on\n  - b\n* c\n\n2) d\n3) e\n7) f\n\nEnd") == [
        ("paragraph", False, 0, ["One line, to age 12. Then:"]),
        ("bullets", False, 0, ["a goes on"]),
        ("bullets", True, 0, ["b"]),
        ("bullets", False, 0, ["c"]),
        ("numbers", False, 2, ["d", "e"]),
        ("numbers", False, 7, ["f"]),
        ("paragraph", False, 0, ["End"]),
    ]
