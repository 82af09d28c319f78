"""A result in a notebook, and in a folder that earlier runs have used."""

import io
import re
import zipfile
from pathlib import Path
from typing import get_type_hints
from xml.etree import ElementTree

import polars as pl
import pytest
from matplotlib import rcParams
from matplotlib.figure import Figure
from PIL import Image

import evenmatch
from evenmatch.outputs import FORMATS
from evenmatch.result.explain import ChangeRow, PeriodRow
from evenmatch.result.model import row_types
from tests.analysis.helpers import study
from tests.report.helpers import made, rate

TRIALS, SUBJECTS = study(2, people=150, rows=9000, gap=0.8)
SUBJECTS = SUBJECTS.with_columns(age=pl.int_range(150) % 50 + 18)
BETTER = TRIALS.with_columns(pl.col("score") + (pl.col("probe_subject") == pl.col("reference_subject")))


@pytest.fixture(scope="module")
def calls():
    return []


@pytest.fixture(scope="module")
def result(calls):
    return evenmatch.evaluate(
        scores={"old": TRIALS, "new": BETTER.to_pandas()}, subjects=SUBJECTS, by=["sex", "age"], bins={"age": [30, 50]},
        threshold=1.5, progress=lambda *told: calls.append(told),
    )  # fmt: skip


def counted_fnmr(trials, people):
    mated = trials.filter(pl.col("probe_subject") == pl.col("reference_subject"))
    return (mated.filter(pl.col("probe_subject").is_in(people["subject"].to_list()))["score"] < 1.5).mean()


def test_a_type_checker_knows_every_table():
    assert set(get_type_hints(evenmatch.Result, {"pl": pl})) == set(row_types())


def test_a_summary_has_a_row_to_a_group_with_counted_rates(result):
    summary = result.summary("age")
    assert summary.to_series(0).to_list() == ["<30", "30 to <50", "50+"]
    young = SUBJECTS.filter(pl.col("age") < 30)
    row = summary.row(0, named=True)
    assert row["people"] == len(young)
    assert [row["old fnmr"], row["new fnmr"]] == pytest.approx([counted_fnmr(t, young) for t in (TRIALS, BETTER)])
    assert result.summary(system="new").columns[:5] == ["group", "people", "fnmr", "fnmr_lower", "fnmr_upper"]


def test_progress_counts_up_to_the_rows_of_a_pass(result, calls):
    assert calls[0][1] == 0 and isinstance(calls[0][0], str)
    assert max(done for _, done, _ in calls) == len(TRIALS)
    assert all(total is None or done <= total for _, done, total in calls)


def test_a_plan_mapping_takes_frames_and_path_objects(result, tmp_path):
    TRIALS[4000:].write_parquet(tmp_path / "rest.parquet")
    plan = {
        "format": 1, "subjects": {"path": SUBJECTS.to_arrow()}, "variables": {"sex": {}}, "threshold": {"value": 1.5},
        "systems": {"old": {"comparisons": {"path": [TRIALS[:4000].lazy(), tmp_path / "rest.parquet"]}}},
    }  # fmt: skip
    found = evenmatch.evaluate(plan, skip="scores,sweep,robustness")
    assert found.summary("sex").equals(result.summary("sex", system="old"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scores": 3}, "scores: give a path or a Polars"),
        ({"scores": TRIALS.to_dict(as_series=False) | {"probe_subject": [1]}}, "give a path or a Polars"),
        ({"scores": TRIALS, "by": "age", "bins": {"aeg": [30]}}, "Did you mean 'age'"),
        ({"scores": TRIALS, "by": "age", "bins": [30]}, "by column"),
        ({"scores": TRIALS, "by": "age", "bins": {"age": [50, 30]}}, "must rise"),
    ],
)
def test_slips_are_refused(arguments, message):
    with pytest.raises(evenmatch.InputError, match=message):
        evenmatch.evaluate(**arguments, subjects=SUBJECTS, threshold=1.5)


def test_a_column_of_many_numbers_suggests_bins():
    found = evenmatch.evaluate(
        scores=TRIALS, subjects=SUBJECTS, by="age", threshold=1.5, skip="scores,sweep,robustness"
    )
    assert found.notes["text"].str.contains("bins=").any()


