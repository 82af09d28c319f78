"""docs/contributing.md against the code that it describes."""

import re
import sys
import threading
from pathlib import Path

import evenmatch
from tests.analysis.helpers import study

SOURCE = Path(evenmatch.__file__).parent
ROOT = Path(__file__).resolve().parents[2]
PAGE = (ROOT / "docs" / "contributing.md").read_text(encoding="utf-8")


def test_every_file_that_it_names_exists():
    named = set(re.findall(r"`(\w+/[\w/]+\.py)`", PAGE))
    assert len(named) > 20
    assert not [name for name in named if not (SOURCE / name).exists() and not (ROOT / name).exists()]


def test_a_score_takes_the_way_that_it_describes(tmp_path):
    walk = PAGE.partition("### One score")[2].partition("\n## ")[0]
    functions = set(re.findall(r"`(\w+)`\s+\(`([\w/]+\.py)`\)", walk))
    files = set(re.findall(r"`([\w/]+\.py)`", walk))
    trials, subjects = study(0, people=120, rows=6000, gap=1.5)
    trials.write_csv(tmp_path / "scores.csv")
    calls = set()

    def note_call(frame, event, _):
        if event == "call" and frame.f_code.co_name != "<module>":
            calls.add((frame.f_code.co_name, frame.f_code.co_filename))

    threading.setprofile(note_call)
    sys.setprofile(note_call)
    try:
        result = evenmatch.evaluate(scores=tmp_path / "scores.csv", subjects=subjects, by="sex", threshold=0.4)
        result.write(tmp_path / "report")
    finally:
        sys.setprofile(None)
        threading.setprofile(None)

    assert len(functions) > 10
    assert not [(name, file) for name, file in functions if (name, str(SOURCE / file)) not in calls]
    assert not {str(SOURCE / file) for file in files} - {file for _, file in calls}