def drawn(figure):
    return [tuple(point) for line in figure.axes[0].lines for point in line.get_xydata()]


def test_plots_draw_the_results_own_numbers(result):
    women = (pl.col("system") == "new") & (pl.col("group") == "F")
    at = {metric: result.rates.filter(women, metric=metric)["estimate"].item() for metric in ("fmr", "fnmr")}
    assert at["fnmr"] in [x for x, _ in drawn(result.plot("forest", metric="fnmr", variable="sex"))]
    assert (1.5, at["fmr"]) in drawn(result.plot("sweep", metric="fmr", system="new"))
    assert (at["fmr"], at["fnmr"]) in drawn(result.plot("det", variable="sex"))
    everyone = result.rates.filter(pl.col("variable").is_null(), system="new")
    operating_point = tuple(everyone.filter(metric=metric)["estimate"].item() for metric in ("fmr", "fnmr"))
    assert operating_point in drawn(result.plot("det"))
    cells = result.cross_group.filter(system="old", variable="age")["estimate"]
    shown = [text.get_text() for text in result.plot("cross_group", variable="age").axes[0].texts]
    assert sorted(shown) == sorted(f"{round(cell * 10_000):,}" for cell in cells)
    figure = result.plot("distributions", metric="non_mated_score")
    assert drawn(result.plot("distributions", metric="fmr")) == drawn(figure)
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["old: F", "old: M", "new: F", "new: M"]
    assert figure._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize("kind", ["forest", "det", "sweep", "cross_group", "distributions"])
def test_a_plot_goes_into_the_callers_axes_and_nowhere_else(result, kind):
    figure = Figure(figsize=(8, 3))
    ax, other = figure.subplots(1, 2)
    before = (dict(rcParams), ax.get_position().bounds, other.get_children())
    assert result.plot(kind, ax=ax) is figure
    assert (dict(rcParams), ax.get_position().bounds, other.get_children()) == before
    assert figure.axes == [ax, other] and not figure.texts and not figure.legends
    assert ax.has_data()
    assert str(drawn(figure)) == str(drawn(result.plot(kind)))  # As text, so that NaN equals NaN.


def test_systems_with_their_own_thresholds_get_their_own_panels():
    scores = {"old": TRIALS, "new": TRIALS.with_columns(pl.col("score") * 100)}
    found = evenmatch.evaluate(scores=scores, threshold={"old": 1.5, "new": 150}, skip="robustness")
    for kind in ("sweep", "distributions"):
        old, new = found.plot(kind).axes
        assert old.get_xlim()[1] < 20 < new.get_xlim()[1]
        axes = Figure().subplots(1, 2)
        with pytest.raises(evenmatch.InputError, match="Add system="):
            found.plot(kind, ax=axes[0])
        found.plot(kind, ax=axes)
        assert [ax.lines[-1].get_xdata()[0] for ax in axes] == [1.5, 150]


def test_a_summary_leaves_out_a_group_that_took_no_part():
    subjects = pl.concat([SUBJECTS, pl.DataFrame({"subject": ["absent"], "sex": ["X"]})], how="diagonal_relaxed")
    found = evenmatch.evaluate(scores=TRIALS, subjects=subjects, by="sex", threshold=1.5, skip="scores,sweep")
    assert found.summary()["group"].to_list() == ["F", "M"]


def test_a_trend_rings_its_alarms():
    where = {"system": "s", "variable": "g", "group": "A", "metric": "fnmr", "lower": 0.05, "upper": 0.5}
    counts = {"subjects": 50, "trials": 100, "errors": 10}
    rows = [PeriodRow(**where, **counts, period=f"2026-0{month}", estimate=month / 10) for month in (1, 2, 3)]
    alarm = ChangeRow(**where, versus=None, period="2026-03", estimate=2, alarm=True)
    points = drawn(evenmatch.Result(made(rate("A", 0.2), *rows, alarm)).plot("trend"))
    assert points == [(0, 0.1), (1, 0.2), (2, 0.3), (2, 0.3)]


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [("forrest", {}, "'forest'"), ("trend", {"metric": "fmr", "variable": "sex"}, "monitor"),
     ("sweep", {"variable": "sx"}, "'sex'"), ("det", {"system": "neww"}, "'new'"),
     ("forest", {"metric": "fnmrr"}, "'fnmr'")],
)  # fmt: skip
def test_a_plot_that_cannot_be_drawn_says_why(result, kind, arguments, message):
    with pytest.raises(evenmatch.InputError, match=message):
        result.plot(kind, **arguments)


def unpacked(path):
    if not zipfile.is_zipfile(path):
        return path.read_bytes()
    with zipfile.ZipFile(path) as package:
        return b"".join(map(package.read, package.namelist()))


def test_no_public_file_holds_a_private_name(tmp_path):
    Image.new("RGB", (9, 9)).save(tmp_path / "logo.png")
    people = SUBJECTS.with_columns(sex=pl.when(pl.int_range(150) < 4).then(pl.lit("SECRETgroup")).otherwise("sex"))
    plan = {
        "format": 1, "title": "SECRET title", "laboratory": "SECRET laboratory", "conclusions": "SECRET words",
        "subjects": {"path": people}, "variables": {"sex": {}, "site": {}}, "threshold": {"value": 1.5},
        "systems": {name: {"comparisons": {"path": TRIALS}} for name in ("SECRETone", "SECRETtwo")},
        "report": {"customer": "SECRET", "number": "SECRET", "logo": tmp_path / "logo.png",
                   "signatories": [{"role": "SECRET"}]},
    }  # fmt: skip
    private = evenmatch.evaluate(plan, skip="scores,sweep,robustness")
    assert private.provenance["logo"].startswith("data:image/png")
    paths = private.public().write(tmp_path / "out", list(FORMATS))
    assert {path.suffix[1:] for path in paths} == set(FORMATS)
    for path in paths:
        assert not re.search(rb"(?i)secret|data:image/png|logo of", path.name.encode() + unpacked(path)), path.name
    figures = {path.stem for path in paths if path.suffix == ".svg" and ElementTree.parse(path)}
    assert figures == {
        path.stem for path in paths if path.suffix == ".png" and Image.open(io.BytesIO(path.read_bytes()))
    }


@pytest.fixture
def small():
    return evenmatch.Result(made(rate(None, 0.1), rate("A", 0.1)))


HEADER = "system,variable,group,metric,threshold"


def put(path, text=HEADER):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize("name", [kind.file("sweep") for key, kind in FORMATS.items() if key != "json"])
def test_an_earlier_output_moves_aside_and_stops_a_public_edition(small, tmp_path, name):
    text = f"{HEADER}\nMade by evenmatch"
    earlier = put(tmp_path / name, text)
    with pytest.raises(evenmatch.InputError, match=f"holds {name}"):
        small.public().write(tmp_path, "json")
    assert not (tmp_path / "results.json").exists()
    small.write(tmp_path, "json")
    assert not earlier.exists() and (tmp_path / "earlier/1" / name).read_text() == text
    (tmp_path / "results.json").unlink()
    with pytest.raises(evenmatch.InputError, match="holds earlier/1"):
        small.public().write(tmp_path, "json")


def test_files_of_the_same_result_and_of_the_user_stay(small, tmp_path):
    names = ("scores.csv", "figures/notes.txt", "figures/mine.png", "tables/mine.tex", ".hidden.report.html")
    own = [put(tmp_path / name, "a,b") for name in names]
    written = [*small.write(tmp_path, "csv"), *small.write(tmp_path, "xlsx")]
    evenmatch.load(tmp_path).write(tmp_path, "tex")
    assert all(map(Path.exists, [*own, *written])) and not (tmp_path / "earlier").exists()


def test_what_a_killed_run_left_is_removed_before_publishing(small, tmp_path):
    names = (".0123456789ab.results.json", ".0123456789ab.rates.csv", "figures/.0123456789ab.forest.svg")
    left, foreign = [put(tmp_path / name) for name in names], put(tmp_path / ".0123456789ab.thesis.tex")
    small.public().write(tmp_path, "json")
    assert not any(map(Path.exists, left)) and foreign.exists()
